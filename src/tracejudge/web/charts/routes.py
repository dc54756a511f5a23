"""The page, its numbers, and declaring the metadata keys to split by."""

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.domain.jsontext import dumps
from tracejudge.domain.projects import Project
from tracejudge.store.charts import splits
from tracejudge.web.charts import choices
from tracejudge.web.errors import at_field
from tracejudge.web.pages import redirect, render, url_with
from tracejudge.web.routing import EDITORS, TheDatabase, TheForm, TheProject, new_router

router = new_router()


@router.get("/projects/{project_id}/charts")
async def page(request: Request, database: TheDatabase, project: TheProject) -> Response:
    return render(
        request,
        "charts/page.html",
        project=project,
        declared=await database.read(splits.of_project, project.pk),
        chosen=await database.read(choices.of, request, project.pk),
        thresholds=choices.THRESHOLDS,
    )


@router.get("/projects/{project_id}/charts/numbers")
async def numbers(request: Request, database: TheDatabase, project: TheProject) -> Response:
    return Response(await database.read(_numbers, request, project), media_type="application/json")


def _numbers(connection: Connection, request: Request, project: Project) -> str:
    from tracejudge.web.charts import board  # and with it NumPy

    chosen = choices.of(connection, request, project.pk)
    return dumps(board.of_project(connection, project, chosen))


@router.get("/projects/{project_id}/charts/splits")
async def suggestions(database: TheDatabase, project: TheProject) -> dict[str, int]:
    """The keys that would make a useful split, each with its number of values."""
    found = await database.read(splits.recent_keys, project.pk)
    return {key: values for key, values in found.items() if 1 < values <= splits.MAX_VALUES}


@router.post("/projects/{project_id}/charts/splits", dependencies=EDITORS)
async def declare_split(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    key = form.get("key", "").strip().removeprefix(choices.BY_METADATA)
    with at_field("key"):
        await database.read(splits.check, project.pk, key)
        await database.write(splits.declare, project.pk, key)
    return redirect(request, _charts(request, project, choices.BY_METADATA + key))


@router.post("/projects/{project_id}/charts/splits/remove", dependencies=EDITORS)
async def remove_split(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    await database.write(splits.remove, project.pk, form.get("removed", ""))
    return redirect(request, _charts(request, project, None), "Split removed")


def _charts(request: Request, project: Project, split: str | None) -> str:
    return url_with(request, f"/ui/projects/{project.id}/charts", split=split)
