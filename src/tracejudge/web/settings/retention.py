"""Retention, for one project or for all."""

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.domain.projects import Periods
from tracejudge.store import bulk
from tracejudge.store.database import Database
from tracejudge.store.deletion import retention
from tracejudge.store.tracing import projects
from tracejudge.web.pages import redirect, render
from tracejudge.web.paging import Window
from tracejudge.web.routing import (
    ADMINS,
    Form,
    PageNumber,
    TheDatabase,
    TheForm,
    TheProject,
    new_router,
)

PATH = "/ui/settings/retention"
_PROJECTS_A_WRITE = 25

router = new_router()


@router.get("/settings/retention")
async def list_periods(request: Request, database: TheDatabase, page: PageNumber = 1) -> Response:
    window = Window(page)
    found = await database.read(projects.search, is_experiment=False)
    return render(
        request,
        "settings/retention.html",
        page=window.page(found[window.offset :]),
        total=len(found),
        expiring=sum(project.base_retention_days is not None for project in found),
        defaults=Periods(),
    )


@router.post("/settings/retention", dependencies=ADMINS)
async def turn_on_for_all(request: Request, database: TheDatabase, form: TheForm) -> Response:
    await _set_for_all(database, _periods_in(form))
    return redirect(request, PATH, "Retention is on for all projects")


@router.post("/settings/retention/off", dependencies=ADMINS)
async def turn_off_for_all(request: Request, database: TheDatabase) -> Response:
    await _set_for_all(database, None)
    return redirect(request, PATH, "Retention is off for all projects")


@router.post("/projects/{project_id}/retention", dependencies=ADMINS)
async def turn_on(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    await database.write(_set, [project.id], _periods_in(form))
    return redirect(request, f"/ui/projects/{project.id}/settings", "Retention is on")


@router.post("/projects/{project_id}/retention/off", dependencies=ADMINS)
async def turn_off(request: Request, database: TheDatabase, project: TheProject) -> Response:
    await database.write(_set, [project.id], None)
    return redirect(request, f"/ui/projects/{project.id}/settings", "Retention is off")


def _periods_in(form: Form) -> Periods:
    """A blank is a mistake here: the default might delete sooner than was meant."""
    return Periods.model_validate_strings(
        {name: form.get(name, "") for name in Periods.model_fields}
    )


async def _set_for_all(database: Database, periods: Periods | None) -> None:
    found = await database.read(projects.search, is_experiment=False)
    for ids in bulk.chunks((project.id for project in found), _PROJECTS_A_WRITE):
        await database.write(_set, ids, periods)


def _set(connection: Connection, project_ids: list[str], periods: Periods | None) -> None:
    for id in project_ids:
        if periods:
            retention.turn_on(connection, id, periods.base_days, periods.extended_days)
        else:
            retention.turn_off(connection, id)
