"""The tables. Times are microseconds since the epoch; `pk` is an integer key that is never reused.

Rows that arrive in bulk refer to each other without foreign keys: feedback can come before its
run and a child before its parent, and deletion removes them together by trace.
"""

from typing import Any

import sqlalchemy as sa

from tracejudge.store.metadata import storable

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
    }
)

Int = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Text(sa.TypeDecorator[str]):
    """Text that both databases accept, and sort bytewise."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[str]:
        return sa.Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return storable(value) if isinstance(value, str) else value


def required(name: str, kind: Any, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *args, nullable=False, **options)


def numbered_table(name: str, *items: sa.schema.SchemaItem) -> sa.Table:
    pk = sa.Column("pk", Int, primary_key=True)
    return sa.Table(name, metadata, pk, *items, sqlite_autoincrement=True)


def partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def lease_columns(table: str, lane: str) -> list[sa.schema.SchemaItem]:
    """What makes a table a queue for `store.leases`. Work is claimed within one `lane` value."""
    return [
        # When the row may next be claimed; while it is held, when the lease ends. NULL once done.
        sa.Column("due_at", Int),
        required("priority", sa.SmallInteger, server_default="0"),
        required("attempts", sa.Integer, server_default="0"),
        required("crashes", sa.Integer, server_default="0"),
        sa.Column("token", Text),
        partial_index(f"{table}_pending", lane, "priority", "due_at", where="due_at IS NOT NULL"),
        partial_index(f"{table}_held", "due_at", where="token IS NOT NULL"),
    ]


projects = numbered_table(
    "projects",
    required("id", Text, unique=True),
    required("name", Text, unique=True),
    sa.Column("description", Text),
    sa.Column("extra", Text),
    # Set on an experiment: a project whose runs answer that dataset's examples.
    sa.Column("dataset_id", Text),
    required("created_at", Int),
    sa.Column("ended_at", Int),
    sa.Column("idle_seconds", sa.Double),
    # NULL keeps traces for ever.
    sa.Column("base_retention_days", sa.Integer),
    sa.Column("extended_retention_days", sa.Integer),
)

runs = numbered_table(
    "runs",
    required("id", Text, unique=True),
    required("project_pk", Int),
    required("trace_id", Text),
    sa.Column("parent_id", Text),
    required("parent_is_remote", sa.Boolean),
    required("is_root", sa.Boolean),
    sa.Column("thread_id", Text),
    sa.Column("example_id", Text),
    required("name", Text),
    required("run_type", Text),
    required("status", Text),
    required("start_time", Int),
    sa.Column("end_time", Int),
    sa.Column("input_tokens", Int),
    sa.Column("output_tokens", Int),
    sa.Column("total_tokens", Int),
    # Where the trace and the thread fall in every sample; see `domain.sampling`.
    required("trace_point", Int),
    sa.Column("thread_point", Int),
    # A run is not shown or judged until its post has come.
    required("posted", sa.Boolean),
    required("patched", sa.Boolean),
    # Which fields above hold a stand-in, because no write has given them yet.
    required("unsaid", sa.SmallInteger),
    required("received_at", Int),
    sa.Column("finished_at", Int),
    sa.Index("runs_by_trace", "trace_id"),
    partial_index("runs_by_example", "example_id", where="example_id IS NOT NULL"),
    sa.Index("runs_by_time", "project_pk", "start_time"),
    partial_index(
        "runs_by_thread", "project_pk", "thread_id", "start_time", where="thread_id IS NOT NULL"
    ),
)

# `error` is plain text; the others are compact JSON with non-ASCII text unescaped.
run_payloads = sa.Table(
    "run_payloads",
    metadata,
    sa.Column("run_pk", Int, primary_key=True, autoincrement=False),
    sa.Column("error", Text),
    sa.Column("tags", Text),
    sa.Column("metadata", Text),
    sa.Column("inputs", Text),
    sa.Column("outputs", Text),
    sa.Column("extra", Text),
    sa.Column("events", Text),
    sa.Column("serialized", Text),
)

# Metadata for filters; see `store.metadata` for how values are written.
run_metadata = sa.Table(
    "run_metadata",
    metadata,
    sa.Column("run_pk", Int, primary_key=True),
    sa.Column("key", Text, primary_key=True),
    required("value", Text),
    sa.Column("number", sa.Double),
    # A hash of key and value keeps the index small, however long the value is.
    required("digest", Int),
    sa.Index("run_metadata_by_digest", "digest", "run_pk"),
    sqlite_with_rowid=False,
)

run_tags = sa.Table(
    "run_tags",
    metadata,
    sa.Column("run_pk", Int, primary_key=True),
    sa.Column("tag", Text, primary_key=True),
    sqlite_with_rowid=False,
)

attachments = sa.Table(
    "attachments",
    metadata,
    sa.Column("run_id", Text, primary_key=True),
    sa.Column("name", Text, primary_key=True),
    required("content_type", Text),
    required("content", sa.LargeBinary),
)

extended_traces = sa.Table(
    "extended_traces",
    metadata,
    sa.Column("trace_id", Text, primary_key=True),
    sqlite_with_rowid=False,
)

rejections = numbered_table(
    "rejections",
    required("record", Text),
    required("reason", Text),
    required("received_at", Int),
)

# PostgreSQL cannot index a long value. A query must repeat this to use `feedback_by_value`.
SHORT_VALUE = 200
HAS_SHORT_VALUE = f"length(value) <= {SHORT_VALUE}"

feedback = numbered_table(
    "feedback",
    required("id", Text, unique=True),
    required("key", Text),
    required("kind", Text),
    sa.Column("score", sa.Double),
    # A string as it is; any other value as JSON, and then `value_is_json` is set.
    sa.Column("value", Text),
    required("value_is_json", sa.Boolean),
    sa.Column("comment", Text),
    sa.Column("correction", Text),
    sa.Column("source", Text),
    sa.Column("extra", Text),
    # Feedback on a thread has `thread_id`; a judge's also has the `run_id` of the last root run.
    sa.Column("run_id", Text),
    sa.Column("thread_id", Text),
    # These three are copied from the run, when it comes.
    sa.Column("trace_id", Text),
    sa.Column("project_pk", Int),
    sa.Column("subject_start", Int),
    # Set on an evaluator's answers.
    sa.Column("evaluation_pk", Int),
    sa.Column("evaluator_pk", Int),
    sa.Column("version_pk", Int),
    sa.Column("revision", Int),
    required("superseded", sa.Boolean),
    required("created_at", Int),
    required("modified_at", Int),
    sa.Index("feedback_by_run", "run_id", "key"),
    sa.Index("feedback_by_key", "project_pk", "key", "subject_start"),
    sa.Index(
        "feedback_by_score", "project_pk", "key", "kind", "score", "subject_start", "superseded"
    ),
    partial_index(
        "feedback_by_value",
        "project_pk",
        "key",
        "kind",
        "value",
        "superseded",
        where=HAS_SHORT_VALUE,
    ),
    partial_index(
        "feedback_on_threads", "project_pk", "kind", "key", where="thread_id IS NOT NULL"
    ),
    partial_index("feedback_by_thread", "project_pk", "thread_id", where="thread_id IS NOT NULL"),
    partial_index("feedback_before_run", "run_id", where="subject_start IS NULL"),
    partial_index("feedback_before_trace", "trace_id", where="subject_start IS NULL"),
)

# One row for each trace that a write touched, until the selector has looked at it.
changes = numbered_table(
    "changes",
    required("project_pk", Int),
    required("trace_id", Text),
    required("is_feedback", sa.Boolean),
    required("changed_at", Int),
)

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
    required("project_pk", Int, sa.ForeignKey("projects.pk", ondelete="CASCADE")),
    required("key", Text),
    sa.UniqueConstraint("project_pk", "key"),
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
    required("evaluator_pk", Int, sa.ForeignKey("evaluators.pk")),
    required("definition", Text),
    required("enabled", sa.Boolean),
    # Changes from this moment on are selected.
    required("live_since", Int),
    # Why queued work is not being judged, when the judge rather than a user has stopped it.
    sa.Column("hold_cause", Text),
    sa.Column("hold_reason", Text),
    required("created_at", Int),
    required("updated_at", Int),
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
    # Exactly what the judge was given.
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
    required("rule_pk", Int, sa.ForeignKey("rules.pk", ondelete="CASCADE")),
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

datasets = numbered_table(
    "datasets",
    required("id", Text, unique=True),
    required("name", Text, unique=True),
    sa.Column("description", Text),
    # Whatever else LangSmith's clients say about it: data type, schemas, metadata.
    sa.Column("extra", Text),
    required("created_at", Int),
    required("modified_at", Int),
)

# One row for each version of an example, which holds from `modified_at` until `replaced_at`.
examples = numbered_table(
    "examples",
    required("id", Text),
    required("dataset_id", Text, sa.ForeignKey("datasets.id")),
    # Its place in the dataset, which edits do not change.
    required("ordinal", Int),
    sa.Column("source_run_id", Text),
    required("created_at", Int),
    required("modified_at", Int),
    required("replaced_at", Int),
    # For finding examples that were copied from a run without naming it.
    required("inputs_digest", Int),
    # Repeated from the metadata, so that listing a split parses no JSON.
    required("splits", Text),
    required("attachments", Text),
    required("metadata", Text),
    required("inputs", Text),
    sa.Column("outputs", Text),
    sa.UniqueConstraint("id", "replaced_at"),
    sa.Index("examples_by_dataset", "dataset_id", "ordinal", "replaced_at", "modified_at"),
    sa.Index("examples_by_inputs", "inputs_digest"),
    partial_index("examples_by_source", "source_run_id", where="source_run_id IS NOT NULL"),
)

# The bytes of examples' attachments, which their versions share.
example_files = sa.Table(
    "example_files",
    metadata,
    sa.Column("example_id", Text, primary_key=True),
    sa.Column("digest", Text, primary_key=True),
    required("content", sa.LargeBinary),
)

dataset_tags = sa.Table(
    "dataset_tags",
    metadata,
    sa.Column("dataset_id", Text, sa.ForeignKey("datasets.id"), primary_key=True),
    sa.Column("tag", Text, primary_key=True),
    required("as_of", Int),
)

timers = numbered_table(
    "timers",
    required("kind", Text),
    required("key", Text),
    *lease_columns("timers", lane="kind"),
    sa.UniqueConstraint("kind", "key"),
)

api_keys = numbered_table(
    "api_keys",
    required("id", Text, unique=True),
    required("name", Text),
    required("digest", Text, unique=True),
    required("hint", Text),
    required("role", Text),
    required("created_at", Int),
    sa.Column("revoked_at", Int),
)

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    required("kind", Text),
    required("key_pk", Int),
    required("expires_at", Int),
)

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("sealed_value", Text),
    required("hosts", Text),
    required("updated_at", Int),
)

endpoints = sa.Table(
    "endpoints",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("definition", Text),
    sa.Column("sealed_headers", Text),
    required("updated_at", Int),
)
