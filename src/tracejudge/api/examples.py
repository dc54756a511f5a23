"""Examples, on LangSmith's multipart and JSON routes."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.api.bodies import read_body
from tracejudge.api.datasets import version_in
from tracejudge.api.gate import EXAMPLE_FILE_PATH
from tracejudge.api.ingest import BODY_LIMIT
from tracejudge.api.replies import Empty
from tracejudge.api.replies import datasets as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    A_FILE,
    EDITORS,
    READERS,
    Id,
    Ids,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    download,
    metadata_in,
    new_router,
    time_out,
)
from tracejudge.api.run_views import LINK_LIFETIME
from tracejudge.datasets import editing, uploads
from tracejudge.datasets.editing import MetadataOperation, Saved
from tracejudge.datasets.uploads import ExampleFields, Upload
from tracejudge.domain import filters
from tracejudge.domain.datasets import LATEST, Example
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.datasets import datasets, examples
from tracejudge.store.datasets.examples import ExampleQuery

router = new_router("examples")

_EXAMPLE_PARTS = {
    "multipart/form-data": "JSON parts named `ID`, `ID.inputs` and `ID.outputs`; files as "
    "`ID.attachment.NAME`."
}

ExampleIds = Annotated[list[Id], Field(max_length=10_000)]


class MetadataChange(BaseModel):
    example_ids: ExampleIds
    operations: Annotated[list[MetadataOperation], Field(max_length=50)]


class ExampleDeletion(BaseModel):
    example_ids: ExampleIds
    hard_delete: bool = False
    """Remove them from earlier versions too."""


async def _query(
    database: TheDatabase,
    id: Ids,
    splits: Annotated[list[str], Query(default_factory=list, max_length=100)],
    dataset: Id | None = None,
    as_of: str = LATEST,
    metadata: str | None = None,
    filter: str | None = None,
) -> ExampleQuery:
    moment = version_in(as_of)
    if dataset:
        moment = await database.read(datasets.moment_of, dataset, moment)
    elif isinstance(moment, str) and moment != LATEST:
        raise Invalid(f"Give the `dataset` that has the tag '{moment}'.")
    return ExampleQuery(
        dataset_id=dataset,
        ids=id,
        as_of=moment if isinstance(moment, int) else None,
        splits=splits,
        metadata=metadata_in(metadata),
        filter=filters.parse(filter),
    )


async def _uploads(request: Request) -> list[Upload]:
    body = await read_body(request, BODY_LIMIT)
    content_type = request.headers.get("content-type", "")
    return await asyncio.to_thread(uploads.read_multipart, body, content_type)


TheQuery = Annotated[ExampleQuery, Depends(_query)]
TheUploads = Annotated[list[Upload], Depends(_uploads)]


@router.post("/v1/platform/datasets/{dataset_id}/examples", dependencies=EDITORS)
@Described(takes=_EXAMPLE_PARTS)
async def upload_examples(
    database: TheDatabase, dataset_id: Id, given: TheUploads
) -> replies.SavedExamples:
    return _receipt(await database.write(editing.create, dataset_id, given))


@router.patch("/v1/platform/datasets/{dataset_id}/examples", dependencies=EDITORS)
@Described(takes=_EXAMPLE_PARTS)
async def upload_changes(
    database: TheDatabase, dataset_id: Id, given: TheUploads
) -> replies.SavedExamples:
    return _receipt(await database.write(editing.update, dataset_id, given))


@router.patch("/v1/platform/datasets/{dataset_id}/examples/metadata", dependencies=EDITORS)
async def change_metadata(
    database: TheDatabase, dataset_id: Id, body: MetadataChange
) -> replies.ExampleStatuses:
    """This is also how examples join and leave splits."""
    ids = body.example_ids
    saved = await database.write(editing.change_metadata, dataset_id, ids, body.operations)
    found = {example.id for example in saved.examples}
    statuses = [{"id": id, "status": "UPDATED" if id in found else "NOT_FOUND"} for id in ids]
    return replies.ExampleStatuses.of(statuses=statuses)


@router.post("/v1/examples", dependencies=EDITORS, response_model=replies.Example)
async def create_example(workspace: TheWorkspace, body: ExampleFields) -> Response:
    created = await workspace.database.write(_save, editing.create, [body])
    return reply(shown(workspace.vault, created[0]))


@router.post("/v1/examples/bulk", dependencies=EDITORS, response_model=list[replies.Example])
async def create_examples(workspace: TheWorkspace, body: list[ExampleFields]) -> Response:
    created = await workspace.database.write(_save, editing.create, body)
    return reply([shown(workspace.vault, example) for example in created])


@router.patch("/v1/examples/bulk", dependencies=EDITORS)
async def update_examples(
    workspace: TheWorkspace, body: list[ExampleFields]
) -> replies.SavedExamples:
    if not all(fields.id for fields in body):
        raise Invalid("Each example needs its `id`.")
    saved = await workspace.database.write(_save, editing.update, body)
    return replies.SavedExamples(count=len(saved), example_ids=[example.id for example in saved])


@router.patch("/v1/examples/{example_id}", dependencies=EDITORS, response_model=replies.Example)
async def update_example(workspace: TheWorkspace, example_id: Id, body: ExampleFields) -> Response:
    body.id = example_id
    saved = await workspace.database.write(_save, editing.update, [body])
    return reply(shown(workspace.vault, saved[0]))


@router.get("/v1/examples", dependencies=READERS, response_model=list[replies.Example])
async def list_examples(
    workspace: TheWorkspace, query: TheQuery, limit: Limit = 100, offset: Offset = 0
) -> Response:
    found = await workspace.database.read(examples.search, query, limit, offset)
    return reply([shown(workspace.vault, example) for example in found])


@router.get("/v1/examples/count", dependencies=READERS)
async def count_examples(database: TheDatabase, query: TheQuery) -> int:
    return await database.read(examples.count, query)


@router.get("/v1/examples/{example_id}", dependencies=READERS, response_model=replies.Example)
async def read_example(workspace: TheWorkspace, example_id: Id, as_of: str = LATEST) -> Response:
    def read(connection: Connection) -> Example:
        (dataset_id,) = editing.by_dataset(connection, [example_id])
        moment = datasets.moment_of(connection, dataset_id, version_in(as_of))
        if found := examples.search(connection, ExampleQuery(ids=[example_id], as_of=moment)):
            return found[0]
        raise NotFound(f"The example {example_id} is not in that version of its dataset.")

    return reply(shown(workspace.vault, await workspace.database.read(read)))


@router.delete("/v1/examples/{example_id}", dependencies=EDITORS)
async def delete_example(database: TheDatabase, example_id: Id) -> Empty:
    """It stays in the dataset's earlier versions."""
    return await delete_examples(database, ExampleDeletion(example_ids=[example_id]))


