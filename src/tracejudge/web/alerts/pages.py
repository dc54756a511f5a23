"""A project's alerts, and one alert with its history."""

from functools import partial
from typing import Annotated

from fastapi import Depends, Request, Response

from tracejudge.alerts import editing, notices, wording
from tracejudge.domain.alerts import Alert
from tracejudge.domain.links import Links
from tracejudge.store.alerts import alerts
from tracejudge.store.deliveries import destinations
from tracejudge.store.tracing import projects
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.routing import (
    EDITORS,
    PageNumber,
    TheDatabase,
    TheProject,
    TheWorkspace,
    new_router,
)

PAGE_SIZE = 25

router = new_router()


async def _alert(database: TheDatabase, alert_id: str) -> Alert:
    return await database.read(alerts.get, alert_id)


TheAlert = Annotated[Alert, Depends(_alert)]


@router.get("/projects/{project_id}/alerts")
async def list_alerts(request: Request, database: TheDatabase, project: TheProject) -> Response:
    found = await database.read(alerts.search, project_id=project.id)
    return render(
        request,
        "alerts/table.html" if is_from_script(request) else "alerts/list.html",
        project=project,
        alerts=sorted(found, key=lambda alert: alert.standing != "firing"),
        last_fired=await database.read(alerts.last_fired, project.pk),
        names={each.id: each.name for each in await database.read(destinations.search)},
        wording=wording,
    )


@router.get("/alerts/{alert_id}")
async def show_alert(
    request: Request, database: TheDatabase, alert: TheAlert, page: PageNumber = 1
) -> Response:
    history = await database.read(notices.history, alert, PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)
    return render(
        request,
        "alerts/standing.html" if is_from_script(request) else "alerts/alert.html",
        project=await database.read(projects.get, alert.project_id),
        alert=alert,
        destinations=await database.read(destinations.search, alert.definition.destinations),
        history=history[:PAGE_SIZE],
        runs_url=partial(notices.runs_url, Links(""), alert.project_id, alert.definition),
        page=page,
        has_more=len(history) > PAGE_SIZE,
        wording=wording,
    )


@router.post("/alerts/{alert_id}/pause", dependencies=EDITORS)
async def pause(request: Request, database: TheDatabase, alert: TheAlert) -> Response:
    await database.write(editing.set_enabled, alert.id, False)
    return redirect(request, f"/ui/alerts/{alert.id}", "Paused")


@router.post("/alerts/{alert_id}/resume", dependencies=EDITORS)
async def resume(request: Request, database: TheDatabase, alert: TheAlert) -> Response:
    await database.write(editing.set_enabled, alert.id, True)
    return redirect(request, f"/ui/alerts/{alert.id}", "Resumed")


@router.post("/alerts/{alert_id}/resolve", dependencies=EDITORS)
async def resolve(request: Request, workspace: TheWorkspace, alert: TheAlert) -> Response:
    await workspace.database.write(editing.resolve, workspace.links, alert.id)
    return redirect(request, f"/ui/alerts/{alert.id}", "Resolved")


@router.post("/alerts/{alert_id}/delete", dependencies=EDITORS)
async def delete(request: Request, workspace: TheWorkspace, alert: TheAlert) -> Response:
    await workspace.database.write(editing.delete, workspace.links, alert.id)
    return redirect(request, f"/ui/projects/{alert.project_id}/alerts", "Deleted")
