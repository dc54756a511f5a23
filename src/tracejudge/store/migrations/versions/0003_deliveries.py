"""Destinations, and the messages that wait for them."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "destinations",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("outline", TEXT, nullable=False),
        sa.Column("sealed_address", TEXT, nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("paused_until", INT, server_default="0", nullable=False),
        sa.Column("last_error", TEXT),
        sa.Column("last_delivered_at", INT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("updated_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="destinations_pkey"),
        sa.UniqueConstraint("id", name="destinations_id_key"),
        sa.UniqueConstraint("name", name="destinations_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("destination_pk", INT, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("order_key", TEXT),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("last_error", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("queued_at", INT, nullable=False),
        sa.Column("last_attempt_at", INT),
        sa.Column("due_at", INT),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("token", TEXT),
        sa.ForeignKeyConstraint(
            ["destination_pk"],
            ["destinations.pk"],
            name="deliveries_destination_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("pk", name="deliveries_pkey"),
        sa.UniqueConstraint("id", name="deliveries_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_age", "deliveries", ["queued_at"])
    op.create_index("deliveries_by_destination", "deliveries", ["destination_pk", "status", "pk"])
    op.create_index("deliveries_by_source", "deliveries", ["source_id", "pk"])
    op.create_index(
        "deliveries_held",
        "deliveries",
        ["due_at"],
        sqlite_where=sa.text("token IS NOT NULL"),
        postgresql_where=sa.text("token IS NOT NULL"),
    )
    op.create_index(
        "deliveries_in_order",
        "deliveries",
        ["order_key", "destination_pk", "pk"],
        sqlite_where=sa.text("order_key IS NOT NULL"),
        postgresql_where=sa.text("order_key IS NOT NULL"),
    )
    op.create_index(
        "deliveries_pending",
        "deliveries",
        ["destination_pk", "priority", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "delivery_bodies",
        sa.Column("delivery_pk", INT, nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["delivery_pk"],
            ["deliveries.pk"],
            name="delivery_bodies_delivery_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("delivery_pk", name="delivery_bodies_pkey"),
    )
    op.create_table(
        "delivery_traces",
        sa.Column("delivery_pk", INT, nullable=False),
        sa.Column("trace_id", TEXT, nullable=False),
        sa.Column("project_pk", INT),
        sa.ForeignKeyConstraint(
            ["delivery_pk"],
            ["deliveries.pk"],
            name="delivery_traces_delivery_pk_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("delivery_pk", "trace_id", name="delivery_traces_pkey"),
    )
    op.create_index("delivery_traces_by_trace", "delivery_traces", ["trace_id"])
