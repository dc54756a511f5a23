"""Review queues."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import (
    Int,
    Text,
    metadata,
    numbered_table,
    owned_by,
    partial_index,
    required,
)

review_queues = numbered_table(
    "review_queues",
    required("id", Text, unique=True),
    required("name", Text, unique=True),
    required("definition", Text),
    required("extras", Text),
    required("created_at", Int),
    required("updated_at", Int),
)

review_items = numbered_table(
    "review_items",
    required("id", Text, unique=True),
    required("queue_pk", Int, owned_by("review_queues.pk")),
    required("project_pk", Int),
    # A run id, or a thread id.
    required("subject", Text),
    required("is_thread", sa.Boolean),
    required("evaluator_pk", Int),
    required("origin", Text),
    sa.Column("rule_id", Text),
    required("revision", Int),
    required("start_time", Int),
    required("added_at", Int),
    sa.Column("reviewed_at", Int),
    sa.Column("done_at", Int),
    # The browser session that has reserved it.
    sa.Column("holder", Text),
    sa.Column("held_until", Int),
    sa.UniqueConstraint(
        "subject", "project_pk", "is_thread", "queue_pk", "evaluator_pk", name="review_items_once"
    ),
    sa.Index("review_items_in_order", "queue_pk", "done_at", "added_at", "pk"),
    partial_index("review_items_held", "holder", where="holder IS NOT NULL"),
)

# A key has completed an item, or a browser session has skipped it.
review_marks = sa.Table(
    "review_marks",
    metadata,
    sa.Column("item_pk", Int, owned_by("review_items.pk"), primary_key=True),
    sa.Column("reviewer", Text, primary_key=True),
    required("is_skip", sa.Boolean),
    required("marked_at", Int),
)

feedback_configs = numbered_table(
    "feedback_configs",
    required("id", Text, unique=True),
    required("key", Text, unique=True),
    required("scale", Text),
    required("is_lower_score_better", sa.Boolean),
    required("modified_at", Int),
)
