"""Projects, which LangSmith's routes call sessions."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter
from sqlalchemy import Connection

from tracejudge.api.routing import (
    EDITORS,
    READERS,
    SENDERS,
    TENANT_ID,
    Id,
    Ids,
    Limit,
    Offset,
    TheDatabase,
    new_router,
    refusing,
    reply,
    time_in,
    time_out,
)
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import WEEK
from tracejudge.store import datasets, feedback_stats, projects, run_stats
from tracejudge.store.runs import RunQuery

router = new_router("projects")


def _refuse_retention(value: Any) -> None:
    if value is not None:
        raise Invalid("Retention is set with PUT /api/v1/sessions/{id}/retention.")


Retention = Annotated[None, BeforeValidator(_refuse_retention)]
_UNSUPPORTED = refusing(
    "dataset_version", "filter", "sort_by", "stats_filter", "stats_start_time", "tag_value_id"
)


class ProjectChange(BaseModel):
    """Null means unchanged."""

    name: str | None = None
    description: str | None = None
    extra: dict[str, Any] | None = None
    end_time: datetime | None = None
    idle_seconds: Annotated[float, Field(ge=1, le=WEEK / clock.SECOND)] | None = None

    trace_tier: Retention = None
    longlived_ttl_days: Retention = None

    def fields(self) -> dict[str, Any]:
        said = self.model_dump(include={"name", "description", "extra", "idle_seconds"})
        said["ended_at"] = time_in(self.end_time)
        return {name: value for name, value in said.items() if value is not None}


class NewProject(ProjectChange):
    name: str
    id: Id | None = None
    reference_dataset_id: Id | None = None


@router.post("/v1/sessions", dependencies=SENDERS)
@router.post("/v2/sessions", dependencies=SENDERS)
async def create_project(database: TheDatabase, body: NewProject, upsert: bool = False) -> Response:
    def create(connection: Connection) -> Project:
        if upsert and (found := projects.search(connection, name=body.name)):
            return found[0]
        if body.reference_dataset_id:
            datasets.get(connection, body.reference_dataset_id)
        return projects.create(
            connection, id=body.id, dataset_id=body.reference_dataset_id, **body.fields()
        )

    return reply(_shown(await database.write(create)))


@router.get("/v1/sessions", dependencies=READERS + _UNSUPPORTED)
async def list_projects(
    database: TheDatabase,
    id: Ids,
    name: str | None = None,
    name_contains: str | None = None,
    reference_dataset: Id | None = None,
    reference_free: bool | None = None,
    metadata: str | None = None,
    include_stats: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    found = await database.read(
        projects.search,
        ids=id,
        name=name,
        name_contains=name_contains,
        dataset_id=reference_dataset,
        is_experiment=None if reference_free is None else not reference_free,
        metadata=_pairs(metadata),
        limit=limit,
        offset=offset,
    )
    return reply([await _with_stats(database, p) if include_stats else _shown(p) for p in found])


@router.get("/v1/sessions/{project_id}", dependencies=READERS + _UNSUPPORTED)
@router.get("/v2/sessions/{project_id}", dependencies=READERS + _UNSUPPORTED)
async def read_project(
    database: TheDatabase, project_id: Id, include_stats: bool = False
) -> Response:
    project = await database.read(projects.get, project_id)
    return reply(await _with_stats(database, project) if include_stats else _shown(project))


@router.get("/v2/sessions", dependencies=READERS + _UNSUPPORTED)
async def list_projects_v2(
    database: TheDatabase,
    id: Ids,
    name: str | None = None,
    name_contains: str | None = None,
    reference_dataset_id: Id | None = None,
    type: Literal["PROJECT", "EXPERIMENT"] | None = None,
    metadata: str | None = None,
    include_stats: bool = False,
    cursor: Offset = 0,
    page_size: Limit = 100,
) -> Response:
    found = await database.read(
        projects.search,
        ids=id,
        name=name,
        name_contains=name_contains,
        dataset_id=reference_dataset_id,
        is_experiment=None if type is None else type == "EXPERIMENT",
        metadata=_pairs(metadata),
        limit=page_size + 1,
        offset=cursor,
    )
    following = str(cursor + page_size) if len(found) > page_size else None
    page = found[:page_size]
    items = [await _with_stats(database, p) if include_stats else _shown(p) for p in page]
    return reply({"items": items, "next_cursor": following})


@router.patch("/v1/sessions/{project_id}", dependencies=EDITORS)
@router.patch("/v2/sessions/{project_id}", dependencies=EDITORS)
async def update_project(database: TheDatabase, project_id: Id, body: ProjectChange) -> Response:
    return reply(_shown(await database.write(projects.update, project_id, **body.fields())))


def _pairs(metadata: str | None) -> JsonObject:
    return TypeAdapter(JsonObject).validate_json(metadata or "{}")


def _shown(project: Project) -> JsonObject:
    return {
        "id": project.id,
        "tenant_id": TENANT_ID,
        "name": project.name,
        "type": "EXPERIMENT" if project.dataset_id else "PROJECT",
        "description": project.description,
        "extra": project.extra,
        "reference_dataset_id": project.dataset_id,
        "start_time": time_out(project.created_at),
        "end_time": time_out(project.ended_at),
        "idle_seconds": project.idle_seconds,
        "base_retention_days": project.base_retention_days,
        "extended_retention_days": project.extended_retention_days,
    }


async def _with_stats(database: TheDatabase, project: Project) -> JsonObject:
    roots = RunQuery(project_ids=[project.id], is_root=True)
    stats = await database.read(run_stats.summarise, roots)
    overall = await database.read(feedback_stats.of_whole_project, project.pk)
    return _shown(project) | stats | {"session_feedback_stats": overall}
