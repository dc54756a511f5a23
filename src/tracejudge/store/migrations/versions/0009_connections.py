"""Projects that are followed on another server."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "far_accounts",
        sa.Column("pk", INT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("due_at", INT),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("token", TEXT),
        sa.PrimaryKeyConstraint("pk", name="far_accounts_pkey"),
        sa.UniqueConstraint("name", name="far_accounts_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "far_accounts_held",
        "far_accounts",
        ["due_at"],
        sqlite_where=sa.text("token IS NOT NULL"),
        postgresql_where=sa.text("token IS NOT NULL"),
    )
    op.create_index(
        "far_accounts_pending",
        "far_accounts",
        ["name", "priority", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "connections",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("account_pk", INT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("workspace_id", TEXT),
        sa.Column("sealed_key", TEXT, nullable=False),
        sa.Column("far_project_id", TEXT, nullable=False),
        sa.Column("far_project_name", TEXT, nullable=False),
        sa.Column("since", INT, nullable=False),
        sa.Column("options", TEXT, nullable=False),
        sa.Column("run_sweep", TEXT, nullable=False),
        sa.Column("feedback_sweep", TEXT, nullable=False),
        sa.Column("refused_keys", TEXT, nullable=False),
        sa.Column("runs_read", INT, server_default="0", nullable=False),
        sa.Column("answers_written", INT, server_default="0", nullable=False),
        sa.Column("read_error", TEXT),
        sa.Column("feedback_error", TEXT),
        sa.Column("write_error", TEXT),
        sa.Column("updated_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["account_pk"], ["far_accounts.pk"], name="connections_account_pk_fkey"
        ),
        sa.ForeignKeyConstraint(
            ["project_pk"], ["projects.pk"], name="connections_project_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="connections_pkey"),
        sa.UniqueConstraint("far_project_id", name="connections_far_project_id_key"),
        sa.UniqueConstraint("id", name="connections_id_key"),
        sa.UniqueConstraint("project_pk", name="connections_project_pk_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "followed",
        sa.Column("connection_pk", INT, nullable=False),
        sa.Column("digest", INT, nullable=False),
        sa.Column("run_pk", INT),
        sa.Column("open_since", INT),
        sa.Column("noted_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["connection_pk"],
            ["connections.pk"],
            name="followed_connection_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("connection_pk", "digest", name="followed_pkey"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "followed_by_run",
        "followed",
        ["run_pk"],
        sqlite_where=sa.text("run_pk IS NOT NULL"),
        postgresql_where=sa.text("run_pk IS NOT NULL"),
    )
    op.create_index(
        "followed_open",
        "followed",
        ["connection_pk", "open_since"],
        sqlite_where=sa.text("open_since IS NOT NULL"),
        postgresql_where=sa.text("open_since IS NOT NULL"),
    )
    op.create_table(
        "written_answers",
        sa.Column("pk", INT, nullable=False),
        sa.Column("connection_pk", INT, nullable=False),
        sa.Column("feedback_pk", INT, nullable=False),
        sa.Column("slot", INT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("far_id", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("queued_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["connection_pk"],
            ["connections.pk"],
            name="written_answers_connection_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("pk", name="written_answers_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("written_answers_by_slot", "written_answers", ["slot"])
    op.create_index(
        "written_answers_by_status", "written_answers", ["connection_pk", "status", "pk"]
    )
