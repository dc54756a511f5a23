"""Destinations and deliveries. No reply holds a secret, but for the signing secret's own."""

from dataclasses import asdict

from fastapi import Response

from tracejudge.api.routing import (
    ADMINS,
    EDITORS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    new_router,
    reply,
    time_out,
)
from tracejudge.deliveries import editing, sending
from tracejudge.domain.deliveries import Delivery, Status
from tracejudge.domain.destinations import Address, Destination
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store import deliveries, destinations

router = new_router("deliveries")


class NewDestination(Address):
    name: str

    @property
    def address(self) -> Address:
        return Address(**self.model_dump(exclude={"name"}, exclude_unset=True))


@router.get("/v1/destinations", dependencies=EDITORS)
async def list_destinations(database: TheDatabase) -> Response:
    counts = await database.read(deliveries.undelivered_counts)
    found = await database.read(destinations.search)
    return reply([_destination(each) | {"undelivered": counts.get(each.id)} for each in found])


@router.post("/v1/destinations", dependencies=ADMINS)
async def create_destination(workspace: TheWorkspace, body: NewDestination) -> Response:
    saved = await workspace.database.write(editing.save, workspace.vault, body.name, body.address)
    return reply(_destination(saved))


@router.post("/v1/destinations/test", dependencies=ADMINS)
async def test_address(body: Address) -> Response:
    """Sends a test to an address that is not saved."""
    return _tested(await sending.send_test(editing.completed(body)))


@router.get("/v1/destinations/{id}", dependencies=EDITORS)
async def read_destination(database: TheDatabase, id: Id) -> Response:
    return reply(_destination(await database.read(destinations.get, id)))


@router.patch("/v1/destinations/{id}", dependencies=ADMINS)
async def update_destination(workspace: TheWorkspace, id: Id, body: JsonObject) -> Response:
    """Takes what POST takes, and keeps the rest. A new `url` needs its secrets given again."""
    stored = await workspace.database.read(destinations.get, id)
    edit = NewDestination.model_validate({"name": stored.name, "kind": stored.kind} | body)
    vault = workspace.vault
    saved = await workspace.database.write(editing.save, vault, edit.name, edit.address, id)
    return reply(_destination(saved))


@router.delete("/v1/destinations/{id}", dependencies=ADMINS)
async def delete_destination(database: TheDatabase, id: Id) -> Response:
    await database.write(destinations.delete, id)
    return reply({})


@router.get("/v1/destinations/{id}/signing-secret", dependencies=ADMINS)
async def read_signing_secret(workspace: TheWorkspace, id: Id) -> Response:
    destination = await workspace.database.read(destinations.get, id)
    response = reply({"signing_secret": editing.signing_secret_of(workspace.vault, destination)})
    response.headers["Cache-Control"] = "no-store"
    return response


@router.post("/v1/destinations/{id}/test", dependencies=EDITORS)
async def test_destination(workspace: TheWorkspace, id: Id) -> Response:
    return _tested(await sending.send_test_to_saved(workspace.database, workspace.vault, id))


@router.post("/v1/destinations/{id}/resend-failed", dependencies=EDITORS)
async def resend_failed(database: TheDatabase, id: Id) -> Response:
    return reply({"resent": await database.write(deliveries.resend_failed, id)})


@router.get("/v1/deliveries", dependencies=EDITORS)
async def list_deliveries(
    database: TheDatabase,
    destination_id: Id | None = None,
    source_id: Id | None = None,
    status: Status | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """The newest first. `source_id` is an automation's or an alert's."""
    found = await database.read(
        deliveries.search,
        destination_id=destination_id,
        source_id=source_id,
        status=status,
        limit=limit,
        offset=offset,
    )
    return reply([_delivery(each) for each in found])


@router.get("/v1/deliveries/{id}", dependencies=EDITORS)
async def read_delivery(database: TheDatabase, id: Id) -> Response:
    delivery, payload = await database.read(deliveries.with_payload, id)
    return reply(_delivery(delivery) | {"payload": payload})


@router.post("/v1/deliveries/{id}/resend", dependencies=EDITORS)
async def resend_delivery(database: TheDatabase, id: Id) -> Response:
    return reply(_delivery(await database.write(deliveries.resend, id)))


def _tested(problem: str | None) -> Response:
    return reply({"delivered": problem is None, "error": problem})


def _destination(destination: Destination) -> JsonObject:
    return {
        "id": destination.id,
        "name": destination.name,
        "kind": destination.kind,
        **destination.outline.model_dump(),
        "last_error": destination.last_error,
        "last_delivered_at": time_out(destination.last_delivered_at),
        "created_at": time_out(destination.created_at),
        "updated_at": time_out(destination.updated_at),
    }


def _delivery(delivery: Delivery) -> JsonObject:
    fields = asdict(delivery)
    del fields["pk"]
    return {k: time_out(value) if k.endswith("_at") else value for k, value in fields.items()}
