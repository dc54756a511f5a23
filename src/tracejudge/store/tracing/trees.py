"""What a run owes to the rest of its trace, kept right as the pieces arrive in any order."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk, timers
from tracejudge.store.bulk import AnyRow
from tracejudge.store.lists import is_among
from tracejudge.store.schema import Int, runs
from tracejudge.store.tracing import changes, feedback

ORPHAN_TIMER = "orphans"
ORPHAN_PATIENCE = 10 * clock.MINUTE
"""How long a trace may be quiet and still be waiting for a parent of its own."""

_other, _parent = runs.alias("other"), runs.alias("parent")
_in_traces = is_among(runs.c.trace_id, "trace_ids")
_same_trace = _other.c.trace_id == runs.c.trace_id
_has_parent = sa.exists().where(_parent.c.id == runs.c.parent_id, _parent.c.posted)
_trace_has_root = sa.exists().where(_same_trace, _other.c.parent_id.is_(None), _other.c.posted)

_ROOTLESS = (
    sa.select(runs.c.trace_id)
    .where(_in_traces, runs.c.posted)
    .group_by(runs.c.trace_id)
    .having(sa.func.count(runs.c.parent_id) == sa.func.count())
)

# Of two processes that mend one trace, the one that saw less of it must not write last.
# The order is the one in which ingest locks runs.
_LOCK_ROOTS = (
    sa.select(runs.c.pk).where(_in_traces, runs.c.is_root).order_by(runs.c.id).with_for_update()
)

_DEMOTE = (
    runs.update()
    .where(_in_traces, runs.c.is_root, runs.c.parent_id.is_not(None))
    .where(_has_parent | _trace_has_root)
    .values(is_root=False)
)

# A thread's revision is its latest `finished_at`, so a run that joins one finishes anew.
_finished_anew = sa.case((runs.c.finished_at.is_not(None), sa.bindparam("now", type_=Int)))

_ORPHANS = sa.select(*runs.c["pk", "project_pk", "trace_id", "parent_is_remote"]).where(
    _in_traces, runs.c.posted, ~runs.c.is_root, ~_has_parent
)
_PROMOTE = (
    runs.update()
    .where(runs.c.pk == sa.bindparam("orphan"))
    .values(is_root=True, finished_at=_finished_anew)
)

# OpenTelemetry instrumentation often puts the thread id on the model's span alone.
_first_in_thread = (
    sa.select(_other.c.thread_id, _other.c.thread_point)
    .where(_same_trace, _other.c.thread_id.is_not(None))
    .order_by(_other.c.start_time, _other.c.pk)
    .limit(1)
)
_INHERIT_THREAD = (
    runs.update()
    .where(_in_traces, runs.c.is_root, runs.c.thread_id.is_(None))
    .where(_first_in_thread.order_by(None).exists())
    .values(finished_at=_finished_anew)
    .values(
        {
            column.name: _first_in_thread.with_only_columns(column).scalar_subquery()
            for column in _first_in_thread.selected_columns
        }
    )
)

# A model call that two instrumentations report, one inside the other, counts once.
_is_repeated = sa.exists().where(
    _parent.c.id == _other.c.parent_id, _parent.c.run_type == "llm", _parent.c.total_tokens > 0
)
_TOKENS = ("input_tokens", "output_tokens", "total_tokens")
_totals = (
    sa.select(_other.c.trace_id, *(sa.func.sum(_other.c[name]).label(name) for name in _TOKENS))
    .where(is_among(_other.c.trace_id, "trace_ids"), _other.c.run_type == "llm")
    .where(_other.c.total_tokens > 0, ~_is_repeated)
    .group_by(_other.c.trace_id)
    .subquery()
)
_TOTAL_TOKENS = (
    runs.update()
    .where(runs.c.trace_id == _totals.c.trace_id, runs.c.is_root, runs.c.run_type != "llm")
    .where(runs.c.total_tokens.is_distinct_from(_totals.c.total_tokens))
    .values({name: _totals.c[name] for name in _TOKENS})
)


def mend(connection: Connection, trace_ids: Collection[str], settle: clock.Micros) -> None:
    """Runs after the writes have committed, since concurrent ones cannot see each other."""
    rootless = reconcile(connection, trace_ids)
    timers.set_for(connection, ORPHAN_TIMER, dict.fromkeys(rootless, clock.now() + settle))


def reconcile(connection: Connection, trace_ids: Collection[str]) -> Sequence[str]:
    """Returns those of the traces that have no root of their own."""
    traces: dict[str, object] = {"trace_ids": trace_ids}
    if not bulk.is_sqlite(connection):
        connection.execute(_LOCK_ROOTS, traces)
    connection.execute(_DEMOTE, traces)
    connection.execute(_INHERIT_THREAD, traces | {"now": clock.now()})
    connection.execute(_TOTAL_TOKENS, traces)
    feedback.place_in_traces(connection, trace_ids)
    return connection.scalars(_ROOTLESS, traces).all()


def last_arrivals(connection: Connection, trace_ids: Collection[str]) -> dict[str, clock.Micros]:
    query = sa.select(runs.c.trace_id, sa.func.max(runs.c.received_at)).where(_in_traces)
    rows = connection.execute(query.group_by(runs.c.trace_id), {"trace_ids": trace_ids})
    return dict(rows.all())


def promote_orphans(
    connection: Connection, trace_ids: Collection[str], settle: clock.Micros, now: clock.Micros
) -> dict[str, clock.Micros]:
    """Let orphans stand in for a root that is not coming. Returns when to look again, by trace."""
    rootless = connection.scalars(_ROOTLESS, {"trace_ids": trace_ids}).all()
    arrivals = last_arrivals(connection, rootless)
    again: dict[str, clock.Micros] = {}
    promoted = []
    for orphan in connection.execute(_ORPHANS, {"trace_ids": rootless}).all():
        due = arrivals[orphan.trace_id] + (settle if orphan.parent_is_remote else ORPHAN_PATIENCE)
        if due <= now:
            promoted.append(orphan)
        else:
            again[orphan.trace_id] = min(due, again.get(orphan.trace_id, due))
    changes.append(connection, _promote(connection, promoted))
    return again


def promote_at_once(connection: Connection, trace_ids: Collection[str]) -> list[tuple[int, str]]:
    """For traces of which no more is coming. Returns the project and trace of each stand-in."""
    rootless = connection.scalars(_ROOTLESS, {"trace_ids": trace_ids}).all()
    return _promote(connection, connection.execute(_ORPHANS, {"trace_ids": rootless}).all())


def _promote(connection: Connection, orphans: Sequence[AnyRow]) -> list[tuple[int, str]]:
    if orphans:
        connection.execute(_PROMOTE, [{"orphan": o.pk, "now": clock.now()} for o in orphans])
    return [(orphan.project_pk, orphan.trace_id) for orphan in orphans]
