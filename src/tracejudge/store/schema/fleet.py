"""What the processes of one installation agree among themselves."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import Int, Text, metadata, required

installation = sa.Table(
    "installation",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("value", Text),
)

# Each process's part of the calls that an endpoint takes at once; see `store.judging.shares`.
lane_shares = sa.Table(
    "lane_shares",
    metadata,
    sa.Column("endpoint", Text, primary_key=True),
    sa.Column("holder", Text, primary_key=True),
    required("slots", sa.Integer),
    required("expires_at", Int),
    # The endpoint has asked this holder, and so all of them, to wait.
    required("paused_until", Int),
)
