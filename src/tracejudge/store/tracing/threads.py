"""Threads have no table: a thread's turns are its root runs, and the last one stands for it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.rules import Filters
from tracejudge.domain.runs import Run
from tracejudge.store import filter_sql
from tracejudge.store.bulk import AnySelect
from tracejudge.store.schema import runs
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing.runs import Position

OPEN_TURN_PATIENCE = 10 * clock.MINUTE
"""How long an unfinished turn keeps its thread from being idle. It may never finish."""

last = runs.alias("last_turn")
_later = runs.alias("later_turn")


def _in_thread(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return (table.c.project_pk == last.c.project_pk) & (table.c.thread_id == last.c.thread_id)


def _is_turn(table: sa.FromClause, *, finished: bool) -> sa.ColumnElement[bool]:
    return table.c.is_root & (table.c.finished_at.is_not(None) if finished else table.c.posted)


def is_last_turn(*, finished: bool) -> sa.ColumnElement[bool]:
    """The condition on `last` that gives one row for each thread."""
    later = sa.exists().where(
        _in_thread(_later),
        _is_turn(_later, finished=finished),
        _later.c.start_time >= last.c.start_time,
        sa.tuple_(_later.c.start_time, _later.c.pk) > sa.tuple_(last.c.start_time, last.c.pk),
    )
    return last.c.thread_id.is_not(None) & _is_turn(last, finished=finished) & ~later


def _over_turns(column: Any) -> AnySelect:
    turns = sa.select(column).select_from(runs).where(_in_thread(runs), runs.c.is_root)
    return turns.where(runs.c.posted).correlate(last)


def has_turn(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return _over_turns(runs.c.pk).where(condition).exists()


def as_a_whole(having: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    grouped = _over_turns(runs.c.thread_id).group_by(runs.c.project_pk, runs.c.thread_id)
    return grouped.having(having).exists()


def matches(filters: Filters) -> sa.ColumnElement[bool]:
    condition: sa.ColumnElement[bool] = sa.true()
    if any(filters.run_trees):
        condition &= has_turn(filter_sql.matches(*filters.run_trees))
    if tree := filters.thread_tree:
        condition &= as_a_whole(filter_sql.thread_matches(tree))
    return condition


revision = _over_turns(sa.func.max(runs.c.finished_at)).scalar_subquery()
last_arrival = _over_turns(sa.func.max(runs.c.received_at)).scalar_subquery()


def revisions(
    connection: Connection, wanted: Collection[tuple[int, str]]
) -> dict[tuple[int, str], clock.Micros]:
    """By project pk and thread id."""
    project_pks, ids = map(set, zip(*wanted, strict=True))
    thread = runs.c["project_pk", "thread_id"]
    query = sa.select(*thread, sa.func.max(runs.c.finished_at)).where(
        runs.c.project_pk.in_(project_pks), runs.c.thread_id.in_(ids), _is_turn(runs, finished=True)
    )
    rows = connection.execute(query.group_by(*thread)).all()
    return {(row.project_pk, row.thread_id): row[-1] for row in rows}


def idle_at(turns: Collection[Run], idle_time: clock.Micros) -> clock.Micros:
    """When a thread with these turns, finished or not, will have been quiet for long enough."""
    return max(
        turn.received_at + (idle_time if turn.finished_at else max(idle_time, OPEN_TURN_PATIENCE))
        for turn in turns
    )


def search(
    connection: Connection,
    project_pk: int,
    filters: Filters,
    limit: int,
    after: Position | None = None,
    *,
    min_start: clock.Micros | None = None,
    max_start: clock.Micros | None = None,
) -> list[list[Run]]:
    """Threads with a turn in the time range, latest first, each as its turns without payloads."""
    page = sa.select(last.c.thread_id).where(
        last.c.project_pk == project_pk, is_last_turn(finished=False), matches(filters)
    )
    if min_start is not None:
        page = page.where(last.c.start_time >= min_start)
    if max_start is not None:
        page = page.where(has_turn(runs.c.start_time.between(min_start or 0, max_start)))
    ids = connection.scalars(run_store.in_time_order(page, last, after).limit(limit)).all()
    turns = turns_of(connection, project_pk, ids, with_payload=False)
    return [turns[id] for id in ids if id in turns]


def turns_of(
    connection: Connection, project_pk: int, ids: Collection[str], *, with_payload: bool = True
) -> dict[str, list[Run]]:
    """Each thread's root runs in start order, whatever order they came in."""
    where = (runs.c.project_pk == project_pk, runs.c.thread_id.in_(ids), runs.c.is_root)
    found: defaultdict[str, list[Run]] = defaultdict(list)
    for turn in run_store.load(connection, *where, with_payload=with_payload):
        found[turn.thread_id or ""].append(turn)
    return dict(found)


def of_traces(
    connection: Connection, project_pk: int, trace_ids: Collection[str]
) -> dict[str, list[str]]:
    """The threads that these traces are turns of, each with those of the traces that are its."""
    query = sa.select(runs.c.thread_id, runs.c.trace_id).where(
        runs.c.project_pk == project_pk, runs.c.trace_id.in_(trace_ids), runs.c.is_root
    )
    found: dict[str, list[str]] = {}
    for thread_id, trace_id in connection.execute(query).all():
        if thread_id is not None:
            found.setdefault(thread_id, []).append(trace_id)
    return found
