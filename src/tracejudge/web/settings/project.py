"""One project's settings, and deleting it."""

from fastapi import Request, Response
from pydantic import BaseModel, Field

from tracejudge.domain import clock
from tracejudge.domain.projects import DEFAULT_IDLE_SECONDS, Periods, Project
from tracejudge.domain.rules import WEEK
from tracejudge.rules import deletion
from tracejudge.store.tracing import projects
from tracejudge.web.controls import as_input
from tracejudge.web.errors import FieldErrors, at_field
from tracejudge.web.formats import counted
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import (
    ADMINS,
    EDITORS,
    TheDatabase,
    TheForm,
    TheProject,
    TheWorkspace,
    filled_in,
    new_router,
)

router = new_router()


class General(BaseModel):
    name: str = ""
    description: str | None = None
    idle_seconds: float | None = Field(default=None, ge=1, le=WEEK // clock.SECOND)


@router.get("/projects/{project_id}/settings", dependencies=EDITORS)
async def show_settings(request: Request, project: TheProject) -> Response:
    return render(
        request,
        "settings/project.html",
        project=project,
        shown=_shown(project),
        default_idle_seconds=DEFAULT_IDLE_SECONDS,
        defaults=Periods(),
    )


@router.post("/projects/{project_id}/settings", dependencies=EDITORS)
async def save_settings(
    request: Request, database: TheDatabase, project: TheProject, form: TheForm
) -> Response:
    # A rename that nobody meant would send the application's next traces to a new project.
    given, shown = filled_in(General, form), _shown(project)
    changes = {name: value for name, value in given if form.get(name, "") != shown[name]}
    with at_field("name"):
        await database.write(projects.update, project.id, **changes)
    return redirect(request, f"/ui/projects/{project.id}/settings", "Settings saved")


@router.post("/projects/{project_id}/delete", dependencies=ADMINS)
async def delete_project(
    request: Request, workspace: TheWorkspace, project: TheProject, form: TheForm
) -> Response:
    # A text field cannot hold a line break, and a page does not show extra spaces.
    if "".join(form.get("confirmation", "").split()) != "".join(project.name.split()):
        raise FieldErrors({"confirmation": "That is not this project's name."})
    report = await deletion.delete_project(workspace.database, workspace.links, project.id)
    notice = f"Deleted the project, with {counted(report.traces, 'trace')}."
    if report.copies:
        notice += f" Datasets still hold {counted(len(report.copies), 'example')} copied from it."
    dataset = project.dataset_id
    return redirect(
        request, f"/ui/datasets/{dataset}/experiments" if dataset else "/ui/projects", notice
    )


def _shown(project: Project) -> dict[str, str]:
    return {name: as_input(getattr(project, name)) for name in General.model_fields}
