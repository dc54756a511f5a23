"""Records that ingest could not store: how many there have been, and the latest with reasons."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.batches import Rejection
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.metadata import storable
from tracejudge.store.schema import rejections

KEPT = 1000
_IS_KEPT = rejections.c.reason != ""


def add(connection: Connection, rejected: Sequence[Rejection]) -> None:
    if not rejected:
        return
    now = clock.now()
    rows = [(storable(item.record[:200]), storable(item.reason[:500]), now) for item in rejected]
    bulk.insert_rows(connection, rejections, ("record", "reason", "received_at"), rows)
    connection.execute(rejections.delete().where(rejections.c.pk <= total(connection) - KEPT))


def forget(connection: Connection, before: clock.Micros = clock.LATEST) -> bool:
    """Returns whether there were any. The count stays.

    A reason can quote what was sent, and nothing tells whose trace that was.
    """
    old = rejections.update().where(rejections.c.received_at <= before, _IS_KEPT)
    return connection.execute(old.values(record="", reason="")).rowcount > 0


def total(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(rejections.c.pk))) or 0


def latest(connection: Connection, limit: int) -> Sequence[AnyRow]:
    query = sa.select(rejections).where(_IS_KEPT).order_by(rejections.c.pk.desc()).limit(limit)
    return connection.execute(query).all()
