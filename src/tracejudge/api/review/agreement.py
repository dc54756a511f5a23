"""Who reviews a queue, what they said of an item, and settling it where they disagree."""

from collections import Counter
from datetime import datetime

from fastapi import HTTPException, Request, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from tracejudge.access.keys import Role
from tracejudge.api.replies import Error, Page
from tracejudge.api.replies import review as replies
from tracejudge.api.review import common
from tracejudge.api.review.common import PLATFORM, QUEUE, TheQueue
from tracejudge.api.review.items import ITEM
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    Id,
    TheDatabase,
    TheWorkspace,
    new_router,
    time_in,
)
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.jsontext import JsonObject, as_text, dumps
from tracejudge.domain.labels import FINAL, Author, Label
from tracejudge.domain.review import Item, Queue
from tracejudge.review import answering
from tracejudge.review.sent import author_of
from tracejudge.store.review import labels, review_items, review_queues, reviews
from tracejudge.store.review.reviews import Selection

router = new_router("review")


class Said(BaseModel):
    score: float | None = None
    value: str | None = None
    values: list[str] = []


class NewReviewer(BaseModel):
    identity_id: str


class Period(BaseModel):
    start_time: datetime | None = None
    end_time: datetime | None = None


@router.get(f"{ITEM}/reviews", dependencies=READERS)
async def read_reviews(database: TheDatabase, queue: TheQueue, item_id: Id) -> replies.Reviews:
    item = await database.read(review_items.get, item_id, queue.pk)
    return await database.read(_reviews, item)


@router.put(ITEM + "/reviews/{key:path}", dependencies=READERS)
async def set_review(
    request: Request, database: TheDatabase, queue: TheQueue, item_id: Id, key: str, body: Said
) -> replies.KeyReviews:
    """The caller's own label. An empty body withdraws it."""
    return await database.write(_say, queue, item_id, key, author_of(request.auth), body)


@router.put(ITEM + "/finals/{key:path}", dependencies=EDITORS, summary="Set the final label")
async def set_final(
    request: Request, database: TheDatabase, queue: TheQueue, item_id: Id, key: str, body: Said
) -> replies.KeyReviews:
    author = author_of(request.auth)
    return await database.write(_say, queue, item_id, key, author, body, is_final=True)


@router.delete(
    ITEM + "/finals/{key:path}",
    dependencies=EDITORS,
    status_code=204,
    summary="Clear the final label",
)
async def clear_final(
    request: Request, database: TheDatabase, queue: TheQueue, item_id: Id, key: str
) -> None:
    await set_final(request, database, queue, item_id, key, Said())


@router.post(f"{QUEUE}/export", dependencies=EDITORS, response_model=list[replies.ReviewedItem])
async def export_reviewed_items(database: TheDatabase, queue: TheQueue, body: Period) -> Response:
    """The items that were done in the period, each with its reviews."""
    period = time_in(body.start_time), time_in(body.end_time)
    chosen = Selection(queue_pk=queue.pk, section="done", done=period)

    def read(connection: Connection) -> list[JsonObject]:
        done = review_items.select(connection, *chosen.conditions())
        shown = common.shown(connection, queue, done)
        return [
            row | vars(_reviews(connection, item)) for row, item in zip(shown, done, strict=True)
        ]

    return reply(await database.read(read))


@router.get(f"{PLATFORM}/reviewers", dependencies=READERS)
async def list_reviewers(workspace: TheWorkspace, queue: TheQueue) -> Page[replies.Reviewer]:
    """Those on the roster, and whoever else has reviewed. A reviewer is an API key."""
    database, roster = workspace.database, queue.extras.roster
    tallies = {each.reviewer_id: each for each in await database.read(reviews.tallies, queue.pk)}
    names = {key.id: key.name for key in await workspace.keys.all()}
    listed = []
    for id in dict.fromkeys([*roster, *tallies]):
        tally = tallies.get(id)
        pending = Selection(queue_pk=queue.pk, section="for_me", reviewer_id=id).conditions()
        listed.append(
            replies.Reviewer.of(
                identity_id=id,
                name=tally.name if tally else names.get(id),
                is_on_roster=id in roster,
                completed_count=tally.completed if tally else 0,
                last_active_at=tally and tally.last_at,
                pending_count=await database.read(review_items.count, *pending),
            )
        )
    return Page(items=listed, next_cursor=None)


@router.post(f"{PLATFORM}/reviewers", dependencies=EDITORS, status_code=201)
@Described(errors={400: Error})
async def add_reviewer(
    workspace: TheWorkspace, queue: TheQueue, body: NewReviewer
) -> replies.Identity:
    keys = await workspace.keys.all()
    if not any(key.id == body.identity_id and key.role != Role.INGEST for key in keys):
        raise HTTPException(400, "`identity_id` must be the id of an API key that can review.")
    await workspace.database.write(review_queues.enrol, queue.id, body.identity_id, is_in=True)
    return replies.Identity.of(body)


@router.delete(PLATFORM + "/reviewers/{identity_id}", dependencies=EDITORS, status_code=204)
async def remove_reviewer(database: TheDatabase, queue: TheQueue, identity_id: str) -> None:
    await database.write(review_queues.enrol, queue.id, identity_id, is_in=False)


def _say(
    connection: Connection,
    queue: Queue,
    item_id: str,
    key: str,
    author: Author,
    said: Said,
    *,
    is_final: bool = False,
) -> replies.KeyReviews:
    if len(said.values) > 1:
        raise Invalid("tracejudge takes one category for each key.")
    item = review_items.get(connection, item_id, queue.pk)
    value = said.values[0] if said.values else said.value
    answering.answer_one(connection, queue, item, key, author, said.score, value, is_final=is_final)
    return _of_key(key, labels.of_item(connection, item))


def _reviews(connection: Connection, item: Item) -> replies.Reviews:
    if not (completed := reviews.completions(connection, [item])[item.pk]):
        raise NotFound("Nobody has completed this item yet.")
    given = labels.of_item(connection, item)
    keys = dict.fromkeys(label.key.removesuffix(FINAL) for label in given)
    reviewers = [
        replies.Completion.of(identity_id=id, ls_user_id=id, name=name, completed_at=at)
        for id, name, at in completed
    ]
    return replies.Reviews(keys=[_of_key(key, given) for key in keys], reviewers=reviewers)


def _of_key(key: str, given: list[Label]) -> replies.KeyReviews:
    by_author = {label.author.id: _answer(label) for label in given if label.key == key}
    final = next((label for label in reversed(given) if label.key == key + FINAL), None)
    votes = Counter(map(dumps, by_author.values()))
    majority = (said for said in by_author.values() if 2 * votes[dumps(said)] > len(by_author))
    return replies.KeyReviews.of(
        key=key,
        state="none" if len(by_author) < 2 else "agreed" if len(votes) == 1 else "disagreed",
        answer=_answer(final) if final else next(majority, None),
        reviews=[{"ls_user_id": id, "answer": said} for id, said in by_author.items()],
        has_final=final is not None,
        final=final and _answer(final),
        final_set_by=final and final.author.id,
        final_set_at=final and final.given_at,
    )


def _answer(label: Label) -> JsonObject:
    return {"score": label.score, "value": None if label.value is None else as_text(label.value)}
