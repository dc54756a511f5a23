"""Dividing an endpoint's limit on calls at once among the processes that have work for it.

A process is given only what the others have let go of, so the limit holds at every moment.
"""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store import bulk, leases
from tracejudge.store.bulk import AnyRow
from tracejudge.store.database import announce
from tracejudge.store.schema.fleet import lane_shares

TURN = 5 * clock.SECOND
"""With more holders than slots, they take turns of this length."""


class Request(NamedTuple):
    endpoint: str
    holder: str
    capacity: int
    held: int
    """The most calls that the holder may have in flight until it hears the answer."""
    has_work: bool
    has_own_work: bool
    """Work that it has taken on, so that no other holder would do it."""
    paused_until: clock.Micros = 0


class Share(NamedTuple):
    slots: int
    paused_until: clock.Micros


def renew(connection: Connection, requests: Sequence[Request]) -> list[Share]:
    """A share lasts one lease."""
    for endpoint in sorted({request.endpoint for request in requests}):
        bulk.take_turns(connection, endpoint)
    return [_renew(connection, request) for request in requests]


def _renew(connection: Connection, request: Request) -> Share:
    now, of_endpoint = clock.now(), lane_shares.c.endpoint == request.endpoint
    rows = connection.execute(sa.select(lane_shares).where(of_endpoint)).all()
    present = {row.holder: row for row in rows if row.expires_at > now}
    before = present.pop(request.holder, None)
    may_join = before is not None or request.has_own_work or len(present) < request.capacity
    takes_part = request.has_work and may_join
    slots = _portion(request, list(present.values()), now) if takes_part else 0
    stays, held = takes_part or request.held > 0, max(slots, request.held)
    paused_until = max((row.paused_until for row in rows), default=0)

    is_over = (lane_shares.c.expires_at <= now) & (lane_shares.c.paused_until <= now)
    is_own = lane_shares.c.holder == request.holder
    connection.execute(lane_shares.delete().where(of_endpoint, is_own | is_over))
    if stays or request.paused_until > now:
        expires_at = now + leases.length(connection) if stays else now
        row = request.endpoint, request.holder, held, expires_at, request.paused_until
        bulk.insert_rows(connection, lane_shares, tuple(lane_shares.c.keys()), [row])
    has_moved = held < before.slots if before else stays
    if has_moved or request.paused_until > max(paused_until, now):
        announce(connection, "lanes")
    return Share(slots, max(paused_until, request.paused_until))


def _portion(request: Request, others: list[AnyRow], now: clock.Micros) -> int:
    holders = len(others) + 1
    place = sum(other.holder < request.holder for other in others)
    equal, spare = divmod(request.capacity, holders)
    if not equal:
        place = (place + now // TURN) % holders
    free: int = request.capacity - sum(other.slots for other in others)
    return max(0, min(equal + (place < spare), free))
