"""Backfills: a scan of past runs that feeds the queue a little at a time."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.store import bulk, timers
from tracejudge.store.judging import queue
from tracejudge.store.leases import Priority
from tracejudge.store.schema import backfills, evaluations, rules
from tracejudge.store.tracing.runs import Position

TIMER = "backfill"
# On PostgreSQL, a write that began before the rule went live may commit a moment after.
_LATE_COMMIT = 2 * clock.SECOND

_is_pending = evaluations.c.due_at.is_not(None)
_pending = (
    sa.select(sa.func.count())
    .where(evaluations.c.backfill_pk == backfills.c.pk, _is_pending)
    .scalar_subquery()
)


@dataclass(frozen=True, slots=True)
class Backfill:
    pk: int
    id: str
    rule_pk: int
    since: clock.Micros
    status: Literal["running", "completed", "cancelled"]
    cursor_time: clock.Micros | None
    cursor_pk: int | None
    scanned_all: bool
    estimated: int
    queued: int
    created_at: clock.Micros
    finished_at: clock.Micros | None
    pending: int
    rule_id: str

    @property
    def cursor(self) -> Position | None:
        if self.cursor_time is None or self.cursor_pk is None:
            return None
        return Position(self.cursor_time, self.cursor_pk)

    @property
    def done(self) -> int:
        return self.queued - self.pending

    @property
    def total(self) -> int:
        return self.queued if self.scanned_all else max(self.estimated, self.queued)

    @property
    def progress(self) -> float:
        return 1.0 if self.status == "completed" else self.done / max(1, self.total)


def start(connection: Connection, rule_pk: int, since: clock.Micros, estimated: int) -> Backfill:
    bulk.take_turns(connection, f"backfills of {rule_pk}")
    if _select(connection, backfills.c.rule_pk == rule_pk, backfills.c.status == "running"):
        raise Conflict("This rule has a backfill running. Cancel it, or wait for it to end.")
    id, now = str(uuid.uuid4()), clock.now()
    connection.execute(
        backfills.insert()
        .values(id=id, rule_pk=rule_pk, since=since, status="running", created_at=now)
        .values(scanned_all=False, estimated=estimated, queued=0)
    )
    timers.set_for(
        connection, TIMER, {id: now + (0 if bulk.is_sqlite(connection) else _LATE_COMMIT)}
    )
    return get(connection, id)


def feed(
    connection: Connection,
    backfill: Backfill,
    entries: Sequence[queue.Entry],
    reached: Position | None,
    *,
    fresh: bool,
) -> None:
    """Queue what one stretch of the scan found. `reached` is None at the end of the scan."""
    unmoved = sa.select(backfills.c.pk).where(
        backfills.c.pk == backfill.pk,
        backfills.c.status == "running",
        backfills.c.cursor_pk.is_not_distinct_from(backfill.cursor_pk),
    )
    if not connection.scalar(unmoved.with_for_update()):
        return
    newest = sa.select(sa.func.coalesce(sa.func.max(evaluations.c.pk), 0))
    before = connection.scalar(newest)
    queue.enqueue(
        connection, entries, priority=Priority.BACKFILL, backfill_pk=backfill.pk, fresh=fresh
    )
    revived = queue.revive_unanswered(connection, entries, backfill.pk)
    added = sa.select(sa.func.count()).where(
        evaluations.c.pk > before,
        evaluations.c.backfill_pk == backfill.pk,
        evaluations.c.rule_pk + 0 == backfill.rule_pk,  # not what an automation has passed on
    )
    cursor = {"cursor_time": reached.start_time, "cursor_pk": reached.pk} if reached else {}
    connection.execute(
        backfills.update()
        .where(backfills.c.pk == backfill.pk)
        .values(
            queued=backfills.c.queued + revived + added.scalar_subquery(),
            scanned_all=not reached,
            **cursor,
        )
    )


def complete(connection: Connection, backfill: Backfill) -> None:
    connection.execute(
        backfills.update()
        .where(backfills.c.pk == backfill.pk, backfills.c.status == "running")
        .values(status="completed", finished_at=clock.now())
    )


def cancel(connection: Connection, id: str) -> Backfill:
    """What has been judged stays. What was only queued is forgotten."""
    backfill = get(connection, id)
    stop = backfills.update().where(backfills.c.pk == backfill.pk, backfills.c.status == "running")
    if connection.execute(stop.values(status="cancelled", finished_at=clock.now())).rowcount:
        forget = evaluations.delete().where(evaluations.c.backfill_pk == backfill.pk, _is_pending)
        forgotten = connection.execute(forget).rowcount
        connection.execute(
            backfills.update()
            .where(backfills.c.pk == backfill.pk)
            .values(queued=backfills.c.queued - forgotten)
        )
    return get(connection, id)


def get(connection: Connection, id: str) -> Backfill:
    if found := _select(connection, backfills.c.id == id):
        return found[0]
    raise NotFound(f"There is no backfill with the id {id}.")


def running(connection: Connection, ids: Collection[str]) -> list[Backfill]:
    return _select(connection, backfills.c.id.in_(ids), backfills.c.status == "running")


def of_rules(connection: Connection, rule_pks: Collection[int]) -> list[Backfill]:
    """Oldest first."""
    return _select(connection, backfills.c.rule_pk.in_(rule_pks))


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[Backfill]:
    query = sa.select(backfills, _pending, rules.c.id.label("rule_id")).join_from(backfills, rules)
    return [
        Backfill(*row) for row in connection.execute(query.where(*where).order_by(backfills.c.pk))
    ]
