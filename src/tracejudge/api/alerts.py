"""Alerts, on LangSmith's routes. Listing, history, preview and resolving are our own."""

import asyncio

from fastapi import Depends, HTTPException, Request, Response
from sqlalchemy import Connection

from tracejudge.access.keys import Role
from tracejudge.access.vault import Vault
from tracejudge.alerts import editing, notices, preview
from tracejudge.api.alert_bodies import Action, AlertBody, shown
from tracejudge.api.replies import Empty
from tracejudge.api.replies import alerts as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    new_router,
)
from tracejudge.deliveries import editing as addresses
from tracejudge.domain.alerts import Alert, Definition
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.alerts import alerts
from tracejudge.store.database import Database
from tracejudge.store.deliveries import destinations
from tracejudge.store.tracing import projects

router = new_router("alerts")

_PROJECT = "/v1/platform/alerts/{project_id}"
_ALERT = _PROJECT + "/{alert_id}"
_FAILED_TEST = {400: replies.ActionResults}


async def _is_in_project(database: TheDatabase, project_id: Id, alert_id: Id) -> None:
    await database.read(alerts.get, alert_id, project_id)


_ITS_EDITORS = [*EDITORS, Depends(_is_in_project)]


@router.post(_PROJECT, dependencies=EDITORS, status_code=201, response_model=replies.Alert)
@Described(body=replies.NewAlert)
async def create_alert(
    request: Request, workspace: TheWorkspace, project_id: Id, body: AlertBody
) -> Response:
    definition = body.definition()
    _check_role(request, body.actions or [], {})

    def create(connection: Connection) -> Alert:
        sending = _with_actions(connection, workspace.vault, definition, body.actions)
        return editing.create(connection, project_id, sending)

    return await _reply(workspace.database, await workspace.database.write(create), 201)


@router.get(_PROJECT, dependencies=READERS, response_model=list[replies.Alert])
async def list_alerts(database: TheDatabase, project_id: Id) -> Response:
    await database.read(projects.get, project_id)
    found = await database.read(alerts.search, project_id=project_id)
    return reply(await _all_shown(database, found))


@router.post(_PROJECT + "/preview", dependencies=READERS)
@Described(body=replies.NewAlert)
async def preview_alert(
    database: TheDatabase, project_id: Id, body: AlertBody
) -> replies.AlertPreview:
    """When this `rule` would have fired over the past week."""
    week = await database.read(preview.preview, project_id, body.condition())
    return replies.AlertPreview.of(
        week, start=week.since, end=week.until, feedback_kind=week.kind, firings=week.periods
    )


@router.post(_PROJECT + "/test", dependencies=EDITORS, response_model=replies.ActionResults)
@Described(errors=_FAILED_TEST)
async def test_actions(
    request: Request, workspace: TheWorkspace, project_id: Id, body: AlertBody
) -> Response:
    """Sends a made-up firing to each action, and stores nothing."""
    if not body.actions:
        raise Invalid("Give the `actions` to send a test to.")
    _check_role(request, body.actions, {})
    sample = AlertBody(rule={"name": "Errors", "attribute": "error_count", "threshold": 1})
    return await _test(
        workspace, project_id, (body if body.rule else sample).definition(), body.actions
    )


@router.post(_ALERT + "/test", dependencies=EDITORS, response_model=replies.ActionResults)
@Described(errors=_FAILED_TEST)
async def test_alert(workspace: TheWorkspace, project_id: Id, alert_id: Id) -> Response:
    definition = (await workspace.database.read(alerts.get, alert_id, project_id)).definition
    actions = [Action(destination_id=id) for id in definition.destinations]
    return await _test(workspace, project_id, definition, actions)


@router.get(_ALERT, dependencies=READERS, response_model=replies.Alert)
async def read_alert(database: TheDatabase, project_id: Id, alert_id: Id) -> Response:
    return await _reply(database, await database.read(alerts.get, alert_id, project_id))


@router.patch(_ALERT, dependencies=_ITS_EDITORS, response_model=replies.Alert)
async def update_alert(
    request: Request, workspace: TheWorkspace, alert_id: Id, body: AlertBody
) -> Response:
    """`{"rule": {"enabled": false}}` pauses it."""

    def update(connection: Connection) -> Alert:
        destinations.take_turns(connection)
        before = alerts.lock(connection, alert_id).definition
        _check_role(request, body.actions or [], before.webhook_bodies)
        after = _with_actions(connection, workspace.vault, body.definition(before), body.actions)
        return editing.update(connection, alert_id, after)

    return await _reply(workspace.database, await workspace.database.write(update))


@router.delete(_ALERT, dependencies=_ITS_EDITORS)
async def delete_alert(workspace: TheWorkspace, alert_id: Id) -> Empty:
    await workspace.database.write(editing.delete, workspace.links, alert_id)
    return Empty()


@router.post(_ALERT + "/resolve", dependencies=_ITS_EDITORS, response_model=replies.Alert)
async def resolve_alert(workspace: TheWorkspace, alert_id: Id) -> Response:
    resolved = await workspace.database.write(editing.resolve, workspace.links, alert_id)
    return await _reply(workspace.database, resolved)


@router.get(_ALERT + "/firings", dependencies=READERS)
async def list_firings(
    database: TheDatabase, project_id: Id, alert_id: Id, limit: Limit = 100, offset: Offset = 0
) -> list[replies.Firing]:
    """Newest first."""
    alert = await database.read(alerts.get, alert_id, project_id)
    history = await database.read(notices.history, alert, limit, offset)
    return [replies.Firing.of(firing, deliveries=sent) for firing, sent in history]


def _check_role(request: Request, actions: list[Action], bodies: dict[str, JsonObject]) -> None:
    for action in actions:
        id = action.destination_id
        is_known = id and action.body(bodies) in ({}, bodies.get(id))
        if not is_known and request.auth.role != Role.ADMIN:
            advice = "Name a saved destination by its `destination_id`."
            raise HTTPException(403, f"Only an admin can give an address or a body. {advice}")


def _with_actions(
    connection: Connection, vault: Vault, definition: Definition, actions: list[Action] | None
) -> Definition:
    if actions is None:
        return definition
    bodies = {
        action.saved(connection, vault): action.body(definition.webhook_bodies)
        for action in actions
    }
    return definition.model_copy(update={"destinations": tuple(bodies), "webhook_bodies": bodies})


async def _test(
    workspace: TheWorkspace, project_id: str, definition: Definition, actions: list[Action]
) -> Response:
    project = await workspace.database.read(projects.get, project_id)

    async def send(action: Action) -> JsonObject:
        if id := action.destination_id:
            saved = await workspace.database.read(destinations.get, id)
            address = addresses.address_of(workspace.vault, saved)
        else:
            address = addresses.completed(action.address())
        body = action.body(definition.webhook_bodies)
        error = await notices.send_test(workspace.links, project, definition, address, body)
        return {"target": address.kind, "destination_id": id, "error": error}

    results = await asyncio.gather(*map(send, actions))
    if failed := [f"{each['target']}: {each['error']}" for each in results if each["error"]]:
        return reply({"detail": " ".join(failed), "results": results}, 400)
    return reply({"results": results})


async def _all_shown(database: Database, found: list[Alert]) -> list[JsonObject]:
    known = {each.id: each for each in await database.read(destinations.search)}
    return [shown(alert, known) for alert in found]


async def _reply(database: Database, alert: Alert, status: int = 200) -> Response:
    return reply((await _all_shown(database, [alert]))[0], status)
