"""The list of projects."""

from fastapi import Request, Response

from tracejudge.store import projects
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import TheDatabase, TheProject, new_router

router = new_router()


@router.get("/projects")
async def list_projects(request: Request, database: TheDatabase) -> Response:
    found = await database.read(projects.search, is_experiment=False)
    return render(request, "projects/list.html", projects=found)


@router.get("/projects/{project_id}")
async def open_project(request: Request, project: TheProject) -> Response:
    return redirect(request, f"/ui/projects/{project.id}/runs")
