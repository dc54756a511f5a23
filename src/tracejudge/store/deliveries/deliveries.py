"""Stored messages: putting them in, showing them, resending them and removing them."""

import uuid
from collections.abc import Collection, Iterable
from typing import get_args

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, jsontext
from tracejudge.domain.deliveries import KEPT_FOR, Delivery, Message, Status
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.store import bulk
from tracejudge.store.database import announce
from tracejudge.store.deliveries.destinations import get as get_destination
from tracejudge.store.leases import Priority
from tracejudge.store.schema.deliveries import (
    deliveries,
    delivery_bodies,
    delivery_traces,
    destinations,
)

_NAMESPACE = uuid.UUID("6f1d3c0e-52b7-4a57-9d43-0b8e5a7c91d2")

_LISTED: bulk.AnySelect = sa.select(
    *deliveries.c["pk", "id"],
    *destinations.c["id", "name"],
    *deliveries.c["source_id", "title", "status", "attempts", "last_error"],
    *deliveries.c["created_at", "last_attempt_at"],
    sa.case(
        (deliveries.c.token.is_not(None), None),
        (deliveries.c.due_at < destinations.c.paused_until, destinations.c.paused_until),
        else_=deliveries.c.due_at,
    ),
).join_from(deliveries, destinations)

_other = deliveries.alias("other")
_in_same_order = (_other.c.order_key == deliveries.c.order_key) & (
    _other.c.destination_pk == deliveries.c.destination_pk
)
is_behind_another = sa.exists().where(
    _in_same_order, _other.c.pk < deliveries.c.pk, _other.c.status == "pending"
)
_is_overtaken = sa.exists().where(
    _in_same_order,
    _other.c.pk > deliveries.c.pk,
    (_other.c.status == "delivered") | _other.c.token.is_not(None),
)


def id_of(destination_id: str, key: str) -> str:
    return str(uuid.uuid5(_NAMESPACE, f"{destination_id}:{key}"))


def enqueue(connection: Connection, messages: Iterable[Message]) -> None:
    """They are sent once the caller's transaction commits. A deleted destination gets none."""
    for chunk in bulk.chunks(messages):
        _enqueue(connection, {id_of(each.destination_id, each.key): each for each in chunk})


def _enqueue(connection: Connection, messages: dict[str, Message]) -> None:
    wanted = destinations.c.id.in_({message.destination_id for message in messages.values()})
    query = sa.select(*destinations.c["id", "pk", "kind"]).where(wanted)
    to = {
        row.id: row for row in connection.execute(query.with_for_update(read=True, key_share=True))
    }
    now = clock.now()
    rows = [
        {
            "id": id,
            "destination_pk": to[message.destination_id].pk,
            "source_id": message.source_id,
            "title": message.title,
            "order_key": message.order_key,
            "status": "pending",
            "created_at": now,
            "queued_at": now,
            "due_at": now,
        }
        for id, message in messages.items()
        if message.destination_id in to
    ]
    if not rows:
        return
    insert = bulk.upsert(connection, deliveries).on_conflict_do_nothing()
    bodies, traces = [], []
    for pk, id in connection.execute(insert.returning(*deliveries.c["pk", "id"]), rows).all():
        message = messages[id]
        bodies.append((pk, message.body_for(to[message.destination_id].kind)))
        traces += [(pk, trace_id, message.project_pk) for trace_id in set(message.trace_ids)]
    bulk.insert_rows(connection, delivery_bodies, ("delivery_pk", "body"), bodies)
    bulk.insert_rows(connection, delivery_traces, ("delivery_pk", "trace_id", "project_pk"), traces)
    announce(connection, "deliveries")


def search(
    connection: Connection,
    *,
    ids: Collection[str] | None = None,
    destination_id: str | None = None,
    source_id: str | None = None,
    status: Status | None = None,
    limit: int = 100,
    offset: int = 0,
) -> list[Delivery]:
    """The newest first."""
    query = _LISTED.where(deliveries.c.source_id == source_id) if source_id else _LISTED
    if destination_id or status:
        # With both of its columns named, the index gives the newest without a sort of them all.
        lanes = sa.select(destinations.c.pk)
        lanes = lanes.where(destinations.c.id == destination_id) if destination_id else lanes
        query = query.where(
            deliveries.c.destination_pk.in_(connection.scalars(lanes).all()),
            deliveries.c.status.in_([status] if status else get_args(Status)),
        )
    if ids is not None:
        query = query.where(deliveries.c.id.in_(ids))
    rows = connection.execute(query.order_by(deliveries.c.pk.desc()).limit(limit).offset(offset))
    return [Delivery(*row) for row in rows]