@router.delete("/v1/platform/datasets/{dataset_id}/examples/{example_id}", dependencies=EDITORS)
async def delete_from_dataset(database: TheDatabase, dataset_id: Id, example_id: Id) -> Empty:
    if dataset_id not in await database.read(editing.by_dataset, [example_id]):
        raise NotFound(f"The example {example_id} is in another dataset.")
    return await delete_example(database, example_id)


@router.delete("/v1/examples", dependencies=EDITORS)
async def delete_listed_examples(
    database: TheDatabase, example_ids: Ids, hard_delete: bool = False
) -> Empty:
    deletion = ExampleDeletion(example_ids=example_ids, hard_delete=hard_delete)
    return await delete_examples(database, deletion)


@router.post("/v1/platform/datasets/examples/delete", dependencies=EDITORS)
async def delete_examples(database: TheDatabase, body: ExampleDeletion) -> Empty:
    await database.write(editing.delete, body.example_ids, from_all_versions=body.hard_delete)
    if body.hard_delete:
        await database.purge_log()
    return Empty()


@router.get(EXAMPLE_FILE_PATH.removeprefix(router.prefix))
@Described(gives=A_FILE)
async def download_example_file(workspace: TheWorkspace, token: str = "") -> Response:
    """`token` comes in the link that the example's reader was given, and is good for an hour."""
    if not (grant := workspace.vault.redeem("example file", token)):
        raise HTTPException(401, "This link is wrong or has expired. Read the example again.")
    return download(await workspace.database.read(examples.file_content, *grant))


def shown(vault: Vault, example: Example) -> JsonObject:
    links = {}
    for name, file in example.attachments.items():
        token = vault.grant("example file", [example.id, file.digest], LINK_LIFETIME)
        url = f"{EXAMPLE_FILE_PATH}?{urlencode({'token': token})}"
        links[f"attachment.{name}"] = {"presigned_url": url, "mime_type": file.content_type}
    return {
        "id": example.id,
        "dataset_id": example.dataset_id,
        "inputs": example.inputs,
        "outputs": example.outputs,
        "metadata": example.metadata,
        "source_run_id": example.source_run_id,
        "created_at": time_out(example.created_at),
        "modified_at": time_out(example.modified_at),
        "attachment_urls": links,
    }


def _receipt(saved: Saved) -> replies.SavedExamples:
    ids = [example.id for example in saved.examples]
    return replies.SavedExamples.of(saved, count=len(ids), example_ids=ids)


def _save(
    connection: Connection,
    edit: Callable[[Connection, str, Sequence[Upload]], Saved],
    given: list[ExampleFields],
) -> list[Example]:
    """On the JSON routes each example names its own dataset, unless it is in one already."""
    owners = examples.owners(connection, (fields.id for fields in given if fields.id))
    batches = defaultdict(list)
    for fields in given:
        if dataset_id := fields.dataset_id or owners.get(fields.id or ""):
            batches[dataset_id].append(Upload(fields))
        elif edit is editing.update:
            raise NotFound(f"There is no example with the id {fields.id}.")
        else:
            raise Invalid("A new example needs a `dataset_id`.")
    return [saved for id in batches for saved in edit(connection, id, batches[id]).examples]
