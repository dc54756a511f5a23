"""Projects that are followed on another server."""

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

# A workspace on a far server. Its rate limits are shared, so one process serves all of it.
far_accounts = numbered_table(
    "far_accounts",
    required("name", Text, unique=True),
    *lease_columns("far_accounts", lane="name"),
)

connections = numbered_table(
    "connections",
    required("id", Text, unique=True),
    required("project_pk", Int, owned_by("projects.pk"), unique=True),
    required("account_pk", Int, sa.ForeignKey("far_accounts.pk")),
    required("url", Text),
    sa.Column("workspace_id", Text),
    required("sealed_key", Text),
    required("far_project_id", Text, unique=True),
    required("far_project_name", Text),
    required("since", Int),
    required("options", Text),
    required("run_sweep", Text),
    required("feedback_sweep", Text),
    required("refused_keys", Text),
    required("runs_read", Int, server_default="0"),
    required("answers_written", Int, server_default="0"),
    sa.Column("read_error", Text),
    sa.Column("feedback_error", Text),
    sa.Column("write_error", Text),
    required("updated_at", Int),
)

# What has been taken in, as digests. They outlive a trace, so that it is not fetched again.
followed = sa.Table(
    "followed",
    metadata,
    sa.Column("connection_pk", Int, owned_by("connections.pk"), primary_key=True),
    sa.Column("digest", Int, primary_key=True),
    sa.Column("run_pk", Int),
    # Its start time, for as long as a run has not finished.
    sa.Column("open_since", Int),
    required("noted_at", Int),
    partial_index("followed_by_run", "run_pk", where="run_pk IS NOT NULL"),
    partial_index("followed_open", "connection_pk", "open_since", where="open_since IS NOT NULL"),
    sqlite_with_rowid=False,
)

# Digests of the ids of erased runs and traces, which no file or far project may bring back.
erased_runs = sa.Table(
    "erased_runs",
    metadata,
    sa.Column("project_pk", Int, owned_by("projects.pk"), primary_key=True),
    sa.Column("digest", Int, primary_key=True),
    sqlite_with_rowid=False,
)

# The outbox of answers. A row stays once it is written, until a later answer replaces it there.
written_answers = numbered_table(
    "written_answers",
    required("connection_pk", Int, owned_by("connections.pk")),
    required("feedback_pk", Int),
    # A digest of the evaluator, the subject and the question: the far side holds one of each.
    required("slot", Int),
    required("status", Text),
    # Set before it is first sent, so with it the far side may have the answer already.
    sa.Column("far_id", Text),
    sa.Column("reason", Text),
    required("queued_at", Int),
    sa.Index("written_answers_by_status", "connection_pk", "status", "pk"),
    sa.Index("written_answers_by_slot", "slot"),
)
