"""The runs that came from a file soon after their end, which alerts leave out."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "imported_runs",
        sa.Column("run_pk", INT, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("run_pk", name="imported_runs_pkey"),
    )
