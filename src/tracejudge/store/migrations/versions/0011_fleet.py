"""Processes that share the changes, the timers and each endpoint's limits."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("changes", sa.Column("claimed_until", INT))
    op.add_column("timers", sa.Column("set_meanwhile", INT))
    op.create_table(
        "lane_shares",
        sa.Column("endpoint", TEXT, nullable=False),
        sa.Column("holder", TEXT, nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("expires_at", INT, nullable=False),
        sa.Column("paused_until", INT, nullable=False),
        sa.PrimaryKeyConstraint("endpoint", "holder", name="lane_shares_pkey"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # These are logs as well as queues. By default, claims would step over dead index entries
        # until those numbered a fifth of the whole log.
        for queue in ("evaluations", "deliveries"):
            op.execute(f"ALTER TABLE {queue} SET (autovacuum_vacuum_scale_factor = 0.01)")
