"""Destinations and deliveries. No reply holds a secret, but for the signing secret's own."""

from fastapi import Response

from tracejudge.api.replies import Empty
from tracejudge.api.replies import deliveries as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    ADMINS,
    EDITORS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    new_router,
)
from tracejudge.deliveries import editing, sending
from tracejudge.domain.deliveries import Status
from tracejudge.domain.destinations import Address, Destination
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.deliveries import deliveries, destinations

router = new_router("deliveries")


class NewDestination(Address):
    name: str

    @property
    def address(self) -> Address:
        return Address(**self.model_dump(exclude={"name"}, exclude_unset=True))


@router.get("/v1/destinations", dependencies=EDITORS)
async def list_destinations(database: TheDatabase) -> list[replies.Destination]:
    counts = await database.read(deliveries.undelivered_counts)
    found = await database.read(destinations.search)
    return [_destination(each, undelivered=counts.get(each.id)) for each in found]


@router.post("/v1/destinations", dependencies=ADMINS)
async def create_destination(workspace: TheWorkspace, body: NewDestination) -> replies.Destination:
    saved = await workspace.database.write(editing.save, workspace.vault, body.name, body.address)
    return _destination(saved)


@router.post("/v1/destinations/test", dependencies=ADMINS)
async def test_address(body: Address) -> replies.Tested:
    """Sends a test to an address that is not saved."""
    return _tested(await sending.send_test(editing.completed(body)))


@router.get("/v1/destinations/{id}", dependencies=EDITORS)
async def read_destination(database: TheDatabase, id: Id) -> replies.Destination:
    return _destination(await database.read(destinations.get, id))


@router.patch("/v1/destinations/{id}", dependencies=ADMINS)
@Described(body=replies.DestinationChange)
async def update_destination(
    workspace: TheWorkspace, id: Id, body: JsonObject
) -> replies.Destination:
    """Takes what POST takes, and keeps the rest. A new `url` needs its secrets given again."""
    stored = await workspace.database.read(destinations.get, id)
    edit = NewDestination.model_validate({"name": stored.name, "kind": stored.kind} | body)
    vault = workspace.vault
    saved = await workspace.database.write(editing.save, vault, edit.name, edit.address, id)
    return _destination(saved)


@router.delete("/v1/destinations/{id}", dependencies=ADMINS)
async def delete_destination(database: TheDatabase, id: Id) -> Empty:
    await database.write(destinations.delete, id)
    return Empty()


@router.get(
    "/v1/destinations/{id}/signing-secret",
    dependencies=ADMINS,
    response_model=replies.SigningSecret,
)
async def read_signing_secret(workspace: TheWorkspace, id: Id) -> Response:
    destination = await workspace.database.read(destinations.get, id)
    response = reply({"signing_secret": editing.signing_secret_of(workspace.vault, destination)})
    response.headers["Cache-Control"] = "no-store"
    return response


@router.post("/v1/destinations/{id}/test", dependencies=EDITORS)
async def test_destination(workspace: TheWorkspace, id: Id) -> replies.Tested:
    return _tested(await sending.send_test_to_saved(workspace.database, workspace.vault, id))


@router.post("/v1/destinations/{id}/resend-failed", dependencies=EDITORS)
async def resend_failed_deliveries(database: TheDatabase, id: Id) -> replies.Resent:
    return replies.Resent(resent=await database.write(deliveries.resend_failed, id))


@router.get("/v1/deliveries", dependencies=EDITORS)
async def list_deliveries(
    database: TheDatabase,
    destination_id: Id | None = None,
    source_id: Id | None = None,
    status: Status | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[replies.Delivery]:
    """The newest first. `source_id` is an automation's or an alert's."""
    found = await database.read(
        deliveries.search,
        destination_id=destination_id,
        source_id=source_id,
        status=status,
        limit=limit,
        offset=offset,
    )
    return [replies.Delivery.of(each) for each in found]


@router.get("/v1/deliveries/{id}", dependencies=EDITORS)
async def read_delivery(database: TheDatabase, id: Id) -> replies.Delivery:
    delivery, payload = await database.read(deliveries.with_payload, id)
    return replies.Delivery.of(delivery, payload=payload)


@router.post("/v1/deliveries/{id}/resend", dependencies=EDITORS)
async def resend_delivery(database: TheDatabase, id: Id) -> replies.Delivery:
    return replies.Delivery.of(await database.write(deliveries.resend, id))


def _tested(problem: str | None) -> replies.Tested:
    return replies.Tested(delivered=problem is None, error=problem)


def _destination(destination: Destination, **more: object) -> replies.Destination:
    return replies.Destination.of(destination, destination.outline, **more)
