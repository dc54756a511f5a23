"""Alerts and their firings. No table here holds any text or id of a trace."""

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
from tracejudge.store.schema.judging import evaluations
from tracejudge.store.schema.traces import feedback, runs

alerts = numbered_table(
    "alerts",
    required("id", Text, unique=True),
    required("project_pk", Int, owned_by("projects.pk")),
    required("name", Text),
    required("definition", Text),
    required("state", Text),
    sa.Column("last_check", Text),
    required("revision", Int),
    required("created_at", Int),
    required("updated_at", Int),
    sa.UniqueConstraint("project_pk", "name"),
)

alert_firings = numbered_table(
    "alert_firings",
    required("id", Text, unique=True),
    required("alert_pk", Int, owned_by("alerts.pk")),
    required("summary", Text),
    required("value", sa.Double),
    required("threshold", sa.Double),
    required("count", Int),
    required("window_start", Int),
    required("window_end", Int),
    required("destinations", Text),
    required("fired_at", Int),
    sa.Column("ended_at", Int),
    sa.Column("ending", Text),
    sa.Index("alert_firings_by_alert", "alert_pk", "pk"),
)

# Runs from a file that came so soon after their end that they would pass for traffic.
imported_runs = sa.Table(
    "imported_runs", metadata, sa.Column("run_pk", Int, primary_key=True, autoincrement=False)
)

# Alerts find a run by its end. A short one is near its start in `runs_by_time`, so only the long
# ones need an index, which spares ingest. A query must repeat the number as a literal to use it.
LONG_RUN = 10_000_000

runs.append_constraint(
    partial_index(
        "long_runs_by_end", "project_pk", "end_time", where=f"end_time - start_time > {LONG_RUN}"
    )
)
feedback.append_constraint(
    partial_index(
        "sent_feedback_by_time", "project_pk", "key", "created_at", where="evaluation_pk IS NULL"
    )
)
evaluations.append_constraint(
    partial_index(
        "live_evaluations_by_end",
        "rule_pk",
        "finished_at",
        where="finished_at IS NOT NULL AND backfill_pk IS NULL",
    )
)
