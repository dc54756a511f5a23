"""Where a trace spans projects, a state that was stored for one may quote its runs in another."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.rules import NO_VERSION
from tracejudge.domain.runs import Run
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.judging import evaluators
from tracejudge.store.schema import evaluations, runs
from tracejudge.store.tracing import runs as run_store


class Quote(NamedTuple):
    """An evaluation whose state may hold what was under `run`."""

    evaluation_pk: int
    run: Run


def runs_above(connection: Connection, leaving: Sequence[AnyRow]) -> list[Run]:
    """Those in other projects that have some of these below them. Call it before these go."""
    traces = {run.trace_id for run in leaving}
    elsewhere = runs.c.project_pk.not_in({run.project_pk for run in leaving})
    query = sa.select(runs.c.trace_id).where(runs.c.trace_id.in_(traces), elsewhere)
    if not (spanning := set(connection.scalars(query))):
        return []
    links = sa.select(runs.c.id, runs.c.parent_id).where(runs.c.trace_id.in_(spanning))
    parents = dict(connection.execute(links).all())
    # A root answers for the whole trace, even where a link in between never came.
    above = {id for id, parent in parents.items() if parent is None}
    for run in leaving:
        id = run.id
        while (id := parents.get(id)) and id not in above:
            above.add(id)
    return [
        run
        for ids in bulk.chunks(above)
        for run in run_store.load(connection, runs.c.id.in_(ids), elsewhere)
    ]


def quotes(connection: Connection, above: Sequence[Run]) -> list[Quote]:
    """Of those runs, and of the threads in which they are turns."""
    query = sa.select(evaluations.c.pk, evaluations.c.version_pk).where(
        evaluations.c.version_pk != NO_VERSION
    )
    found = [
        (pk, version_pk, run)
        for run in above
        for pk, version_pk in connection.execute(query.where(_has_read(run))).all()
    ]
    versions = evaluators.by_version_pk(connection, {pk for _, pk, _ in found}) if found else {}
    return [
        Quote(pk, run)
        for pk, version_pk, run in found
        if version_pk not in versions
        or versions[version_pk].definition.state.needs_descendants_of(run)
    ]


def _has_read(run: Run) -> sa.ColumnElement[bool]:
    reads = (evaluations.c.subject == run.id) & (evaluations.c.revision == 0)
    if run.is_root and run.thread_id and run.finished_at:
        since_it = evaluations.c.revision >= run.finished_at
        reads |= (evaluations.c.subject == run.thread_id) & since_it
    return reads & (evaluations.c.project_pk == run.project_pk)
