"""Any table with `lease_columns` as a queue.

A claim gives rows a token and moves `due_at` to the end of the lease. Only the holder of the token
can settle a row, so a worker that stalled past its lease records nothing.
"""

import uuid
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store.bulk import AnyRow
from tracejudge.store.lists import is_among

LEASE = 30 * clock.SECOND
"""Unless the database was opened with another length."""


class Priority(IntEnum):
    LIVE = 0
    BACKFILL = 1
    SUSPECT = 2
    """It may be what crashes workers. Claimed one at a time, so that the culprit is found."""
    ESCALATED = 3
    """An evaluation that waits for its second judge, with nothing recorded yet."""
    ESCALATED_LATE = 4
    """The second judge could not answer at once, so the first one's answers stand in."""


class Lease(NamedTuple):
    pk: int
    token: str


def lease_of(claimed: Any) -> Lease:
    return Lease(claimed.pk, claimed.token)


def length(connection: Connection) -> clock.Micros:
    lease: clock.Micros = connection.get_execution_options().get("lease", LEASE)
    return lease


def is_due(table: sa.Table, now: Any) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.due_at <= now, table.c.token.is_(None))


def next_due(table: sa.Table, which: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
    """When the first of these rows can be claimed. `which` fixes their lane and priority."""
    waiting = sa.select(table.c.due_at).where(
        which, table.c.due_at.is_not(None), table.c.token.is_(None)
    )
    return waiting.order_by(table.c.due_at).limit(1).scalar_subquery()


def unlocked(table: sa.Table, pks: sa.Select[Any]) -> sa.ColumnElement[bool]:
    """Those of the rows that no other transaction is at work on."""
    # A CTE is evaluated once; PostgreSQL may run a plain subquery again, and pass its limit.
    return table.c.pk.in_(sa.select(pks.with_for_update(skip_locked=True).cte().c.pk))


def claim(
    connection: Connection,
    table: sa.Table,
    which: sa.ColumnElement[bool],
    limit: int,
    *,
    newest_first: bool = False,
    **parameters: object,
) -> Sequence[AnyRow]:
    """A `which` that is built once, and takes `parameters`, has its statement built once too."""
    now = clock.now()
    parameters |= {"now": now, "most": limit}
    lease = {"token": uuid.uuid4().hex, "due_at": now + length(connection)}
    return connection.execute(_claiming(table, which, newest_first), parameters | lease).all()


@lru_cache(maxsize=64)
def _claiming(table: sa.Table, which: sa.ColumnElement[bool], newest_first: bool) -> sa.Update:
    due = (
        sa.select(table.c.pk)
        .where(which, is_due(table, sa.bindparam("now")))
        .order_by(table.c.due_at.desc() if newest_first else table.c.due_at)
        .limit(sa.bindparam("most", type_=sa.Integer))
    )
    return table.update().where(unlocked(table, due)).returning(table)


def still_held(connection: Connection, table: sa.Table, leases: Collection[Lease]) -> set[Lease]:
    """Those that still hold. Their rows are locked until the transaction ends."""
    return _lock(connection, table, leases, waits=True)


def _lock(
    connection: Connection, table: sa.Table, leases: Collection[Lease], *, waits: bool
) -> set[Lease]:
    current = connection.execute(_locking(table, waits), {"pks": [pk for pk, _ in leases]})
    return set(leases).intersection(map(Lease._make, current.all()))


@cache
def _locking(table: sa.Table, waits: bool) -> sa.Select[Any, Any]:
    query = sa.select(table.c.pk, table.c.token).where(is_among(table.c.pk, "pks"))
    return query.order_by(table.c.pk).with_for_update(skip_locked=not waits)


def settle(connection: Connection, table: sa.Table, rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Let go of held rows, and set their columns. `due_at` says when they return, if ever."""
    by_shape: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for pk, values in rows.items():
        by_shape.setdefault(tuple(values), []).append({**values, "held_pk": pk})
    statement = table.update().where(table.c.pk == sa.bindparam("held_pk")).values(token=None)
    for parameters in by_shape.values():
        connection.execute(statement, parameters)


def renew(connection: Connection, table: sa.Table, leases: Collection[Lease]) -> None:
    """Like `recover`, it waits for no lock: one stalled transaction would cost every lease."""
    held = [pk for pk, _ in _lock(connection, table, leases, waits=False)]
    renewal = {"pks": held, "due_at": clock.now() + length(connection)}
    connection.execute(table.update().where(is_among(table.c.pk, "pks")), renewal)


def give_back(connection: Connection, table: sa.Table, leases: Collection[Lease]) -> None:
    due = {"due_at": clock.now()}
    settle(connection, table, {pk: due for pk, _ in still_held(connection, table, leases)})


def _ended(table: sa.Table, by: Any) -> sa.Select[Any]:
    # The lower bound is there to choose the index of held rows.
    return sa.select(table.c.pk).where(table.c.token.is_not(None), table.c.due_at.between(0, by))


@cache
def _any_ended(table: sa.Table) -> sa.Select[Any]:
    return _ended(table, sa.bindparam("now")).limit(1)


def any_ended(connection: Connection, table: sa.Table) -> bool:
    return connection.scalar(_any_ended(table), {"now": clock.now()}) is not None


def recover(connection: Connection, table: sa.Table, ended_by: clock.Micros) -> None:
    """Take back rows whose lease has ended, and count a crash against each.

    Most deaths are no row's fault, so it takes two to make a suspect.
    """
    priority = sa.case((table.c.crashes > 0, int(Priority.SUSPECT)), else_=table.c.priority)
    connection.execute(
        table.update()
        .where(unlocked(table, _ended(table, ended_by)))
        .values(token=None, due_at=clock.now(), crashes=table.c.crashes + 1, priority=priority)
    )
