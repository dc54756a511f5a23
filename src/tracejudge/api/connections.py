"""Connections to projects on LangSmith. No reply holds the key."""

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from tracejudge.access.keys import Role
from tracejudge.api.replies import Empty
from tracejudge.api.replies import sources as replies
from tracejudge.api.routing import ADMINS, EDITORS, Id, TheDatabase, TheWorkspace, new_router
from tracejudge.connectors import editing
from tracejudge.connectors.copying import Copy
from tracejudge.connectors.editing import Change, NewConnection
from tracejudge.domain import clock
from tracejudge.domain.connections import Link
from tracejudge.store.connections import connections, written_answers

router = new_router("connections")


class CopyRules(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    """A judge for the copies, in place of each rule's own."""
    dry_run: bool = False


@router.get("/v1/connections", dependencies=EDITORS)
async def list_connections(database: TheDatabase) -> list[replies.Connection]:
    found = await database.read(connections.search)
    return [await database.read(_shown, link) for link in found]


@router.post("/v1/connections", dependencies=ADMINS)
async def create_connection(workspace: TheWorkspace, body: NewConnection) -> replies.Connection:
    """Starts to follow a project on LangSmith."""
    return await workspace.database.read(_shown, await editing.attach(workspace, body))


@router.get("/v1/connections/{id}", dependencies=EDITORS)
async def read_connection(database: TheDatabase, id: Id) -> replies.Connection:
    return await database.read(_shown, await database.read(connections.get, id))


@router.patch("/v1/connections/{id}", dependencies=EDITORS)
async def update_connection(
    request: Request, workspace: TheWorkspace, id: Id, body: Change
) -> replies.Connection:
    """A member may only pause and resume. Any change, even none, retries what has failed."""
    if request.auth.role != Role.ADMIN and body.model_fields_set - {"paused"}:
        raise HTTPException(403, "Only an admin can change more than `paused`.")
    link = await workspace.database.read(connections.get, id)
    return await workspace.database.read(_shown, await editing.update(workspace, link, body))


@router.delete("/v1/connections/{id}", dependencies=ADMINS)
async def delete_connection(database: TheDatabase, id: Id) -> Empty:
    """The project keeps its traces, and LangSmith keeps the feedback."""
    await database.write(connections.delete, id)
    return Empty()


@router.post("/v1/connections/{id}/copy-rules", dependencies=EDITORS)
async def copy_rules(workspace: TheWorkspace, id: Id, body: CopyRules) -> list[Copy]:
    """Copies the far project's decision-model rules, paused, and says why any was left out."""
    link = await workspace.database.read(connections.get, id)
    return await editing.copy_rules(workspace, link, body.model, dry_run=body.dry_run)


def _shown(connection: Connection, link: Link) -> replies.Connection:
    backlog = written_answers.backlog(connection, link)
    return replies.Connection.of(
        link,
        link.options,
        backlog,
        read_until=link.run_sweep.front,
        lag_seconds=link.lag / clock.SECOND,
        **{f"answers_{status}": count for status, count in backlog.counts.items()},
    )
