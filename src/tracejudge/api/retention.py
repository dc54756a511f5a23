"""Retention and deletion, which are for admins."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tracejudge.api.replies import traces as replies
from tracejudge.api.routing import (
    ADMINS,
    MAX_PAGE,
    READERS,
    Id,
    TheDatabase,
    TheWorkspace,
    new_router,
)
from tracejudge.domain.errors import Invalid
from tracejudge.domain.projects import Periods, Project
from tracejudge.domain.runs import thread_of
from tracejudge.rules import deletion
from tracejudge.store.deletion import retention
from tracejudge.store.tracing import projects

router = new_router("retention")

ThreadId = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class Deletion(BaseModel):
    """Give one of `trace_ids`, `thread_ids` and `metadata`."""

    # A misspelt `session_id` would otherwise delete from every project.
    model_config = ConfigDict(extra="forbid")

    session_id: Id | None = None
    """The project. Without one, all projects."""
    trace_ids: Annotated[list[Id], Field(max_length=MAX_PAGE)] | None = None
    thread_ids: Annotated[list[ThreadId], Field(max_length=MAX_PAGE)] | None = None
    metadata: Annotated[dict[str, str | bool | int | float], Field(max_length=100)] | None = None
    """Traces in which some run has any of these pairs."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(map(bool, (self.trace_ids, self.thread_ids, self.metadata))) != 1:
            raise Invalid("Give exactly one of `trace_ids`, `thread_ids` and `metadata`.")
        if self.thread_ids and not self.session_id:
            raise Invalid("A thread belongs to a project. Give the project's id as `session_id`.")
        return self


@router.get("/v1/sessions/{project_id}/retention", dependencies=READERS)
async def read_retention(database: TheDatabase, project_id: Id) -> replies.Retention:
    return _periods(await database.read(projects.get, project_id))


@router.put("/v1/sessions/{project_id}/retention", dependencies=ADMINS)
async def turn_retention_on(
    database: TheDatabase, project_id: Id, body: Periods
) -> replies.Retention:
    """This covers the traces that are there already: those past their period go at once."""
    days = body.base_days, body.extended_days
    return _periods(await database.write(retention.turn_on, project_id, *days))


@router.delete("/v1/sessions/{project_id}/retention", dependencies=ADMINS)
async def turn_retention_off(database: TheDatabase, project_id: Id) -> replies.Retention:
    return _periods(await database.write(retention.turn_off, project_id))


@router.post("/v1/runs/delete", dependencies=ADMINS)
async def delete_traces(database: TheDatabase, body: Deletion) -> replies.Deleted:
    """Replies once they are gone, and names the examples that were copied from them."""
    project_id = body.session_id
    if body.metadata:
        return _report(await deletion.delete_by_metadata(database, project_id, body.metadata))
    if body.thread_ids and project_id:
        stored_ids = [thread_of({"thread_id": id}) or id for id in body.thread_ids]
        return _report(await deletion.delete_threads(database, project_id, stored_ids))
    return _report(await deletion.delete_traces(database, project_id, body.trace_ids or ()))


@router.delete("/v1/sessions/{project_id}", dependencies=ADMINS)
@router.delete("/v2/sessions/{project_id}", dependencies=ADMINS)
async def delete_project(workspace: TheWorkspace, project_id: Id) -> replies.Deleted:
    """Its traces, feedback, rules and alerts go with it."""
    return _report(await deletion.delete_project(workspace.database, workspace.links, project_id))


def _periods(project: Project) -> replies.Retention:
    base, extended = project.base_retention_days, project.extended_retention_days
    return replies.Retention(enabled=base is not None, base_days=base, extended_days=extended)


def _report(report: deletion.Report) -> replies.Deleted:
    return replies.Deleted.of(report, copied_examples=list(report.copies.values()))
