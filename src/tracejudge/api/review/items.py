"""The runs and threads in a queue."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from pydantic import AliasChoices, BaseModel, Field
from sqlalchemy import Connection

from tracejudge.api.replies import Empty, Items
from tracejudge.api.replies import review as replies
from tracejudge.api.review import common
from tracejudge.api.review.common import MOST_AT_ONCE, PLATFORM, SECTIONS, Status, TheQueue, Times
from tracejudge.api.route import reply
from tracejudge.api.routing import (
    EDITORS,
    MAX_PAGE,
    READERS,
    Id,
    TheDatabase,
    new_router,
    refusing,
    time_in,
)
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.review import NewItem, Queue
from tracejudge.store.review import review_items, review_queues, reviews
from tracejudge.store.review.reviews import Selection
from tracejudge.store.tracing import projects
from tracejudge.store.tracing.runs import Position

ITEMS = f"{PLATFORM}/items"
ITEM = ITEMS + "/{item_id}"
_NEWEST_FIRST = ("needs_others_review", "archived")
_NOT_FILTERED_BY = refusing("agreement", "has_unresolved_keys")

router = new_router("review")


class Addition(BaseModel):
    item_type: Literal["RUN", "THREAD"] = "RUN"
    run_id: Id | None = None
    thread_id: str | None = None
    project_id: Id | None = Field(None, validation_alias=AliasChoices("project_id", "session_id"))


class Additions(BaseModel):
    items: list[Addition] = Field(default=[], max_length=MOST_AT_ONCE)


class Removal(BaseModel):
    item_ids: list[Id] = []
    run_ids: list[Id] = []


class StatusChange(BaseModel):
    status: Literal["viewed", "completed"] | None = None
    override_added_at: datetime | None = None


async def _selection(
    request: Request,
    queue: TheQueue,
    status: Status = "open",
    item_type: Literal["RUN", "THREAD"] | None = None,
    source_rule_id: Id | None = None,
    min_start_time: datetime | None = None,
    max_start_time: datetime | None = None,
    start_time: datetime | None = None,
    end_time: datetime | None = None,
) -> Selection:
    section = SECTIONS[status]
    return Selection(
        queue_pk=queue.pk,
        section=section,
        reviewer_id=request.auth.id,
        is_thread=item_type and item_type == "THREAD",
        rule_id=source_rule_id,
        started=(time_in(min_start_time), time_in(max_start_time)),
        done=(time_in(start_time), time_in(end_time)) if section == "done" else (None, None),
    )


TheSelection = Annotated[Selection, Depends(_selection)]


@router.post(ITEMS, dependencies=EDITORS, response_model=Items[replies.QueueItem])
async def add_items(
    database: TheDatabase, queue: TheQueue, body: Additions, extend_trace_retention: bool = False
) -> Response:
    """All of them or, if one does not exist, none."""

    def add(connection: Connection) -> list[JsonObject]:
        new = _resolved(connection, body.items)
        added = review_items.add(connection, queue.id, new, extend_retention=extend_trace_retention)
        if missing := {each.subject for each in new} - {item.subject for item in added}:
            raise NotFound(f"That project has no thread with the id {min(missing)}.")
        return common.shown(connection, queue, added)

    return reply({"items": await database.write(add)})


@router.get(ITEMS, dependencies=READERS + _NOT_FILTERED_BY, response_model=replies.QueueItems)
async def list_items(
    database: TheDatabase,
    queue: TheQueue,
    chosen: TheSelection,
    status: Status = "open",
    cursor: str = "",
    direction: Literal["forward", "backward"] = "forward",
    page_size: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> Response:
    is_backward = direction == "backward"
    found = await database.read(
        review_items.page,
        chosen.conditions(),
        page_size + 1,
        Position.parse(cursor) if cursor else None,
        newest_first=(status in _NEWEST_FIRST) != is_backward,
    )
    page, has_before, has_after = found[:page_size], bool(cursor), len(found) > page_size
    if is_backward:
        page, has_before, has_after = page[::-1], has_after, has_before
    ends = [str(review_items.position(item)) for item in page]
    return reply(
        {
            "items": await database.read(common.shown, queue, page),
            "previous_cursor": ends[0] if page and has_before else None,
            "next_cursor": ends[-1] if page and has_after else None,
        }
    )


@router.get(f"{ITEMS}/count", dependencies=READERS + _NOT_FILTERED_BY)
async def count_items(database: TheDatabase, chosen: TheSelection) -> replies.Count:
    return replies.Count(count=await database.read(review_items.count, *chosen.conditions()))


@router.post(f"{ITEMS}/delete", dependencies=EDITORS)
async def remove_items(database: TheDatabase, queue: TheQueue, body: Removal) -> Empty:
    await database.write(review_items.remove, queue.pk, body.item_ids + body.run_ids)
    return Empty()


@router.patch(ITEM, dependencies=EDITORS, response_model=replies.QueueItem)
async def update_item(database: TheDatabase, queue: TheQueue, item_id: Id, body: Times) -> Response:
    return reply(await database.write(common.set_times, queue, item_id, body))


@router.get(f"{ITEM}/placement", dependencies=READERS, summary="Find an item's place")
async def place_item(
    request: Request, database: TheDatabase, queue: TheQueue, item_id: Id
) -> replies.Placement:
    return await database.read(_placement, queue, item_id, request.auth.id)


@router.post(
    "/v1/platform/annotation-queues/items/{item_id}/status",
    dependencies=READERS,
    summary="Set an item's status",
)
@router.post(
    "/v1/annotation-queues/status/{item_id}", dependencies=READERS, summary="Set an item's status"
)
async def set_status(
    request: Request, database: TheDatabase, item_id: Id, body: StatusChange
) -> replies.ItemStatus:
    """`completed` counts as this key's review. No status takes that back."""

    def change(connection: Connection) -> bool:
        item = review_items.get(connection, item_id)
        (queue,) = review_queues.by_pk(connection, [item.queue_pk])
        if body.status == "completed":
            reviews.complete(connection, queue, item, request.auth.id)
        elif body.status is None:
            reviews.reopen(connection, queue, item, request.auth.id)
        item = review_items.get(connection, item_id)
        review_items.set_times(connection, item, time_in(body.override_added_at), None)
        return item.done_at is not None

    is_done = await database.write(change)
    return replies.ItemStatus.of(body, queue_item_id=item_id, is_archived=is_done)


