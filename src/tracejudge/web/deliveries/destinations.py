"""Destinations: the list, and the form that only admins see."""

import re
from typing import Any

from fastapi import Request, Response

from tracejudge.deliveries import editing, mail, sending
from tracejudge.domain.deliveries import NotDelivered
from tracejudge.domain.destinations import FIELDS, KIND_NAMES, Address, Kind
from tracejudge.outbound.guard import check_url
from tracejudge.outbound.headers import headers_in, overlaid
from tracejudge.rules.workspace import Workspace
from tracejudge.store.deliveries import deliveries, destinations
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

PATH = "/ui/settings/destinations"

router = new_router()


@router.get("/settings/destinations", dependencies=EDITORS)
async def list_destinations(request: Request, database: TheDatabase) -> Response:
    return render(
        request,
        "deliveries/destinations.html",
        destinations=await database.read(destinations.search),
        counts=await database.read(deliveries.undelivered_counts),
        kinds=KIND_NAMES,
    )


@router.get("/settings/destination", dependencies=ADMINS)
async def show_form(
    request: Request, database: TheDatabase, id: str = "", kind: Kind = "webhook"
) -> Response:
    saved = await database.read(destinations.get, id) if id else None
    return render(
        request,
        "deliveries/destination.html",
        saved=saved,
        kind=saved.kind if saved else kind,
        kinds=KIND_NAMES,
        mail_problem=_mail_problem(),
    )


@router.post("/settings/destination", dependencies=ADMINS)
async def save_destination(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    address, id = await _address_in(form, workspace), form.get("id") or None
    with at_field("name"):
        name = form.get("name", "")
        await workspace.database.write(editing.save, workspace.vault, name, address, id)
    return redirect(request, PATH, "Destination saved")


@router.post("/settings/destination/test", dependencies=ADMINS)
async def test_draft(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    problem = await sending.send_test(await _address_in(form, workspace))
    return render(request, "deliveries/test.html", problem=problem)


@router.post("/settings/destinations/{id}/test", dependencies=EDITORS)
async def test_saved(request: Request, workspace: TheWorkspace, id: str) -> Response:
    problem = await sending.send_test_to_saved(workspace.database, workspace.vault, id)
    return render(request, "deliveries/test.html", problem=problem)


@router.post("/settings/destinations/{id}/signing-secret", dependencies=ADMINS)
async def show_signing_secret(request: Request, workspace: TheWorkspace, id: str) -> Response:
    destination = await workspace.database.read(destinations.get, id)
    secret = editing.signing_secret_of(workspace.vault, destination)
    return render(request, "deliveries/signing_secret.html", secret=secret)


@router.post("/settings/destinations/{id}/delete", dependencies=ADMINS)
async def delete_destination(request: Request, database: TheDatabase, id: str) -> Response:
    await database.write(destinations.delete, id)
    return redirect(request, PATH, "Destination deleted")


def _mail_problem() -> str | None:
    try:
        mail.settings()
    except NotDelivered as error:
        return str(error)
    return None


async def _address_in(form: Form, workspace: Workspace) -> Address:
    """Complete and checked. A secret that is left blank keeps its saved value."""
    stored = None
    if id := form.get("id"):
        saved = await workspace.database.read(destinations.get, id)
        stored = editing.stored_address(workspace.vault, saved)
    kind = Address.model_validate({"kind": form.get("kind")}).kind
    typed = {name: form.get(name, "").strip() for name in FIELDS[kind]}
    fields: dict[str, Any] = {name: text for name, text in typed.items() if text}
    if "url" in fields:
        with at_field("url"):
            check_url(fields["url"])
    if kind == "email":
        fields["recipients"] = re.findall(r"[^\s,;]+", typed["recipients"])
    if kind == "webhook":
        fields["headers"] = _headers_in(form, stored)
    given = Address(kind=kind, **fields)
    with at_field("headers" if kind == "webhook" and (stored or given.url) else FIELDS[kind][0]):
        return editing.completed(given, stored)


def _headers_in(form: Form, stored: Address | None) -> dict[str, str]:
    with at_field("headers"):
        headers = headers_in(form.get("headers", ""))
    if not stored or "keep_headers" not in form:
        return headers
    if form.get("url", "").strip() not in ("", stored.url):
        message = "The URL has changed. Untick this, and give the headers again."
        raise FieldErrors({"keep_headers": message})
    return overlaid(stored.headers, headers)
