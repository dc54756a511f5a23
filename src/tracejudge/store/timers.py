"""Timers: a kind of job, the key of what it is about, and when it is next due."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk, leases
from tracejudge.store.bulk import AnyRow, AnySelect
from tracejudge.store.database import announce
from tracejudge.store.leases import Priority
from tracejudge.store.schema import Text, timers

_SEEN_BY_POLLING = 2 * clock.SECOND


def set_for(connection: Connection, kind: str, due: Mapping[str, clock.Micros]) -> None:
    """A timer that is running keeps its lease, so that no peer starts it too, and runs again."""
    if not due:
        return
    insert = bulk.upsert(connection, timers)
    is_running, wanted = timers.c.token.is_not(None), insert.excluded.due_at
    moved = {
        "due_at": sa.case((is_running, timers.c.due_at), else_=wanted),
        "set_meanwhile": sa.case((is_running, wanted)),
    }
    connection.execute(
        insert.on_conflict_do_update(index_elements=["kind", "key"], set_=moved),
        [{"kind": kind, "key": key, "due_at": at} for key, at in sorted(due.items())],
    )
    if min(due.values()) <= clock.now() + _SEEN_BY_POLLING:
        announce(connection, "timers")


def cancel(connection: Connection, kind: str, keys: Collection[str]) -> None:
    connection.execute(timers.delete().where(timers.c.kind == kind, timers.c.key.in_(keys)))


def _of_kind(kind: str) -> sa.ColumnElement[bool]:
    return (timers.c.kind == kind) & timers.c.priority.in_(Priority)


def next_due(connection: Connection, kinds: tuple[str, ...]) -> dict[str, clock.Micros]:
    """For each of the kinds that has a timer waiting."""
    due: dict[str, clock.Micros] = {}
    for kind, *moments in connection.execute(_next_due_query(kinds)).all():
        if waiting := [at for at in moments if at is not None]:
            due[kind] = min(waiting)
    return due


@lru_cache(maxsize=256)
def _next_due_query(kinds: tuple[str, ...]) -> AnySelect:
    named = sa.union_all(*(sa.select(sa.literal(k, Text).label("kind")) for k in kinds)).subquery()
    of_kind = timers.c.kind == named.c.kind
    lanes = (of_kind & (timers.c.priority == int(p)) for p in (Priority.LIVE, Priority.SUSPECT))
    return sa.select(named.c.kind, *(leases.next_due(timers, lane) for lane in lanes))


def claim(connection: Connection, kind: str) -> Sequence[AnyRow]:
    return leases.claim(connection, timers, _of_kind(kind), bulk.CHUNK)


def finish(
    connection: Connection, claimed: Sequence[AnyRow], again: Mapping[str, clock.Micros]
) -> None:
    claims = [leases.lease_of(timer) for timer in claimed]
    held = {pk for pk, _ in leases.still_held(connection, timers, claims)}
    due = {t.pk: again[t.key] for t in claimed if t.pk in held and t.key in again}
    reset = sa.select(timers.c.pk, timers.c.set_meanwhile).where(
        timers.c.pk.in_(held), timers.c.set_meanwhile.is_not(None)
    )
    due |= dict(connection.execute(reset).all())
    repeating = {pk: {"due_at": at, "set_meanwhile": None} for pk, at in due.items()}
    leases.settle(connection, timers, repeating)
    connection.execute(timers.delete().where(timers.c.pk.in_(held - repeating.keys())))
