"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "answering_models",
        sa.Column("version_pk", INT, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("first_seen_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("version_pk", "model", name="answering_models_pkey"),
    )
    op.create_table(
        "api_keys",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("hint", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("revoked_at", INT),
        sa.PrimaryKeyConstraint("pk", name="api_keys_pkey"),
        sa.UniqueConstraint("digest", name="api_keys_digest_key"),
        sa.UniqueConstraint("id", name="api_keys_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "attachments",
        sa.Column("run_id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("content_type", TEXT, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "name", name="attachments_pkey"),
    )
    op.create_table(
        "changes",
        sa.Column("pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("trace_id", TEXT, nullable=False),
        sa.Column("is_feedback", sa.Boolean(), nullable=False),
        sa.Column("changed_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="changes_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "chart_counts",
        sa.Column("pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("block", INT, nullable=False),
        sa.Column("split_pk", INT, nullable=False),
        sa.Column("grain", sa.SmallInteger(), nullable=False),
        sa.Column("first_minute", INT, nullable=False),
        sa.Column("last_minute", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("kind", TEXT),
        sa.Column("on_threads", sa.Boolean(), nullable=False),
        sa.Column("labels", TEXT, nullable=False),
        sa.Column("cells", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("pk", name="chart_counts_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("chart_counts_by_block", "chart_counts", ["project_pk", "source", "block"])
    op.create_index(
        "chart_counts_by_time",
        "chart_counts",
        ["project_pk", "split_pk", "grain", "last_minute", "first_minute"],
    )
    op.create_table(
        "chart_marks",
        sa.Column("pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("block", INT, nullable=False),
        sa.Column("split_pk", INT, nullable=False),
        sa.Column("stamp", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="chart_marks_pkey"),
        sa.UniqueConstraint(
            "project_pk",
            "source",
            "block",
            "split_pk",
            "stamp",
            name="chart_marks_project_pk_source_block_split_pk_stamp_key",
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "datasets",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("extra", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("modified_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="datasets_pkey"),
        sa.UniqueConstraint("id", name="datasets_id_key"),
        sa.UniqueConstraint("name", name="datasets_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "endpoints",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("sealed_headers", TEXT),
        sa.Column("updated_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="endpoints_pkey"),
    )
    op.create_table(
        "evaluations",
        sa.Column("pk", INT, nullable=False),
        sa.Column("rule_pk", INT, nullable=False),
        sa.Column("version_pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("revision", INT, nullable=False),
        sa.Column("trace_id", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("cause", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("fresh", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("backfill_pk", INT),
        sa.Column("queued_at", INT, nullable=False),
        sa.Column("failing_since", INT),
        sa.Column("finished_at", INT),
        sa.Column("duration", INT),
        sa.Column("input_tokens", INT),
        sa.Column("cost_usd", sa.Double()),
        sa.Column("state", TEXT),
        sa.Column("due_at", INT),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("token", TEXT),
        sa.PrimaryKeyConstraint("pk", name="evaluations_pkey"),
        sa.UniqueConstraint(
            "subject",
            "rule_pk",
            "version_pk",
            "project_pk",
            "revision",
            name="evaluations_subject_rule_pk_version_pk_project_pk_revision_key",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "evaluations_by_backfill",
        "evaluations",
        ["backfill_pk"],
        sqlite_where=sa.text("backfill_pk IS NOT NULL AND due_at IS NOT NULL"),
        postgresql_where=sa.text("backfill_pk IS NOT NULL AND due_at IS NOT NULL"),
    )
    op.create_index("evaluations_by_rule", "evaluations", ["rule_pk", "status", "pk"])
    op.create_index("evaluations_by_trace", "evaluations", ["trace_id"])
    op.create_index(
        "evaluations_held",
        "evaluations",
        ["due_at"],
        sqlite_where=sa.text("token IS NOT NULL"),
        postgresql_where=sa.text("token IS NOT NULL"),
    )
    op.create_index(
        "evaluations_pending",
        "evaluations",
        ["rule_pk", "priority", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "evaluators",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="evaluators_pkey"),
        sa.UniqueConstraint("id", name="evaluators_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "example_files",
        sa.Column("example_id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("example_id", "digest", name="example_files_pkey"),
    )
    op.create_table(
        "extended_traces",
        sa.Column("trace_id", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("trace_id", name="extended_traces_pkey"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feedback",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("score", sa.Double()),
        sa.Column("value", TEXT),
        sa.Column("value_is_json", sa.Boolean(), nullable=False),
        sa.Column("comment", TEXT),
        sa.Column("correction", TEXT),
        sa.Column("source", TEXT),
        sa.Column("extra", TEXT),
        sa.Column("run_id", TEXT),
        sa.Column("thread_id", TEXT),
        sa.Column("trace_id", TEXT),
        sa.Column("project_pk", INT),
        sa.Column("subject_start", INT),
        sa.Column("evaluation_pk", INT),
        sa.Column("evaluator_pk", INT),
        sa.Column("version_pk", INT),
        sa.Column("revision", INT),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("modified_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="feedback_pkey"),
        sa.UniqueConstraint("id", name="feedback_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "feedback_before_run",
        "feedback",
        ["run_id"],
        sqlite_where=sa.text("subject_start IS NULL"),
        postgresql_where=sa.text("subject_start IS NULL"),
    )
    op.create_index(
        "feedback_before_trace",
        "feedback",
        ["trace_id"],
        sqlite_where=sa.text("subject_start IS NULL"),
        postgresql_where=sa.text("subject_start IS NULL"),
    )
    op.create_index("feedback_by_key", "feedback", ["project_pk", "key", "subject_start"])
    op.create_index("feedback_by_run", "feedback", ["run_id", "key"])
    op.create_index(
        "feedback_by_score",
        "feedback",
        ["project_pk", "key", "kind", "score", "subject_start", "superseded"],
    )
    op.create_index(
        "feedback_by_thread",
        "feedback",
        ["project_pk", "thread_id"],
        sqlite_where=sa.text("thread_id IS NOT NULL"),
        postgresql_where=sa.text("thread_id IS NOT NULL"),
    )
    op.create_index(
        "feedback_by_value",
        "feedback",
        ["project_pk", "key", "kind", "value", "superseded"],
        sqlite_where=sa.text("length(value) <= 200"),
        postgresql_where=sa.text("length(value) <= 200"),
    )
    op.create_index(
        "feedback_on_threads",
        "feedback",
        ["project_pk", "kind", "key"],
        sqlite_where=sa.text("thread_id IS NOT NULL"),
        postgresql_where=sa.text("thread_id IS NOT NULL"),
    )
    op.create_table(
        "projects",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("extra", TEXT),
        sa.Column("dataset_id", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("ended_at", INT),
        sa.Column("idle_seconds", sa.Double()),
        sa.Column("base_retention_days", sa.Integer()),
        sa.Column("extended_retention_days", sa.Integer()),
        sa.PrimaryKeyConstraint("pk", name="projects_pkey"),
        sa.UniqueConstraint("id", name="projects_id_key"),
        sa.UniqueConstraint("name", name="projects_name_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "rejections",
        sa.Column("pk", INT, nullable=False),
        sa.Column("record", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("received_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="rejections_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "run_metadata",
        sa.Column("run_pk", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.Column("number", sa.Double()),
        sa.Column("digest", INT, nullable=False),
        sa.PrimaryKeyConstraint("run_pk", "key", name="run_metadata_pkey"),
        sqlite_with_rowid=False,
    )
    op.create_index("run_metadata_by_digest", "run_metadata", ["digest", "run_pk"])
    op.create_table(
        "run_payloads",
        sa.Column("run_pk", INT, autoincrement=False, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("tags", TEXT),
        sa.Column("metadata", TEXT),
        sa.Column("inputs", TEXT),
        sa.Column("outputs", TEXT),
        sa.Column("extra", TEXT),
        sa.Column("events", TEXT),
        sa.Column("serialized", TEXT),
        sa.PrimaryKeyConstraint("run_pk", name="run_payloads_pkey"),
    )
    op.create_table(
        "run_tags",
        sa.Column("run_pk", INT, nullable=False),
        sa.Column("tag", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("run_pk", "tag", name="run_tags_pkey"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("trace_id", TEXT, nullable=False),
        sa.Column("parent_id", TEXT),
        sa.Column("parent_is_remote", sa.Boolean(), nullable=False),
        sa.Column("is_root", sa.Boolean(), nullable=False),
        sa.Column("thread_id", TEXT),
        sa.Column("example_id", TEXT),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("run_type", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("start_time", INT, nullable=False),
        sa.Column("end_time", INT),
        sa.Column("input_tokens", INT),
        sa.Column("output_tokens", INT),
        sa.Column("total_tokens", INT),
        sa.Column("trace_point", INT, nullable=False),
        sa.Column("thread_point", INT),
        sa.Column("posted", sa.Boolean(), nullable=False),
        sa.Column("patched", sa.Boolean(), nullable=False),
        sa.Column("unsaid", sa.SmallInteger(), nullable=False),
        sa.Column("received_at", INT, nullable=False),
        sa.Column("finished_at", INT),
        sa.PrimaryKeyConstraint("pk", name="runs_pkey"),
        sa.UniqueConstraint("id", name="runs_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "runs_by_example",
        "runs",
        ["example_id"],
        sqlite_where=sa.text("example_id IS NOT NULL"),
        postgresql_where=sa.text("example_id IS NOT NULL"),
    )
    op.create_index(
        "runs_by_thread",
        "runs",
        ["project_pk", "thread_id", "start_time"],
        sqlite_where=sa.text("thread_id IS NOT NULL"),
        postgresql_where=sa.text("thread_id IS NOT NULL"),
    )
    op.create_index("runs_by_time", "runs", ["project_pk", "start_time"])
    op.create_index("runs_by_trace", "runs", ["trace_id"])
    op.create_table(
        "secrets",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("sealed_value", TEXT, nullable=False),
        sa.Column("hosts", TEXT, nullable=False),
        sa.Column("updated_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="secrets_pkey"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key_pk", INT, nullable=False),
        sa.Column("expires_at", INT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="sign_ins_pkey"),
    )
    op.create_table(
        "timers",
        sa.Column("pk", INT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("due_at", INT),
        sa.Column("priority", sa.SmallInteger(), server_default="0", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("token", TEXT),
        sa.PrimaryKeyConstraint("pk", name="timers_pkey"),
        sa.UniqueConstraint("kind", "key", name="timers_kind_key_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "timers_held",
        "timers",
        ["due_at"],
        sqlite_where=sa.text("token IS NOT NULL"),
        postgresql_where=sa.text("token IS NOT NULL"),
    )
    op.create_index(
        "timers_pending",
        "timers",
        ["kind", "priority", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "weekly_spend",
        sa.Column("rule_pk", INT, nullable=False),
        sa.Column("week_start", INT, nullable=False),
        sa.Column("evaluations", INT, nullable=False),
        sa.Column("input_tokens", INT, nullable=False),
        sa.Column("cost_usd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("rule_pk", "week_start", name="weekly_spend_pkey"),
    )
    op.create_table(
        "chart_splits",
        sa.Column("pk", INT, nullable=False),
        sa.Column("project_pk", INT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["project_pk"], ["projects.pk"], name="chart_splits_project_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="chart_splits_pkey"),
        sa.UniqueConstraint("project_pk", "key", name="chart_splits_project_pk_key_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "dataset_tags",
        sa.Column("dataset_id", TEXT, nullable=False),
        sa.Column("tag", TEXT, nullable=False),
        sa.Column("as_of", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="dataset_tags_dataset_id_fkey"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "tag", name="dataset_tags_pkey"),
    )
    op.create_table(
        "evaluator_versions",
        sa.Column("pk", INT, nullable=False),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("sealed_headers", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"], ["evaluators.pk"], name="evaluator_versions_evaluator_pk_fkey"
        ),
        sa.PrimaryKeyConstraint("pk", name="evaluator_versions_pkey"),
        sa.UniqueConstraint(
            "evaluator_pk", "version", name="evaluator_versions_evaluator_pk_version_key"
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "examples",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("dataset_id", TEXT, nullable=False),
        sa.Column("ordinal", INT, nullable=False),
        sa.Column("source_run_id", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("modified_at", INT, nullable=False),
        sa.Column("replaced_at", INT, nullable=False),
        sa.Column("inputs_digest", INT, nullable=False),
        sa.Column("splits", TEXT, nullable=False),
        sa.Column("attachments", TEXT, nullable=False),
        sa.Column("metadata", TEXT, nullable=False),
        sa.Column("inputs", TEXT, nullable=False),
        sa.Column("outputs", TEXT),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="examples_dataset_id_fkey"),
        sa.PrimaryKeyConstraint("pk", name="examples_pkey"),
        sa.UniqueConstraint("id", "replaced_at", name="examples_id_replaced_at_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "examples_by_dataset", "examples", ["dataset_id", "ordinal", "replaced_at", "modified_at"]
    )
    op.create_index("examples_by_inputs", "examples", ["inputs_digest"])
    op.create_index(
        "examples_by_source",
        "examples",
        ["source_run_id"],
        sqlite_where=sa.text("source_run_id IS NOT NULL"),
        postgresql_where=sa.text("source_run_id IS NOT NULL"),
    )
    op.create_table(
        "rules",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("project_pk", INT),
        sa.Column("dataset_id", TEXT),
        sa.Column("evaluator_pk", INT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("live_since", INT, nullable=False),
        sa.Column("hold_cause", TEXT),
        sa.Column("hold_reason", TEXT),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("updated_at", INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluator_pk"], ["evaluators.pk"], name="rules_evaluator_pk_fkey"
        ),
        sa.ForeignKeyConstraint(["project_pk"], ["projects.pk"], name="rules_project_pk_fkey"),
        sa.PrimaryKeyConstraint("pk", name="rules_pkey"),
        sa.UniqueConstraint("id", name="rules_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "backfills",
        sa.Column("pk", INT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("rule_pk", INT, nullable=False),
        sa.Column("since", INT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("cursor_time", INT),
        sa.Column("cursor_pk", INT),
        sa.Column("scanned_all", sa.Boolean(), nullable=False),
        sa.Column("estimated", INT, nullable=False),
        sa.Column("queued", INT, nullable=False),
        sa.Column("created_at", INT, nullable=False),
        sa.Column("finished_at", INT),
        sa.ForeignKeyConstraint(
            ["rule_pk"], ["rules.pk"], name="backfills_rule_pk_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("pk", name="backfills_pkey"),
        sa.UniqueConstraint("id", name="backfills_id_key"),
        sqlite_autoincrement=True,
    )
