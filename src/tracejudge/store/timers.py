"""Timers: a kind of job, the key of what it is about, and when it is next due."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk, leases
from tracejudge.store.bulk import AnyRow
from tracejudge.store.database import announce
from tracejudge.store.schema import timers


def set_for(connection: Connection, kind: str, due: Mapping[str, clock.Micros]) -> None:
    """Setting a timer that is running takes its lease away, so it runs again."""
    if not due:
        return
    insert = bulk.upsert(connection, timers)
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["kind", "key"], set_={"due_at": insert.excluded.due_at, "token": None}
        ),
        [{"kind": kind, "key": key, "due_at": at} for key, at in sorted(due.items())],
    )
    if min(due.values()) <= clock.now():
        announce(connection, "timers")


def cancel(connection: Connection, kind: str, keys: Collection[str]) -> None:
    connection.execute(timers.delete().where(timers.c.kind == kind, timers.c.key.in_(keys)))


def _of_kind(kind: str) -> sa.ColumnElement[bool]:
    return (timers.c.kind == kind) & timers.c.priority.in_(leases.Priority)


def kinds_due(connection: Connection, kinds: Sequence[str]) -> list[str]:
    due = leases.is_due(timers, clock.now())
    row = connection.execute(sa.select(*(sa.exists().where(_of_kind(k), due) for k in kinds))).one()
    return [kind for kind, is_due in zip(kinds, row, strict=True) if is_due]


def claim(connection: Connection, kind: str) -> Sequence[AnyRow]:
    return leases.claim(connection, timers, _of_kind(kind), bulk.CHUNK)


def finish(
    connection: Connection, claimed: Sequence[AnyRow], again: Mapping[str, clock.Micros]
) -> None:
    claims = [leases.lease_of(timer) for timer in claimed]
    held = {pk for pk, _ in leases.still_held(connection, timers, claims)}
    repeating = {t.pk: {"due_at": again[t.key]} for t in claimed if t.pk in held and t.key in again}
    leases.settle(connection, timers, repeating)
    connection.execute(timers.delete().where(timers.c.pk.in_(held - repeating.keys())))
