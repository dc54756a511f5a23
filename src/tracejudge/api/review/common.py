"""What the older routes for runs and the newer ones for items share."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.api.routing import Id, TheDatabase, time_in, time_out
from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.review import Item, NewItem, Queue
from tracejudge.store import bulk
from tracejudge.store.review import review_items, review_queues, reviews
from tracejudge.store.review.reviews import Section
from tracejudge.store.tracing import projects, runs

QUEUE = "/v1/annotation-queues/{queue_id}"
PLATFORM = "/v1/platform/annotation-queues/{queue_id}"
MOST_AT_ONCE = 10_000

Status = Literal[
    "open", "all", "needs_my_review", "needs_others_review", "waiting_on_others", "archived",
    "completed",
]  # fmt: skip
SECTIONS: dict[Status, Section] = {
    "open": "waiting",
    "all": "waiting",
    "needs_my_review": "for_me",
    "needs_others_review": "for_others",
    "waiting_on_others": "for_others",
    "archived": "done",
    "completed": "done",
}


async def _queue(database: TheDatabase, queue_id: Id) -> Queue:
    return await database.read(review_queues.get, queue_id)


TheQueue = Annotated[Queue, Depends(_queue)]


class Times(BaseModel):
    added_at: datetime | None = None
    last_reviewed_time: datetime | None = None


def set_times(connection: Connection, queue: Queue, item_id: str, times: Times) -> JsonObject:
    item = review_items.get(connection, item_id, queue.pk)
    moments = time_in(times.added_at), time_in(times.last_reviewed_time)
    return shown(connection, queue, [review_items.set_times(connection, item, *moments)])[0]


def of_runs(connection: Connection, ids: Collection[str]) -> dict[str, NewItem]:
    found = {
        run.id: NewItem(run.project_pk, run.id)
        for chunk in bulk.chunks(ids)
        for run in runs.search(connection, runs.RunQuery(ids=chunk), None, with_payload=False)
    }
    if missing := [id for id in ids if id not in found]:
        raise NotFound(
            f"There is no run with the id {missing[0]}. If it was just traced, flush the client."
        )
    return {id: found[id] for id in ids}


def shown(connection: Connection, queue: Queue, page: Sequence[Item]) -> list[JsonObject]:
    places = projects.by_pk(connection, {item.project_pk for item in page})
    completions, now = reviews.completions(connection, page), clock.now()
    return [
        {
            "id": item.id,
            "queue_id": queue.id,
            "item_type": "THREAD" if item.is_thread else "RUN",
            "thread_id" if item.is_thread else "run_id": item.subject,
            "project_id": places[item.project_pk].id,
            "start_time": time_out(item.start_time),
            "added_at": time_out(item.added_at),
            "effective_added_at": time_out(item.added_at),
            "last_reviewed_time": time_out(item.reviewed_at),
            "completed_by": [each.reviewer_id for each in completions[item.pk]],
            "is_reserved": (item.held_until or 0) > now,
            "source_type": "API" if item.origin == "manual" else "RULE",
            "source_rule_id": item.rule_id,
            "origin": item.origin,
        }
        for item in page
    ]
