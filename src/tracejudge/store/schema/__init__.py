"""The tables. Times are microseconds since the epoch; `pk` is an integer key that is never reused.

Rows that arrive in bulk refer to each other without foreign keys: feedback can come before its
run and a child before its parent, and deletion removes them together by trace.
"""

from tracejudge.store.schema import (
    alerts,
    connections,
    deliveries,
    fleet,
    learning,
    reports,
    review,
)
from tracejudge.store.schema.access import api_keys, endpoints, secrets, sign_ins
from tracejudge.store.schema.charts import chart_counts, chart_marks, chart_splits
from tracejudge.store.schema.columns import Int, Text, metadata
from tracejudge.store.schema.judging import (
    answering_models,
    backfills,
    evaluations,
    evaluator_versions,
    evaluators,
    rules,
    timers,
    weekly_spend,
)
from tracejudge.store.schema.reference import dataset_tags, datasets, example_files, examples
from tracejudge.store.schema.traces import (
    HAS_SHORT_VALUE,
    SHORT_VALUE,
    attachments,
    changes,
    extended_traces,
    feedback,
    projects,
    rejections,
    run_metadata,
    run_payloads,
    run_tags,
    runs,
)

__all__ = [
    "HAS_SHORT_VALUE",
    "SHORT_VALUE",
    "Int",
    "Text",
    "alerts",
    "answering_models",
    "api_keys",
    "attachments",
    "backfills",
    "changes",
    "chart_counts",
    "chart_marks",
    "chart_splits",
    "connections",
    "dataset_tags",
    "datasets",
    "deliveries",
    "endpoints",
    "evaluations",
    "evaluator_versions",
    "evaluators",
    "example_files",
    "examples",
    "extended_traces",
    "feedback",
    "fleet",
    "learning",
    "metadata",
    "projects",
    "rejections",
    "reports",
    "review",
    "rules",
    "run_metadata",
    "run_payloads",
    "run_tags",
    "runs",
    "secrets",
    "sign_ins",
    "timers",
    "weekly_spend",
]
