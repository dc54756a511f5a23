"""Rules that act rather than judge."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("rules", "evaluator_pk", nullable=True)
        op.add_column("rules", sa.Column("automation_id", sa.Text(collation="C")))
        return
    # SQLite rebuilds the table. Dropping the old one cascades to the backfills, and forgets the
    # highest key so far, which the log of a deleted rule may still use.
    op.execute("CREATE TEMPORARY TABLE kept_backfills AS SELECT * FROM backfills")
    op.execute("CREATE TEMPORARY TABLE kept_key AS SELECT * FROM sqlite_sequence")
    with op.batch_alter_table("rules", table_kwargs={"sqlite_autoincrement": True}) as rules:
        rules.alter_column("evaluator_pk", nullable=True)
        rules.add_column(sa.Column("automation_id", sa.Text()))
    op.execute("INSERT OR IGNORE INTO backfills SELECT * FROM kept_backfills")
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'rules'")
    op.execute("INSERT INTO sqlite_sequence SELECT * FROM kept_key WHERE name = 'rules'")
    op.execute("DROP TABLE kept_backfills")
    op.execute("DROP TABLE kept_key")
