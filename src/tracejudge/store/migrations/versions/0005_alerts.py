"""Alerts and their history."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

INDEXES = (
    ("long_runs_by_end", "runs", ["project_pk", "end_time"], "end_time - start_time > 10000000"),
    (
        "sent_feedback_by_time",
        "feedback",
        ["project_pk", "key", "created_at"],
        "evaluation_pk IS NULL",
    ),
    (
        "live_evaluations_by_end",
        "evaluations",
        ["rule_pk", "finished_at"],
        "finished_at IS NOT NULL AND backfill_pk IS NULL",
    ),
)


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("last_check", TEXT),
        sa.Column("revision", INT, nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("updated_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["project_pk"], ["projects.pk"], name="alerts_project_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="alerts_pkey"),
        sa.UniqueConstraint("id", name="alerts_id_key"),
        sa.UniqueConstraint("project_pk", "name", name="alerts_project_pk_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "alert_firings",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("alert_pk", INT, nullable=False),
        sa.Column("summary", TEXT, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("count", INT, nullable=False),
        sa.Column("window_start", INT, nullable=False),
        sa.Column("window_end", INT, nullable=False),
        sa.Column("destinations", TEXT, nullable=False),
        sa.Column("fired_at", INT, nullable=False),
        sa.Column("ended_at", INT),
        sa.Column("ending", TEXT),
        sa.ForeignKeyConstraint(
            ["alert_pk"], ["alerts.pk"], name="alert_firings_alert_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="alert_firings_pkey"),
        sa.UniqueConstraint("id", name="alert_firings_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("alert_firings_by_alert", "alert_firings", ["alert_pk", "pk"])
    for name, table, columns, where in INDEXES:
        only = sa.text(where)
        op.create_index(name, table, columns, sqlite_where=only, postgresql_where=only)
