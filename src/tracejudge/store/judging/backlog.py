"""How much work is waiting across the installation, at a cost that does not grow with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.rules import HoldCause, week_start
from tracejudge.store.leases import Priority
from tracejudge.store.schema import changes, evaluations, rules, timers, weekly_spend
from tracejudge.store.schema.deliveries import deliveries, destinations

MOST_COUNTED = 100_000


class Queue(NamedTuple):
    depth: int
    """How many rows are due and unclaimed, up to MOST_COUNTED."""
    oldest_due_at: clock.Micros | None


class Backlog(NamedTuple):
    queues: dict[str, Queue]
    held_rules: dict[str, int]
    """Enabled rules whose judge is answering nothing, by cause."""
    failing_destinations: int
    usd_this_week: float


def measure(connection: Connection) -> Backlog:
    now = clock.now()
    enabled, acts = sa.select(rules.c.pk).where(rules.c.enabled), rules.c.evaluator_pk.is_(None)
    live = [priority for priority in Priority if priority is not Priority.BACKFILL]
    of_rule, of_destination = evaluations.c.rule_pk, deliveries.c.destination_pk
    queues = {
        "selection": _changes(connection),
        "evaluations": _queue(connection, now, of_rule, enabled.where(~acts), live),
        "automations": _queue(connection, now, of_rule, enabled.where(acts), live),
        "backfills": _queue(connection, now, of_rule, enabled, [Priority.BACKFILL]),
        "deliveries": _queue(connection, now, of_destination, sa.select(destinations.c.pk)),
        "timers": _queue(connection, now, timers.c.kind, _timer_kinds()),
    }
    holds = list(connection.scalars(sa.select(rules.c.hold_cause).where(rules.c.enabled)))
    failing = sa.select(sa.func.count()).where(destinations.c.failures > 0)
    this_week = weekly_spend.c.week_start == week_start(now)
    spent = sa.select(sa.func.sum(weekly_spend.c.cost_usd)).where(this_week)
    return Backlog(
        queues,
        {cause: holds.count(cause) for cause in get_args(HoldCause)},
        connection.scalar(failing) or 0,
        connection.scalar(spent) or 0.0,
    )


def _queue(
    connection: Connection,
    now: clock.Micros,
    lane: sa.Column[Any],
    lanes: sa.Select[Any],
    priorities: Sequence[Priority] = tuple(Priority),
) -> Queue:
    """It reads the index of pending rows alone. A row that is held is due when its lease ends."""
    due_at, priority, (each,) = lane.table.c.due_at, lane.table.c.priority, lanes.subquery().c
    due = sa.select(due_at).where(due_at <= now)
    first = due.where(lane == each).order_by(due_at).limit(1).correlate(each.table)
    firsts = [first.where(priority == int(p)).scalar_subquery() for p in priorities]
    rows = connection.execute(sa.select(each, *firsts)).all()
    waiting = {row[0]: min(times) for row in rows if (times := list(filter(None, row[1:])))}
    if not waiting:
        return Queue(0, None)
    depth = _count(connection, due.where(lane.in_(waiting), priority.in_(priorities)))
    return Queue(depth, min(waiting.values()))


def _timer_kinds() -> sa.Select[Any]:
    """DISTINCT would read every timer. This steps through the index from one kind to the next."""
    least = sa.select(sa.func.min(timers.c.kind).label("kind"))
    kinds = least.cte(recursive=True)
    following = least.where(timers.c.kind > kinds.c.kind).scalar_subquery()
    return sa.select(kinds.union_all(sa.select(following).where(kinds.c.kind.is_not(None))))


def _changes(connection: Connection) -> Queue:
    oldest = sa.select(changes.c.changed_at).order_by(changes.c.pk).limit(1)
    return Queue(_count(connection, sa.select(changes.c.pk)), connection.scalar(oldest))


def _count(connection: Connection, rows: sa.Select[Any]) -> int:
    counted = sa.select(sa.func.count()).select_from(rows.limit(MOST_COUNTED).subquery())
    return connection.scalar(counted) or 0