def get(connection: Connection, id: str) -> Delivery:
    if not (row := connection.execute(_LISTED.where(deliveries.c.id == id)).first()):
        raise NotFound(f"There is no delivery with the id {id}.")
    return Delivery(*row)


def with_payload(connection: Connection, id: str) -> tuple[Delivery, jsontext.Json]:
    delivery = get(connection, id)
    body = sa.select(delivery_bodies.c.body).where(delivery_bodies.c.delivery_pk == delivery.pk)
    return delivery, jsontext.load_optional(connection.scalar(body))


def undelivered_counts(connection: Connection) -> dict[str, dict[Status, int]]:
    """By destination id."""
    statuses: tuple[Status, ...] = ("pending", "failed")
    of_destination = sa.select(sa.func.count()).where(
        deliveries.c.destination_pk == destinations.c.pk
    )
    counts = (of_destination.where(deliveries.c.status == s).scalar_subquery() for s in statuses)
    rows = connection.execute(sa.select(destinations.c.id, *counts))
    return {id: dict(zip(statuses, numbers, strict=True)) for id, *numbers in rows}


def resend(connection: Connection, id: str) -> Delivery:
    """Under the same id, and for another day. What failed after it in its order follows it."""
    delivery = get(connection, id)
    _unpause(connection, delivery.destination_id)
    is_this = deliveries.c.pk == delivery.pk
    if connection.scalar(sa.select(deliveries.c.pk).where(is_this, _is_overtaken)):
        raise Conflict("A later notice of this alert has been sent, and this one would undo it.")
    follows = sa.exists().where(_in_same_order, _other.c.pk == delivery.pk)
    later = (deliveries.c.pk > delivery.pk) & (deliveries.c.status == "failed")
    _queue_again(connection, is_this)
    _queue_again(connection, later & follows)
    return get(connection, id)


def resend_failed(connection: Connection, destination_id: str) -> int:
    pk = get_destination(connection, destination_id).pk
    _unpause(connection, destination_id)
    failed = (deliveries.c.destination_pk == pk) & (deliveries.c.status == "failed")
    return _queue_again(connection, failed & ~_is_overtaken)


def _unpause(connection: Connection, destination_id: str) -> None:
    paused = destinations.update().where(destinations.c.id == destination_id)
    connection.execute(paused.values(paused_until=0))


def _queue_again(connection: Connection, which: sa.ColumnElement[bool]) -> int:
    now = clock.now()
    afresh = {"status": "pending", "queued_at": now, "due_at": now, "priority": Priority.LIVE}
    announce(connection, "deliveries")
    idle = deliveries.update().where(which, deliveries.c.token.is_(None))
    return connection.execute(idle.values(afresh)).rowcount


def remove_of_traces(
    connection: Connection, project_pk: int | None, trace_ids: Collection[str]
) -> None:
    """With no project, from all of them."""
    for chunk in bulk.chunks(trace_ids):
        holding = sa.select(delivery_traces.c.delivery_pk).where(
            delivery_traces.c.trace_id.in_(chunk)
        )
        if project_pk is not None:
            owner = sa.func.coalesce(delivery_traces.c.project_pk, project_pk)
            holding = holding.where(owner == project_pk)
        connection.execute(deliveries.delete().where(deliveries.c.pk.in_(holding)))


def remove_of_source(connection: Connection, source_id: str) -> None:
    """A notice that holds no trace is still sent: it may be the one that closes an incident."""
    holds_traces = sa.exists().where(delivery_traces.c.delivery_pk == deliveries.c.pk)
    unwanted = holds_traces | (deliveries.c.status != "pending")
    connection.execute(deliveries.delete().where(deliveries.c.source_id == source_id, unwanted))


def outlived(connection: Connection) -> list[int]:
    """The pks of some deliveries that have ended, and have been kept for long enough."""
    old = (deliveries.c.queued_at < clock.now() - KEPT_FOR) & deliveries.c.due_at.is_(None)
    return list(connection.scalars(sa.select(deliveries.c.pk).where(old).limit(250)))


def prune(connection: Connection, pks: Collection[int]) -> None:
    ended = deliveries.c.due_at.is_(None)
    connection.execute(deliveries.delete().where(deliveries.c.pk.in_(pks), ended))
