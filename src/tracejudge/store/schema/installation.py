"""What all the processes of one installation must agree on."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import Text, metadata, required

installation = sa.Table(
    "installation",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("value", Text),
)
