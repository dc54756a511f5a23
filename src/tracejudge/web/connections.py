"""Connections to LangSmith: their status, and the form that only admins see."""

from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.connectors import editing
from tracejudge.connectors.editing import Change, NewConnection
from tracejudge.domain.connections import HOSTED_URL, Link
from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.store.connections import connections, written_answers
from tracejudge.web.errors import FieldErrors, at_field
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import (
    ADMINS,
    EDITORS,
    Form,
    TheDatabase,
    TheForm,
    TheWorkspace,
    new_router,
)

PATH = "/ui/settings/connections"
HISTORIES = {
    "0": "From now on",
    "1": "The last day",
    "7": "The last week",
    "30": "The last 30 days",
}

router = new_router()


@router.get("/settings/connections", dependencies=EDITORS)
async def list_connections(request: Request, database: TheDatabase) -> Response:
    def read(connection: Connection) -> list[tuple[Link, written_answers.Backlog]]:
        links = connections.search(connection)
        return [(link, written_answers.backlog(connection, link)) for link in links]

    return render(request, "connections/list.html", links=await database.read(read))


@router.get("/settings/connections/{id}/status", dependencies=EDITORS)
async def show_status(request: Request, database: TheDatabase, id: str) -> Response:
    link = await database.read(connections.get, id)
    backlog = await database.read(written_answers.backlog, link)
    return render(request, "connections/status.html", link=link, backlog=backlog)


@router.get("/settings/connection", dependencies=ADMINS)
async def show_form(request: Request, database: TheDatabase, id: str = "") -> Response:
    saved = await database.read(connections.get, id) if id else None
    return render(
        request, "connections/form.html", saved=saved, hosted=HOSTED_URL, histories=HISTORIES
    )


@router.post("/settings/connection", dependencies=ADMINS)
async def save_connection(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    if not (id := form.get("id")):
        link = await editing.attach(workspace, NewConnection(**_fields(form), **_place(form)))
        return redirect(request, f"{PATH}/{link.id}/rules", "Attached")
    link, change = await workspace.database.read(connections.get, id), Change(**_fields(form))
    with at_field("api_key"):
        editing.check_key_given(change, link)
    try:
        await editing.update(workspace, link, change)
    except Conflict as error:
        raise FieldErrors({"prefix": str(error)}) from None
    return redirect(request, PATH, "Connection saved")


@router.post("/settings/connections/{id}/pause", dependencies=EDITORS)
async def pause_or_resume(
    request: Request, workspace: TheWorkspace, id: str, form: TheForm
) -> Response:
    """Resuming also tries again whatever has failed."""
    link = await workspace.database.read(connections.get, id)
    await editing.update(workspace, link, Change(paused="paused" in form))
    return redirect(request, PATH)


@router.post("/settings/connections/{id}/delete", dependencies=ADMINS)
async def delete_connection(request: Request, database: TheDatabase, id: str) -> Response:
    await database.write(connections.delete, id)
    return redirect(request, PATH, "Detached")


@router.get("/settings/connections/{id}/rules", dependencies=EDITORS)
async def offer_rules(request: Request, workspace: TheWorkspace, id: str) -> Response:
    link = await workspace.database.read(connections.get, id)
    try:
        copies, problem = await editing.copy_rules(workspace, link, dry_run=True), None
    except Invalid as error:
        copies, problem = [], str(error)
    return render(request, "connections/rules.html", link=link, copies=copies, problem=problem)


@router.post("/settings/connections/{id}/rules", dependencies=EDITORS)
async def copy_rules(request: Request, workspace: TheWorkspace, id: str, form: TheForm) -> Response:
    link = await workspace.database.read(connections.get, id)
    copies = await editing.copy_rules(workspace, link, form.get("model") or None)
    if not any(copy.outcome == "copied" for copy in copies):
        notes = [note for copy in copies for note in copy.notes]
        raise Invalid(" ".join(["No rule was copied.", *notes[:3]]))
    return redirect(request, f"{PATH}/{id}/rules", "Rules copied, and paused")


def _fields(form: Form) -> dict[str, Any]:
    fields: dict[str, Any] = {name: name in form for name in ("write_back", "extend_retention")}
    fields |= {name: form.get(name, "").strip() for name in ("url", "api_key", "prefix")}
    return fields | {"workspace_id": form.get("workspace_id", "").strip() or None}


def _place(form: Form) -> dict[str, Any]:
    days = form.get("history")
    since = datetime.now(UTC) - timedelta(days=int(days)) if days in HISTORIES else None
    return {name: form.get(name, "").strip() for name in ("far_project", "project")} | {
        "since": since
    }
