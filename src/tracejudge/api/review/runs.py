"""The older routes, which see only the runs in a queue."""

from datetime import datetime
from typing import Annotated

from fastapi import Body, Path, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.api import run_views
from tracejudge.api.replies import Empty
from tracejudge.api.replies import review as replies
from tracejudge.api.review import common
from tracejudge.api.review.common import MOST_AT_ONCE, QUEUE, SECTIONS, Status, TheQueue, Times
from tracejudge.api.route import reply
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    new_router,
    time_in,
)
from tracejudge.domain.errors import NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.review import Queue
from tracejudge.store.review import review_items
from tracejudge.store.review.reviews import Selection
from tracejudge.store.tracing import runs

_OF_THE_ITEM = ("added_at", "effective_added_at", "last_reviewed_time", "completed_by")

router = new_router("review")


class RunKey(BaseModel):
    run_id: Id


class Removal(BaseModel):
    delete_all: bool = False
    run_ids: list[Id] | None = None
    exclude_run_ids: list[Id] | None = Field(None, max_length=MOST_AT_ONCE)


@router.post(
    f"{QUEUE}/runs",
    dependencies=EDITORS,
    response_model=list[replies.QueueItem],
    summary="Add runs to a queue",
)
@router.post(
    f"{QUEUE}/runs/by-key",
    dependencies=EDITORS,
    response_model=list[replies.QueueItem],
    summary="Add runs to a queue",
)
async def add_runs(
    database: TheDatabase,
    queue: TheQueue,
    body: Annotated[list[Id | RunKey], Body(max_length=MOST_AT_ONCE)],
    extend_trace_retention: bool = False,
) -> Response:
    ids = [run if isinstance(run, str) else run.run_id for run in body]
    new = (await database.read(common.of_runs, ids)).values()
    added = await database.write(
        review_items.add, queue.id, new, extend_retention=extend_trace_retention
    )
    return reply(await database.read(common.shown, queue, added))


@router.get(f"{QUEUE}/runs", dependencies=READERS, response_model=list[replies.QueuedRun])
async def list_queued_runs(
    request: Request,
    workspace: TheWorkspace,
    queue: TheQueue,
    status: Status = "open",
    archived: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    chosen = _selection(request, queue, "archived" if archived else status)
    return reply(
        await workspace.database.read(_page, workspace.vault, queue, chosen, limit, offset)
    )


@router.get(QUEUE + "/run/{index}", dependencies=READERS, response_model=replies.QueuedRun)
async def read_queued_run(
    request: Request,
    workspace: TheWorkspace,
    queue: TheQueue,
    index: Annotated[int, Path(ge=0, le=10**9)],
) -> Response:
    chosen = _selection(request, queue, "open")
    if found := await workspace.database.read(_page, workspace.vault, queue, chosen, 1, index):
        return reply(found[0])
    raise NotFound(f"No run is waiting at index {index} of this queue.")


@router.patch(QUEUE + "/runs/{item_id}", dependencies=EDITORS, response_model=replies.QueueItem)
async def update_queued_run(
    database: TheDatabase, queue: TheQueue, item_id: Id, body: Times
) -> Response:
    return reply(await database.write(common.set_times, queue, item_id, body))


@router.delete(QUEUE + "/runs/{id}", dependencies=EDITORS)
async def remove_run(database: TheDatabase, queue: TheQueue, id: Id) -> Empty:
    """Python gives the run's id, and JavaScript the item's."""
    await database.write(review_items.remove, queue.pk, [id])
    return Empty()


@router.post(f"{QUEUE}/runs/delete", dependencies=EDITORS)
async def remove_runs(database: TheDatabase, queue: TheQueue, body: Removal) -> Empty:
    if body.delete_all:
        await database.write(review_items.clear, queue.pk, but=body.exclude_run_ids or ())
    else:
        await database.write(review_items.remove, queue.pk, body.run_ids or ())
    return Empty()


@router.get(f"{QUEUE}/size", dependencies=READERS)
@router.get(f"{QUEUE}/total_size", dependencies=READERS)
async def count_queued_runs(
    request: Request, database: TheDatabase, queue: TheQueue, status: Status = "open"
) -> replies.Size:
    chosen = _selection(request, queue, status)
    return replies.Size(size=await database.read(review_items.count, *chosen.conditions()))


@router.get(f"{QUEUE}/total_archived", dependencies=READERS)
async def count_reviewed_runs(
    database: TheDatabase,
    queue: TheQueue,
    start_time: datetime | None = None,
    end_time: datetime | None = None,
) -> replies.Size:
    period = time_in(start_time), time_in(end_time)
    chosen = Selection(queue_pk=queue.pk, section="done", is_thread=False, done=period)
    return replies.Size(size=await database.read(review_items.count, *chosen.conditions()))


def _selection(request: Request, queue: Queue, status: Status) -> Selection:
    return Selection(
        queue_pk=queue.pk, section=SECTIONS[status], reviewer_id=request.auth.id, is_thread=False
    )


def _page(
    connection: Connection, vault: Vault, queue: Queue, chosen: Selection, limit: int, offset: int
) -> list[JsonObject]:
    page = review_items.select(connection, *chosen.conditions(), limit=limit, offset=offset)
    if not page:
        return []
    found = runs.search(connection, runs.RunQuery(ids=[item.subject for item in page]), None)
    by_id = {run["id"]: run for run in run_views.show(connection, vault, found, run_views.CLASSIC)}
    return [
        by_id[item["run_id"]]
        | {name: item[name] for name in _OF_THE_ITEM}
        | {"queue_run_id": item["id"], "app_path": f"/ui/runs/{item['run_id']}"}
        for item in common.shown(connection, queue, page)
        if item["run_id"] in by_id
    ]
