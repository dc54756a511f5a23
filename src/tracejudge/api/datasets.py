"""Datasets, their versions and their splits."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator
from sqlalchemy import Connection

from tracejudge.api.replies import Empty
from tracejudge.api.replies import datasets as replies
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    TENANT_ID,
    Id,
    Ids,
    Limit,
    Offset,
    TheDatabase,
    metadata_in,
    new_router,
)
from tracejudge.domain import clock
from tracejudge.domain.datasets import LATEST, Dataset
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.store.datasets import datasets, examples

router = new_router("datasets")

_SCHEMAS = ("inputs_schema_definition", "outputs_schema_definition")


class DatasetChange(BaseModel):
    """Null means unchanged."""

    name: str | None = None
    description: str | None = None
    data_type: Literal["kv", "llm", "chat"] | None = None
    metadata: dict[str, Any] | None = None
    extra: dict[str, Any] | None = None
    """The SDKs put the metadata in here."""
    inputs_schema_definition: dict[str, Any] | None = None
    outputs_schema_definition: dict[str, Any] | None = None
    transformations: None = None

    @field_validator("transformations", mode="before")
    @classmethod
    def _refuse_transformations(cls, given: Json) -> None:
        if given:
            raise Invalid("These are not supported. Transform examples before sending them.")

    def details(self) -> JsonObject:
        said = {"metadata": (self.extra or {}).get("metadata")} | self.model_dump(
            include={"data_type", "metadata", *_SCHEMAS}, exclude_none=True
        )
        if not isinstance(said["metadata"], dict | None):
            raise Invalid("`extra.metadata` must be an object.")
        return {name: value for name, value in said.items() if value is not None}


class NewDataset(DatasetChange):
    name: str
    id: Id | None = None


class NewTag(BaseModel):
    tag: str
    as_of: Annotated[datetime, Field(description="The tag goes on the version at this time.")]


def version_in(text: str) -> clock.Micros | str:
    """A version is asked for by its time, or by a tag."""
    try:
        # A tag such as 20270131 is not taken for a date.
        return clock.from_datetime(datetime.fromisoformat(text)) if text[4:5] == "-" else text
    except ValueError:
        return text


@router.post("/v1/datasets", dependencies=EDITORS)
async def create_dataset(database: TheDatabase, body: NewDataset) -> replies.Dataset:
    extra = body.details() | {"data_type": body.data_type or "kv"}
    dataset = await database.write(
        datasets.create, body.name, id=body.id, description=body.description, extra=extra
    )
    return (await database.read(_shown, [dataset]))[0]


@router.get("/v1/datasets", dependencies=READERS)
async def list_datasets(
    database: TheDatabase,
    id: Ids,
    name: str | None = None,
    name_contains: str | None = None,
    data_type: str | None = None,
    metadata: str | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[replies.Dataset]:
    extra = {"metadata": metadata_in(metadata)} | ({"data_type": data_type} if data_type else {})
    found = await database.read(
        datasets.search,
        ids=id,
        name=name,
        name_contains=name_contains,
        extra=extra,
        limit=limit,
        offset=offset,
    )
    return await database.read(_shown, found)


@router.get("/v1/datasets/{dataset_id}", dependencies=READERS)
async def read_dataset(database: TheDatabase, dataset_id: Id) -> replies.Dataset:
    dataset = await database.read(datasets.get, dataset_id)
    return (await database.read(_shown, [dataset]))[0]


@router.patch("/v1/datasets/{dataset_id}", dependencies=EDITORS)
async def update_dataset(
    database: TheDatabase, dataset_id: Id, body: DatasetChange
) -> replies.Dataset:
    dataset = await database.write(
        datasets.update,
        dataset_id,
        name=body.name,
        description=body.description,
        extra=body.details(),
    )
    return (await database.read(_shown, [dataset]))[0]


@router.delete("/v1/datasets/{dataset_id}", dependencies=EDITORS)
async def delete_dataset(database: TheDatabase, dataset_id: Id) -> Empty:
    """Its examples and rules go with it. Its experiments stay, as ordinary projects."""
    while not await database.write(datasets.delete_some, dataset_id):
        pass
    await database.purge_log()
    return Empty()


@router.get("/v1/datasets/{dataset_id}/versions", dependencies=READERS)
async def list_dataset_versions(
    database: TheDatabase, dataset_id: Id, search: str = "", limit: Limit = 100, offset: Offset = 0
) -> list[replies.DatasetVersion]:
    """Newest first. `search` is part of a tag."""
    found = await database.read(datasets.versions, dataset_id)
    if search:
        found = [version for version in found if any(search in tag for tag in version.tags)]
    return [replies.DatasetVersion.of(version) for version in found[offset : offset + limit]]


@router.get("/v1/datasets/{dataset_id}/version", dependencies=READERS)
async def read_dataset_version(
    database: TheDatabase, dataset_id: Id, as_of: str = LATEST, tag: str | None = None
) -> replies.DatasetVersion:
    moment = await database.read(datasets.moment_of, dataset_id, tag or version_in(as_of))
    return replies.DatasetVersion.of(await database.read(datasets.version_at, dataset_id, moment))


@router.put("/v1/datasets/{dataset_id}/tags", dependencies=EDITORS)
async def tag_dataset_version(
    database: TheDatabase, dataset_id: Id, body: NewTag
) -> replies.DatasetVersion:
    if version_in(body.tag) != body.tag:
        raise Invalid(f"The tag '{body.tag}' would be read as a time. Try 'v{body.tag}'.")
    moment = clock.from_datetime(body.as_of)
    return replies.DatasetVersion.of(
        await database.write(datasets.set_tag, dataset_id, body.tag, moment)
    )


@router.get("/v1/datasets/{dataset_id}/versions/diff", dependencies=READERS)
async def diff_dataset_versions(
    database: TheDatabase, dataset_id: Id, from_version: str, to_version: str
) -> replies.Difference:
    start = await database.read(datasets.moment_of, dataset_id, version_in(from_version))
    end = await database.read(datasets.moment_of, dataset_id, version_in(to_version))
    added, modified, removed = await database.read(examples.difference, dataset_id, start, end)
    return replies.Difference(
        examples_added=added, examples_modified=modified, examples_removed=removed
    )


@router.get("/v1/datasets/{dataset_id}/splits", dependencies=READERS)
async def list_splits(database: TheDatabase, dataset_id: Id, as_of: str = LATEST) -> list[str]:
    moment = await database.read(datasets.moment_of, dataset_id, version_in(as_of))
    return await database.read(examples.splits, dataset_id, moment)


def _shown(connection: Connection, found: list[Dataset]) -> list[replies.Dataset]:
    usage = datasets.usage(connection, [dataset.id for dataset in found])
    return [
        replies.Dataset.of(
            dataset,
            tenant_id=TENANT_ID,
            data_type=dataset.extra.get("data_type", "kv"),
            **{name: dataset.extra.get(name) for name in ("metadata", *_SCHEMAS)},
            example_count=used.examples,
            session_count=used.experiments,
            last_session_start_time=used.last_experiment_at,
        )
        for dataset in found
        if (used := usage.get(dataset.id))
    ]
