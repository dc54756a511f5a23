"""The log of which traces have changed, which is all that a write does for the rules.

Rows are deleted once handled, rather than passed by a cursor, which would miss late commits.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk
from tracejudge.store.database import announce
from tracejudge.store.schema import changes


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


_OLDEST = sa.select(changes).order_by(changes.c.pk).limit(bulk.CHUNK)


def oldest(connection: Connection) -> list[Change]:
    return [Change(*row) for row in connection.execute(_OLDEST).all()]


def remove(connection: Connection, handled: list[Change]) -> None:
    connection.execute(changes.delete().where(changes.c.pk.in_([change.pk for change in handled])))


def is_waiting(connection: Connection, trace_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(changes.c.trace_id == trace_id))))
