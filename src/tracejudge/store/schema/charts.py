"""The counts behind the charts."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import Int, Text, numbered_table, owned_by, required

# The charts' counts, for blocks of runs and of feedback; see `store.charts`.
chart_counts = numbered_table(
    "chart_counts",
    required("project_pk", Int),
    required("source", Text),
    required("block", Int),
    required("split_pk", Int),
    required("grain", sa.SmallInteger),
    required("first_minute", Int),
    required("last_minute", Int),
    required("key", Text),
    sa.Column("kind", Text),
    required("on_threads", sa.Boolean),
    required("labels", Text),
    required("cells", sa.LargeBinary),
    sa.Index("chart_counts_by_block", "project_pk", "source", "block"),
    sa.Index(
        "chart_counts_by_time", "project_pk", "split_pk", "grain", "last_minute", "first_minute"
    ),
)

# Blocks whose counts are stale. Triggers write these.
chart_marks = numbered_table(
    "chart_marks",
    required("project_pk", Int),
    required("source", Text),
    required("block", Int),
    required("split_pk", Int),
    required("stamp", Int),
    sa.UniqueConstraint("project_pk", "source", "block", "split_pk", "stamp"),
)

chart_splits = numbered_table(
    "chart_splits",
    required("project_pk", Int, owned_by("projects.pk")),
    required("key", Text),
    sa.UniqueConstraint("project_pk", "key"),
)
