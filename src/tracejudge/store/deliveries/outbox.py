"""Deliveries as a queue, with a lane for each destination.

A destination's row holds its receiver's health, so that every process spares one that is down.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.deliveries import (
    LONGEST_PAUSE,
    LONGEST_WAIT,
    RETRIED_FOR,
    NotDelivered,
    backoff,
)
from tracejudge.domain.destinations import Destination
from tracejudge.store import leases
from tracejudge.store.bulk import AnyRow
from tracejudge.store.deliveries.deliveries import is_behind_another
from tracejudge.store.deliveries.destinations import from_row
from tracejudge.store.leases import Priority
from tracejudge.store.schema.deliveries import deliveries, delivery_bodies, destinations

WEBHOOKS_AT_ONCE = 16
DOWN_AFTER = 8
"""Failures in a row, which take a few minutes, after which a receiver counts as down."""

_RETRY = Priority.BACKFILL  # new messages go first, so those that always fail hold up no others


class Claimed(NamedTuple):
    destination: Destination
    delivery: AnyRow
    body: str


class Attempt(NamedTuple):
    claimed: Claimed
    error: NotDelivered | None


_now = sa.bindparam("now", type_=sa.BigInteger)
_in_lane = deliveries.c.destination_pk == destinations.c.pk
_is_next = deliveries.c.order_key.is_(None) | ~is_behind_another
# The range is there to choose the index of held rows.
_HELD = sa.select(deliveries.c.destination_pk).where(
    deliveries.c.token.is_not(None), deliveries.c.due_at.between(0, clock.LATEST)
)
_WITH_WORK = sa.select(destinations).where(
    destinations.c.paused_until <= _now,
    sa.exists().where(
        _in_lane, deliveries.c.priority.in_(Priority), leases.is_due(deliveries, _now), _is_next
    ),
)


def ready(connection: Connection) -> list[int]:
    """The pks of the destinations that have a message due, and room for it."""
    rows = connection.execute(_WITH_WORK, {"now": clock.now()}).all()
    return [row.pk for row, _ in _with_room(connection, rows)]


def _with_room(connection: Connection, rows: Sequence[AnyRow]) -> list[tuple[AnyRow, int]]:
    held = Counter(connection.scalars(_HELD) if rows else ())
    rooms = [(row, _slots(row) - held[row.pk]) for row in rows]
    return [(row, room) for row, room in rooms if room > 0 and row.paused_until <= clock.now()]


def _slots(destination: AnyRow) -> int:
    return WEBHOOKS_AT_ONCE if destination.kind == "webhook" and not destination.failures else 1


def _locked(connection: Connection, pks: Collection[int]) -> Sequence[AnyRow]:
    query = sa.select(destinations).where(destinations.c.pk.in_(pks)).order_by(destinations.c.pk)
    return connection.execute(query.with_for_update(key_share=True)).all()


def claim(connection: Connection, destination_pks: Collection[int]) -> list[Claimed]:
    claimed: list[Claimed] = []
    for row, room in _with_room(connection, _locked(connection, destination_pks)):
        taken: list[AnyRow] = []
        for priority in (Priority.SUSPECT, Priority.LIVE, _RETRY):
            if len(taken) < room:
                lane = (deliveries.c.destination_pk == row.pk) & (deliveries.c.priority == priority)
                taken += leases.claim(connection, deliveries, lane & _is_next, room - len(taken))
        wanted = delivery_bodies.c.delivery_pk.in_([delivery.pk for delivery in taken])
        found = connection.execute(sa.select(delivery_bodies).where(wanted))
        bodies = {each.delivery_pk: each.body for each in found}
        destination = from_row(row)
        claimed += [Claimed(destination, delivery, bodies[delivery.pk]) for delivery in taken]
    return claimed


def record(connection: Connection, attempts: Sequence[Attempt]) -> None:
    by_destination = defaultdict(list)
    for attempt in attempts:
        by_destination[attempt.claimed.destination.pk].append(attempt)
    locked = _locked(connection, by_destination.keys())
    by_lease = {leases.lease_of(attempt.claimed.delivery): attempt for attempt in attempts}
    held = leases.still_held(connection, deliveries, by_lease)
    leases.settle(connection, deliveries, {lease.pk: _after(by_lease[lease]) for lease in held})
    for destination in locked:
        _note_health(connection, destination, by_destination[destination.pk])


def _after(attempt: Attempt) -> dict[str, Any]:
    delivery, error, now = attempt.claimed.delivery, attempt.error, clock.now()
    attempts = delivery.attempts + 1
    tried = {"attempts": attempts, "last_attempt_at": now, "last_error": error and str(error)}
    if not error:
        return tried | {"status": "delivered", "due_at": None}
    if error.is_final or now >= delivery.queued_at + RETRIED_FOR:
        return tried | {"status": "failed", "due_at": None}
    wait = max(backoff(attempts, LONGEST_WAIT), error.asked_wait)
    return tried | {"due_at": now + wait, "priority": _RETRY}


def _note_health(connection: Connection, destination: AnyRow, attempts: list[Attempt]) -> None:
    now = clock.now()
    health: dict[str, Any] = {}
    for (then, _, _), error in attempts:
        if then.updated_at != destination.updated_at:
            continue  # it went to the address as it was before an edit
        health["last_error"] = error and str(error)
        if not error:
            health |= {"failures": 0, "last_delivered_at": now}
        elif not error.is_final:
            # Attempts that were made side by side count as one failure. The first brings no
            # pause, since the fault may be one message's.
            pause = max(then.failures and backoff(then.failures, LONGEST_PAUSE), error.asked_wait)
            until = max(now + pause, health.get("paused_until", destination.paused_until))
            health |= {"failures": then.failures + 1, "paused_until": until}
    if health:
        connection.execute(
            destinations.update().where(destinations.c.pk == destination.pk).values(health)
        )
    if health.get("failures", 0) >= DOWN_AFTER:
        _give_up_on_overdue(connection, destination.pk, health["last_error"])


def _give_up_on_overdue(connection: Connection, destination_pk: int, error: str) -> None:
    """A receiver that is down gets too few attempts for each message to fail by itself."""
    overdue = deliveries.update().where(
        deliveries.c.destination_pk == destination_pk,
        deliveries.c.status == "pending",
        deliveries.c.token.is_(None),
        deliveries.c.queued_at <= clock.now() - RETRIED_FOR,
    )
    connection.execute(overdue.values(status="failed", due_at=None, last_error=error))