def _resolved(connection: Connection, additions: list[Addition]) -> list[NewItem]:
    runs = common.of_runs(connection, [each.run_id for each in additions if each.run_id])
    places = {id: projects.get(connection, id) for id in {a.project_id for a in additions} if id}
    new = []
    for each in additions:
        if each.item_type == "RUN" and each.run_id:
            new.append(runs[each.run_id])
        elif each.item_type == "THREAD" and each.thread_id and each.project_id:
            new.append(NewItem(places[each.project_id].pk, each.thread_id, is_thread=True))
        else:
            raise Invalid("A RUN needs `run_id`, and a THREAD `thread_id` and `project_id`.")
    return new


def _placement(
    connection: Connection, queue: Queue, item_id: str, reviewer_id: str
) -> replies.Placement:
    item = review_items.get(connection, item_id, queue.pk)
    completed = reviews.completions(connection, [item])[item.pk]
    status: Status = "archived" if item.done_at else "needs_my_review"
    if not item.done_at and any(each.reviewer_id == reviewer_id for each in completed):
        status = "needs_others_review"
    section = Selection(queue_pk=queue.pk, section=SECTIONS[status], reviewer_id=reviewer_id)
    here, backward = review_items.position(item), status not in _NEWEST_FIRST
    is_ahead = review_items.is_past(here, newest_first=backward)
    before = review_items.page(connection, section.conditions(), 1, here, newest_first=backward)
    return replies.Placement.of(
        item_type="THREAD" if item.is_thread else "RUN",
        section=status,
        position=review_items.count(connection, *section.conditions(), is_ahead),
        cursor=str(review_items.position(before[0])) if before else None,
    )
