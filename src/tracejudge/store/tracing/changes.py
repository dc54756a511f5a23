"""The log of which traces have changed, which is all that a write does for the rules.

Rows are deleted once handled, rather than passed by a cursor, which would miss late commits.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk, leases
from tracejudge.store.database import announce
from tracejudge.store.lists import is_among
from tracejudge.store.schema import Int, changes


class Change(NamedTuple):
    pk: int
    project_pk: int
    trace_id: str
    is_feedback: bool
    changed_at: clock.Micros


def append(
    connection: Connection, traces: Iterable[tuple[int, str]], *, is_feedback: bool = False
) -> None:
    """`traces` are (project pk, trace id) pairs."""
    now = clock.now()
    if rows := [(*trace, is_feedback, now) for trace in dict.fromkeys(traces)]:
        bulk.insert_rows(connection, changes, Change._fields[1:], rows)
        announce(connection, "changes")


_COLUMNS = changes.c[Change._fields]
_UNCLAIMED = (
    sa.select(changes.c.pk)
    .where(sa.func.coalesce(changes.c.claimed_until, 0) <= sa.bindparam("now", type_=Int))
    .order_by(changes.c.pk)
)
_FIRST = _UNCLAIMED.limit(1)
_OLDEST = sa.select(*_COLUMNS).order_by(changes.c.pk).limit(bulk.CHUNK)
_CLAIM = (
    changes.update()
    .where(leases.unlocked(changes, _UNCLAIMED.limit(bulk.CHUNK)))
    .values(claimed_until=sa.bindparam("until"))
    .returning(*_COLUMNS)
)
_GIVE_BACK = changes.update().where(is_among(changes.c.pk, "pks")).values(claimed_until=None)
_REMOVE = changes.delete().where(is_among(changes.c.pk, "pks"))


def oldest(connection: Connection) -> list[Change]:
    """For a process that has the database to itself."""
    return [Change(*row) for row in connection.execute(_OLDEST).all()]


def any_unclaimed(connection: Connection) -> bool:
    return connection.scalar(_FIRST, {"now": clock.now()}) is not None


def claim(connection: Connection) -> list[Change]:
    """The oldest, for one lease. It takes no token, since selecting twice does no harm."""
    now = clock.now()
    claimed = connection.execute(_CLAIM, {"now": now, "until": now + leases.length(connection)})
    return sorted(Change(*row) for row in claimed.all())


def give_back(connection: Connection, claimed: list[Change]) -> None:
    connection.execute(_GIVE_BACK, {"pks": [change.pk for change in claimed]})


def remove(connection: Connection, handled: list[Change]) -> None:
    connection.execute(_REMOVE, {"pks": [change.pk for change in handled]})


def is_waiting(connection: Connection, trace_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(changes.c.trace_id == trace_id))))
