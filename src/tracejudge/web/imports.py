"""Uploading files of traces."""

from typing import Literal

from fastapi import Request, Response

from tracejudge.ingest.importing import import_file
from tracejudge.store.tracing import projects
from tracejudge.web.pages import render
from tracejudge.web.routing import EDITORS, TheDatabase, new_router

router = new_router()

_MOST_SUGGESTED = 200


@router.get("/import", dependencies=EDITORS)
async def show_form(request: Request, database: TheDatabase, project: str = "") -> Response:
    known = await database.read(projects.search, is_experiment=False, limit=_MOST_SUGGESTED)
    return render(request, "imports/form.html", name=project, names=[each.name for each in known])


@router.post("/import", dependencies=EDITORS)
async def upload(
    request: Request,
    database: TheDatabase,
    project: str,
    judge: bool = False,
    dates: Literal["dmy", "mdy", ""] = "",
) -> Response:
    receipt = await import_file(
        database, request.stream(), project.strip(), judge=judge, dates=dates or None
    )
    return render(request, "imports/receipt.html", receipt=receipt, judge=judge)
