"""Evaluators, rules and the work that they cause."""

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

evaluators = numbered_table(
    "evaluators",
    required("id", Text, unique=True),
    required("name", Text),
    required("version", sa.Integer),
    required("created_at", Int),
)

evaluator_versions = numbered_table(
    "evaluator_versions",
    required("evaluator_pk", Int, sa.ForeignKey("evaluators.pk")),
    required("version", sa.Integer),
    required("definition", Text),
    sa.Column("sealed_headers", Text),
    required("created_at", Int),
    sa.UniqueConstraint("evaluator_pk", "version"),
)

# Each model that has answered for a version. A second one may mean that an alias has moved.
answering_models = sa.Table(
    "answering_models",
    metadata,
    sa.Column("version_pk", Int, primary_key=True),
    sa.Column("model", Text, primary_key=True),
    required("first_seen_at", Int),
)

rules = numbered_table(
    "rules",
    required("id", Text, unique=True),
    required("name", Text),
    sa.Column("project_pk", Int, sa.ForeignKey("projects.pk")),
    sa.Column("dataset_id", Text),
    # NULL on an automation, whose actions are in its definition.
    sa.Column("evaluator_pk", Int, sa.ForeignKey("evaluators.pk")),
    required("definition", Text),
    required("enabled", sa.Boolean),
    # Changes from this moment on are selected.
    required("live_since", Int),
    # Why queued work is not being judged, when the judge rather than a user has stopped it.
    sa.Column("hold_cause", Text),
    sa.Column("hold_reason", Text),
    required("created_at", Int),
    required("updated_at", Int),
    # Set on the rule through which an automation runs its evaluator.
    sa.Column("automation_id", Text),
)

evaluations = numbered_table(
    "evaluations",
    required("rule_pk", Int),
    required("version_pk", Int),
    required("project_pk", Int),
    # A run id, or a thread id.
    required("subject", Text),
    # 0 for a run. For a thread, when its latest trace finished.
    required("revision", Int),
    # The run's trace, or the thread's last.
    required("trace_id", Text),
    required("status", Text),
    sa.Column("cause", Text),
    sa.Column("reason", Text),
    # Judge it anew, whatever answer is remembered.
    required("fresh", sa.Boolean, server_default=sa.false()),
    sa.Column("backfill_pk", Int),
    required("queued_at", Int),
    sa.Column("failing_since", Int),
    sa.Column("finished_at", Int),
    sa.Column("duration", Int),
    sa.Column("input_tokens", Int),
    sa.Column("cost_usd", sa.Double),
    # Exactly what the judge was given; or how each of an automation's steps went.
    sa.Column("state", Text),
    *lease_columns("evaluations", lane="rule_pk"),
    sa.UniqueConstraint("subject", "rule_pk", "version_pk", "project_pk", "revision"),
    sa.Index("evaluations_by_rule", "rule_pk", "status", "pk"),
    sa.Index("evaluations_by_trace", "trace_id"),
    partial_index(
        "evaluations_by_backfill",
        "backfill_pk",
        where="backfill_pk IS NOT NULL AND due_at IS NOT NULL",
    ),
)

# Kept apart from evaluations, so that deleting traces never lifts a spend limit.
weekly_spend = sa.Table(
    "weekly_spend",
    metadata,
    sa.Column("rule_pk", Int, primary_key=True),
    sa.Column("week_start", Int, primary_key=True),
    required("evaluations", Int),
    required("input_tokens", Int),
    required("cost_usd", sa.Double),
)

backfills = numbered_table(
    "backfills",
    required("id", Text, unique=True),
    required("rule_pk", Int, owned_by("rules.pk")),
    required("since", Int),
    required("status", Text),
    # The scan goes back in time. This is the last run that it has passed.
    sa.Column("cursor_time", Int),
    sa.Column("cursor_pk", Int),
    required("scanned_all", sa.Boolean),
    required("estimated", Int),
    required("queued", Int),
    required("created_at", Int),
    sa.Column("finished_at", Int),
)

timers = numbered_table(
    "timers",
    required("kind", Text),
    required("key", Text),
    *lease_columns("timers", lane="kind"),
    # The time that it was set for while its job was running.
    sa.Column("set_meanwhile", Int),
    sa.UniqueConstraint("kind", "key"),
)
