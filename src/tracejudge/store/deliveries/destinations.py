"""Destinations. Nothing in here is a secret in the clear."""

import uuid
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.destinations import KIND_NAMES, Address, Destination, Kind, Outline
from tracejudge.domain.errors import Conflict, Invalid, NotFound
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.database import announce
from tracejudge.store.schema import rules
from tracejudge.store.schema.alerts import alert_firings, alerts
from tracejudge.store.schema.deliveries import deliveries, destinations


def from_row(row: AnyRow) -> Destination:
    return Destination(**{**row._asdict(), "outline": Outline.model_validate_json(row.outline)})


def search(connection: Connection, ids: Collection[str] | None = None) -> list[Destination]:
    query = sa.select(destinations).order_by(destinations.c.name)
    if ids is not None:
        query = query.where(destinations.c.id.in_(ids))
    return [from_row(row) for row in connection.execute(query)]


def get(connection: Connection, id: str) -> Destination:
    if not (found := search(connection, [id])):
        raise NotFound(f"There is no destination with the id {id}.")
    return found[0]


def take_turns(connection: Connection) -> None:
    """Names stay unique, and a destination is not deleted while something comes to use it."""
    bulk.take_turns(connection, "destinations")


def require(connection: Connection, ids: Collection[str], kind: Kind | None = None) -> None:
    """Call it in the transaction that saves a definition with these ids."""
    take_turns(connection)
    found = {destination.id: destination for destination in search(connection, ids)}
    for id in ids:
        if id not in found:
            raise Invalid(f"There is no destination with the id {id}.")
        if kind and found[id].kind != kind:
            raise Invalid(
                f"The destination '{found[id].name}' is not a {KIND_NAMES[kind].lower()}."
            )


def put(
    connection: Connection, id: str | None, name: str, address: Address, sealed_address: str
) -> Destination:
    holder = connection.scalar(sa.select(destinations.c.id).where(destinations.c.name == name))
    if holder not in (None, id):
        raise Conflict(f"A destination named '{name}' exists already.")
    fields = {
        "name": name,
        "outline": address.outline.model_dump_json(),
        "sealed_address": sealed_address,
        "updated_at": clock.now(),
    }
    if id is None:
        id = str(uuid.uuid4())
        new = {"id": id, "kind": address.kind, "created_at": fields["updated_at"]}
        connection.execute(destinations.insert().values(fields | new))
    else:
        connection.execute(destinations.update().where(destinations.c.id == id).values(fields))
        revive(connection, id)
    return get(connection, id)


def revive(connection: Connection, id: str) -> None:
    """There is reason to think that the receiver works now, so what waits for it goes at once."""
    well = destinations.update().values(failures=0, paused_until=0, last_error=None)
    pk = connection.scalar(well.where(destinations.c.id == id).returning(destinations.c.pk))
    now = clock.now()
    waiting = (deliveries.c.destination_pk == pk) & deliveries.c.token.is_(None)
    connection.execute(
        deliveries.update().where(waiting, deliveries.c.due_at > now).values(due_at=now)
    )
    announce(connection, "deliveries")


def users_of(connection: Connection, id: str) -> list[str]:
    """The names of the automations and alerts that send to it."""
    named = (
        sa.select(table.c.name).where(table.c.definition.contains(id, autoescape=True))
        for table in (alerts, rules)
    )
    return list(connection.scalars(sa.union_all(*named)))


def delete(connection: Connection, id: str) -> None:
    """Its deliveries go with it."""
    take_turns(connection)
    destination = get(connection, id)
    if users := users_of(connection, id):
        raise Conflict(f"'{users[0]}' sends to the destination '{destination.name}'.")
    owing = sa.select(alerts.c.name).join_from(alert_firings, alerts)
    is_told = alert_firings.c.destinations.contains(id, autoescape=True)
    if alert := connection.scalar(owing.where(alert_firings.c.ended_at.is_(None), is_told)):
        raise Conflict(
            f"'{alert}' is firing, and will tell '{destination.name}' when that ends. "
            "Wait for its recovery, or resolve it."
        )
    unsent = sa.exists().where(
        deliveries.c.destination_pk == destination.pk,
        deliveries.c.status == "pending",
        deliveries.c.order_key.is_not(None),
    )
    if not destination.failures and connection.scalar(sa.select(unsent)):
        raise Conflict(
            f"An alert has a notice for '{destination.name}', which may close an incident. "
            "Delete the alert first, and the destination a moment later."
        )
    connection.execute(destinations.delete().where(destinations.c.id == id))
