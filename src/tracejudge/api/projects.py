"""Projects, which LangSmith's routes call sessions."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import Connection

from tracejudge.api.replies import Page
from tracejudge.api.replies import traces as replies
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
    metadata_in,
    new_router,
    refusing,
    time_in,
)
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import WEEK
from tracejudge.store.datasets import datasets
from tracejudge.store.tracing import feedback_stats, projects, run_stats
from tracejudge.store.tracing.runs import RunQuery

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


class Listing(BaseModel):
    id: Ids
    name: str | None = None
    name_contains: str | None = None
    metadata: str | None = None
    include_stats: bool = False


class ClassicListing(Listing):
    reference_dataset: Id | None = None
    reference_free: bool | None = None
    limit: Limit = 100
    offset: Offset = 0


class ListingV2(Listing):
    reference_dataset_id: Id | None = None
    type: Literal["PROJECT", "EXPERIMENT"] | None = None
    cursor: Offset = 0
    page_size: Limit = 100


@router.post("/v1/sessions", dependencies=SENDERS)
@router.post("/v2/sessions", dependencies=SENDERS)
async def create_project(
    database: TheDatabase, body: NewProject, upsert: bool = False
) -> replies.Project:
    def create(connection: Connection) -> Project:
        if upsert and (found := projects.search(connection, name=body.name)):
            return found[0]
        if body.reference_dataset_id:
            datasets.get(connection, body.reference_dataset_id)
        return projects.create(
            connection, id=body.id, dataset_id=body.reference_dataset_id, **body.fields()
        )

    return _shown(await database.write(create))


@router.get("/v1/sessions", dependencies=READERS + _UNSUPPORTED)
async def list_projects(
    database: TheDatabase, query: Annotated[ClassicListing, Query()]
) -> list[replies.Project]:
    is_experiment = None if query.reference_free is None else not query.reference_free
    return await _listed(
        database, query, query.reference_dataset, is_experiment, query.limit, query.offset
    )


@router.get("/v2/sessions", dependencies=READERS + _UNSUPPORTED)
async def list_projects_v2(
    database: TheDatabase, query: Annotated[ListingV2, Query()]
) -> Page[replies.Project]:
    is_experiment, size = query.type and query.type == "EXPERIMENT", query.page_size
    found = await _listed(
        database, query, query.reference_dataset_id, is_experiment, size + 1, query.cursor
    )
    following = str(query.cursor + size) if len(found) > size else None
    return Page(items=found[:size], next_cursor=following)


@router.get("/v1/sessions/{project_id}", dependencies=READERS + _UNSUPPORTED)
@router.get("/v2/sessions/{project_id}", dependencies=READERS + _UNSUPPORTED)
async def read_project(
    database: TheDatabase, project_id: Id, include_stats: bool = False
) -> replies.Project:
    project = await database.read(projects.get, project_id)
    return (await database.read(_with_stats, [project]))[0] if include_stats else _shown(project)


@router.patch("/v1/sessions/{project_id}", dependencies=EDITORS)
@router.patch("/v2/sessions/{project_id}", dependencies=EDITORS)
async def update_project(
    database: TheDatabase, project_id: Id, body: ProjectChange
) -> replies.Project:
    return _shown(await database.write(projects.update, project_id, **body.fields()))


async def _listed(
    database: TheDatabase,
    query: Listing,
    dataset_id: str | None,
    is_experiment: bool | None,
    limit: int,
    offset: int,
) -> list[replies.Project]:
    found = await database.read(
        projects.search,
        ids=query.id,
        name=query.name,
        name_contains=query.name_contains,
        metadata=metadata_in(query.metadata),
        dataset_id=dataset_id,
        is_experiment=is_experiment,
        limit=limit,
        offset=offset,
    )
    return await database.read(_with_stats, found) if query.include_stats else [*map(_shown, found)]


def _shown(project: Project, **stats: object) -> replies.Project:
    return replies.Project.of(
        project,
        tenant_id=TENANT_ID,
        type="EXPERIMENT" if project.dataset_id else "PROJECT",
        reference_dataset_id=project.dataset_id,
        start_time=project.created_at,
        end_time=project.ended_at,
        **stats,
    )


def _with_stats(connection: Connection, every: list[Project]) -> list[replies.Project]:
    return [
        _shown(
            project,
            **run_stats.summarise(connection, RunQuery(project_ids=[project.id], is_root=True)),
            session_feedback_stats=feedback_stats.of_whole_project(connection, project.pk),
        )
        for project in every
    ]
