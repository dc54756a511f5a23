"""The list of projects, the records that ingest rejected, and a project with no traces yet."""

from fastapi import Request, Response

from tracejudge.access.keys import Role
from tracejudge.domain import clock
from tracejudge.store.browsing import project_activity
from tracejudge.store.tracing import projects, rejections, runs
from tracejudge.store.tracing.runs import RunQuery
from tracejudge.web.errors import at_field
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.paging import Window
from tracejudge.web.routing import (
    ADMINS,
    EDITORS,
    PageNumber,
    TheDatabase,
    TheForm,
    TheProject,
    TheWorkspace,
    new_router,
)

router = new_router()


@router.get("/projects")
async def list_projects(
    request: Request, database: TheDatabase, q: str = "", page: PageNumber = 1
) -> Response:
    window = Window(page)
    found = await database.read(
        project_activity.most_recent, q.strip(), window.limit, window.offset
    )
    last = await database.read(rejections.latest, 1)
    is_recent = last and last[0].received_at > clock.now() - clock.DAY
    return render(
        request,
        "projects/table.html" if is_from_script(request) else "projects/list.html",
        page=window.page(found),
        q=q,
        runs_sampled=project_activity.RUNS_SAMPLED,
        recent_rejection=last[0] if is_recent else None,
        rejected_count=await database.read(rejections.total),
    )


@router.post("/projects", dependencies=EDITORS)
async def create_project(request: Request, database: TheDatabase, form: TheForm) -> Response:
    name, description = form.get("name", "").strip(), form.get("description", "").strip()
    with at_field("name"):
        project = await database.write(projects.create, name, description=description or None)
    return redirect(request, f"/ui/projects/{project.id}/runs")


@router.get("/projects/{project_id}")
async def open_project(request: Request, project: TheProject) -> Response:
    return redirect(request, f"/ui/projects/{project.id}/runs")


@router.get("/projects/{project_id}/first-trace")
async def check_for_first_trace(
    request: Request, database: TheDatabase, project: TheProject
) -> Response:
    query = RunQuery(project_ids=[project.id])
    if await database.read(runs.search, query, 1, with_payload=False):
        return redirect(request, f"/ui/projects/{project.id}/runs", "The first trace has come")
    return Response(status_code=204)


@router.post("/projects/{project_id}/ingest-key", dependencies=ADMINS)
async def create_ingest_key(
    request: Request, workspace: TheWorkspace, project: TheProject
) -> Response:
    key = await workspace.keys.create(project.name, Role.INGEST)
    return render(request, "projects/setup_lines.html", project=project, new_key=key)


@router.get("/rejections")
async def list_rejections(request: Request, database: TheDatabase) -> Response:
    return render(
        request,
        "projects/rejections.html",
        rejections=await database.read(rejections.latest, rejections.KEPT),
        total=await database.read(rejections.total),
    )
