"""A thread filter as a HAVING condition, on root runs grouped by project and thread."""

import sqlalchemy as sa

from tracejudge.domain.filters import Compare, Filter
from tracejudge.store.filter_sql import entries, logic
from tracejudge.store.filter_sql.dialects import Column, Condition
from tracejudge.store.schema import feedback, runs

_COLUMNS: dict[str, Column] = {
    "thread_id": runs.c.thread_id,
    "turn_count": sa.func.count(),
    "num_errored_turns": sa.func.count().filter(runs.c.status == "error"),
    "thread_duration": sa.func.max(runs.c.end_time) - sa.func.min(runs.c.start_time),
    "total_tokens": sa.func.sum(runs.c.total_tokens),
    "start_time": sa.func.min(runs.c.start_time),
    "end_time": sa.func.max(runs.c.end_time),
}


def thread_matches(tree: Filter | None) -> Condition:
    return logic.combine(tree, _field, _feedback) if tree else sa.true()


def _field(test: Compare) -> Condition:
    return logic.compare(_COLUMNS[test.field], test)


def _feedback(_: str, clause: Filter) -> Condition:
    row = feedback.alias()
    return (
        sa.exists()
        .where(row.c.project_pk == runs.c.project_pk, row.c.thread_id == runs.c.thread_id)
        .where(entries.describes_feedback(row, clause))
        .correlate_except(row)
    )
