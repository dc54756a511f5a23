"""Projects, their runs and their feedback."""

import sqlalchemy as sa

from tracejudge.store.schema.columns import (
    Int,
    Text,
    metadata,
    numbered_table,
    partial_index,
    required,
)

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
    # Set on labels, which also have a `revision` if they are about a thread.
    sa.Column("author_id", Text),
    sa.Column("origin", Text),
    sa.Index("feedback_by_run", "run_id", "key"),
    sa.Index("feedback_by_project", "project_pk", "pk"),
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
    # Until then, the selectors of other processes pass it over.
    sa.Column("claimed_until", Int),
)
