"""A trace's page: its tree, and the run that is selected in it."""

import mimetypes
from typing import Annotated, Any, NamedTuple

import msgspec
from fastapi import Depends, Request, Response
from markupsafe import Markup
from sqlalchemy import Connection

from tracejudge.domain.jsontext import dumps
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import Run
from tracejudge.rules import retries
from tracejudge.store.browsing import traces
from tracejudge.store.browsing.listed import Item
from tracejudge.store.tracing import feedback, projects, runs
from tracejudge.web.browsing import documents, downloads, trees, verdicts
from tracejudge.web.browsing.viewing import show
from tracejudge.web.routing import EDITORS, TheDatabase, TheForm, new_router

router = new_router()


class Located(NamedTuple):
    project: Project
    run: Run


def _locate(connection: Connection, run_id: str) -> Located:
    run = runs.get(connection, run_id.lower())
    return Located(projects.by_pk(connection, {run.project_pk})[run.project_pk], run)


async def _located(database: TheDatabase, run_id: str) -> Located:
    return await database.read(_locate, run_id)


TheRun = Annotated[Located, Depends(_located)]


@router.get("/runs/{run_id}")
async def show_trace(request: Request, database: TheDatabase, found: TheRun) -> Response:
    tree = await database.read(_tree, found.run)
    return await show(request, "trace", **tree, **await database.read(_details, *found))


@router.get("/runs/{run_id}/details")
async def show_details(request: Request, database: TheDatabase, found: TheRun) -> Response:
    return await show(request, "run", **await database.read(_details, *found))


@router.get("/runs/{run_id}/answers")
async def show_answers(request: Request, database: TheDatabase, found: TheRun) -> Response:
    said = await database.read(verdicts.of_run, *found)
    return await show(request, "verdicts", verdicts=said, project=found.project, run=found.run)


@router.get("/runs/{run_id}/raw")
async def show_raw(request: Request, database: TheDatabase, found: TheRun) -> Response:
    return await show(request, "raw", document=await database.read(_document, found.run))


@router.get("/runs/{run_id}/download")
async def download_run(database: TheDatabase, found: TheRun) -> Response:
    document = await database.read(_document, found.run)
    headers = downloads.saved_as(f"run-{found.run.id}.json")
    return Response(document, headers=headers, media_type="application/json")


@router.get("/runs/{run_id}/attachment")
async def download_attachment(database: TheDatabase, run_id: str, name: str) -> Response:
    """Whatever type the sender claimed, the browser saves it and never runs it."""
    file = await database.read(runs.attachment, run_id.lower(), name)
    suffix = "" if "." in name else mimetypes.guess_extension(file.content_type) or ""
    headers = downloads.saved_as(name + suffix)
    return Response(file.content, headers=headers, media_type="application/octet-stream")


@router.post("/retry", dependencies=EDITORS)
async def retry(database: TheDatabase, form: TheForm, subject: str) -> Response:
    """`subject` is in the address, since a form would change the line breaks of a thread's id."""
    await database.write(retries.retry_one, form.get("rule_id", ""), subject)
    return Response(status_code=204)


def _tree(connection: Connection, selected: Run) -> dict[str, Any]:
    members = traces.outline(connection, selected.trace_id) or [selected]
    nodes = trees.for_script(members, traces.runs_with_feedback(connection, selected.trace_id))
    # JSON has "<" only inside strings, and without it nothing can end the script element.
    as_json = Markup(dumps(nodes).replace("<", "\\u003c"))
    return {"nodes": as_json, "run_count": len(nodes), "trace_name": nodes[0]["name"]}


def _details(connection: Connection, project: Project, run: Run) -> dict[str, Any]:
    return {
        "project": project,
        "run": run,
        "is_borrowed": traces.fill_hollow(connection, [run]),
        "attachments": runs.attachment_types(connection, [run.id])[run.id],
        "verdicts": verdicts.of_run(connection, project, run),
    }


def _document(connection: Connection, run: Run) -> str:
    item = Item([run], feedback.search(connection, run_ids=[run.id]))
    return msgspec.json.format(dumps(documents.of_run(item)))
