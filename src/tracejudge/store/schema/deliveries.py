"""Destinations, and the messages that wait for them."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import (
    Int,
    Text,
    lease_columns,
    metadata,
    numbered_table,
    owned_by,
    partial_index,
    required,
)

destinations = numbered_table(
    "destinations",
    required("id", Text, unique=True),
    required("name", Text, unique=True),
    required("kind", Text),
    required("outline", Text),
    required("sealed_address", Text),
    required("failures", sa.Integer, server_default="0"),
    required("paused_until", Int, server_default="0"),
    sa.Column("last_error", Text),
    sa.Column("last_delivered_at", Int),
    required("created_at", Int),
    required("updated_at", Int),
)

deliveries = numbered_table(
    "deliveries",
    required("id", Text, unique=True),
    required("destination_pk", Int, owned_by("destinations.pk")),
    required("source_id", Text),
    required("title", Text),
    sa.Column("order_key", Text),
    required("status", Text),
    sa.Column("last_error", Text),
    required("created_at", Int),
    # When it was stored, or last resent. Retries and keeping are counted from here.
    required("queued_at", Int),
    sa.Column("last_attempt_at", Int),
    *lease_columns("deliveries", lane="destination_pk"),
    sa.Index("deliveries_by_destination", "destination_pk", "status", "pk"),
    sa.Index("deliveries_by_source", "source_id", "pk"),
    sa.Index("deliveries_by_age", "queued_at"),
    partial_index(
        "deliveries_in_order", "order_key", "destination_pk", "pk", where="order_key IS NOT NULL"
    ),
)

# Apart, so that an attempt does not write a large body again.
delivery_bodies = sa.Table(
    "delivery_bodies",
    metadata,
    sa.Column("delivery_pk", Int, owned_by("deliveries.pk"), primary_key=True),
    required("body", Text),
)

delivery_traces = sa.Table(
    "delivery_traces",
    metadata,
    sa.Column("delivery_pk", Int, owned_by("deliveries.pk"), primary_key=True),
    sa.Column("trace_id", Text, primary_key=True),
    sa.Column("project_pk", Int),
    sa.Index("delivery_traces_by_trace", "trace_id"),
)
