"""Feedback and attachments whose run has not come, and may never.

Each is given an empty run that waits for its post, as an early patch does. That run has an age and
perhaps a project, so expiry and deletion need no second way to find them.
"""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.batches import Batch
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import RunWrite
from tracejudge.store import bulk
from tracejudge.store.lists import is_among
from tracejudge.store.schema import attachments, feedback, projects, runs
from tracejudge.store.tracing.ingest import store_batch

_STORED_RUNS = sa.select(runs.c.id).where(is_among(runs.c.id, "ids"))
_STORED_PROJECTS = sa.select(projects.c.id).where(is_among(projects.c.id, "ids"))


def adopt_into_projects(connection: Connection, entries: Sequence[Feedback]) -> None:
    """As it arrives, since feedback on a run does not store the project that it names."""
    named = {
        entry.run_id: RunWrite(
            id=entry.run_id, trace_id=entry.trace_id, project_id=entry.project_id
        )
        for entry in entries
        if entry.run_id and entry.project_id
    }
    if missing := _without_run(connection, list(named.values())):
        ids = {write.project_id for write in missing}
        existing = set(connection.scalars(_STORED_PROJECTS, {"ids": ids}))
        adopt(connection, [write for write in missing if write.project_id in existing])


def find(connection: Connection) -> list[RunWrite]:
    """The empty runs for some strays. Those in a stored trace need none: they go with it."""
    trace_id = sa.func.coalesce(feedback.c.trace_id, feedback.c.run_id)
    of_feedback = sa.select(feedback.c.run_id, feedback.c.trace_id).where(
        feedback.c.subject_start.is_(None), _is_unknown(feedback.c.run_id, trace_id)
    )
    of_attachments = sa.select(attachments.c.run_id, sa.null()).where(
        _is_unknown(attachments.c.run_id, attachments.c.run_id)
    )
    found = connection.execute(of_feedback.union_all(of_attachments).limit(bulk.CHUNK))
    return [RunWrite(id=id, trace_id=trace) for id, trace in found]


def adopt(connection: Connection, empty_runs: list[RunWrite]) -> None:
    if missing := _without_run(connection, empty_runs):
        store_batch(connection, Batch(missing), is_live=False)


def _without_run(connection: Connection, writes: list[RunWrite]) -> list[RunWrite]:
    if not writes:
        return []
    stored = set(connection.scalars(_STORED_RUNS, {"ids": [write.id for write in writes]}))
    return [write for write in writes if write.id not in stored]


def _is_unknown(
    run_id: sa.ColumnElement[str], trace_id: sa.ColumnElement[str]
) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(runs.c.id == run_id) & ~sa.exists().where(runs.c.trace_id == trace_id)
