"""Review queues, and who gave a label."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "review_queues",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("extras", TEXT, nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("updated_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="review_queues_pkey"),
        sa.UniqueConstraint("id", name="review_queues_id_key"),
        sa.UniqueConstraint("name", name="review_queues_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "review_items",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("queue_pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("is_thread", sa.Boolean(), nullable=False),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("rule_id", TEXT),
        sa.Column("revision", INT, nullable=False),
        sa.Column("start_time", INT, nullable=False),
        sa.Column("added_at", INT, nullable=False),
        sa.Column("reviewed_at", INT),
        sa.Column("done_at", INT),
        sa.Column("holder", TEXT),
        sa.Column("held_until", INT),
        sa.ForeignKeyConstraint(
            ["queue_pk"],
            ["review_queues.pk"],
            name="review_items_queue_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("pk", name="review_items_pkey"),
        sa.UniqueConstraint("id", name="review_items_id_key"),
        sa.UniqueConstraint(
            "subject",
            "project_pk",
            "is_thread",
            "queue_pk",
            "evaluator_pk",
            name="review_items_once",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "review_items_held",
        "review_items",
        ["holder"],
        sqlite_where=sa.text("holder IS NOT NULL"),
        postgresql_where=sa.text("holder IS NOT NULL"),
    )
    op.create_index(
        "review_items_in_order", "review_items", ["queue_pk", "done_at", "added_at", "pk"]
    )
    op.create_table(
        "review_marks",
        sa.Column("item_pk", INT, nullable=False),
        sa.Column("reviewer", TEXT, nullable=False),
        sa.Column("is_skip", sa.Boolean(), nullable=False),
        sa.Column("marked_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["item_pk"], ["review_items.pk"], name="review_marks_item_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("item_pk", "reviewer", name="review_marks_pkey"),
    )
    op.create_table(
        "feedback_configs",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("scale", TEXT, nullable=False),
        sa.Column("is_lower_score_better", sa.Boolean(), nullable=False),
        sa.Column("modified_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="feedback_configs_pkey"),
        sa.UniqueConstraint("id", name="feedback_configs_id_key"),
        sa.UniqueConstraint("key", name="feedback_configs_key_key"),
        sqlite_autoincrement=True,
    )
    op.add_column("feedback", sa.Column("author_id", TEXT))
    op.add_column("feedback", sa.Column("origin", TEXT))
