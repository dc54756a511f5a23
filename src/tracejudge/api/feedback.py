"""Feedback."""

from datetime import datetime
from typing import Any

from fastapi import HTTPException, Request, Response

from tracejudge.access.keys import Role
from tracejudge.api.replies import Empty
from tracejudge.api.replies import traces as replies
from tracejudge.api.replies.ingest import FeedbackChange, NewFeedback
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    ANY_KEY,
    READERS,
    Id,
    Ids,
    Limit,
    Offset,
    TheDatabase,
    Words,
    new_router,
    refusing,
    time_in,
)
from tracejudge.domain.jsontext import JsonObject, as_text
from tracejudge.ingest.feedback import read_feedback, read_score
from tracejudge.review import sent
from tracejudge.rules.wire import feedback_entry
from tracejudge.store.review import labels
from tracejudge.store.tracing import feedback

router = new_router("feedback")


@router.post("/v1/feedback", dependencies=ANY_KEY, response_model=replies.Feedback)
@Described(body=NewFeedback)
async def create_feedback(
    request: Request, database: TheDatabase, body: dict[str, Any]
) -> Response:
    """Its run need not have arrived yet."""
    entry = read_feedback(body)
    await database.read(feedback.check_target, entry)
    return reply(feedback_entry(await database.write(sent.save, entry, request.auth)))


_NOT_FILTERED_BY = refusing(
    "has_comment", "has_score", "level", "user", "comparative_experiment_id"
)


@router.get(
    "/v1/feedback", dependencies=READERS + _NOT_FILTERED_BY, response_model=list[replies.Feedback]
)
async def list_feedback(
    database: TheDatabase,
    run: Ids,
    session: Ids,
    key: Words,
    source: Words,
    feedback_thread_id: Words,
    min_created_at: datetime | None = None,
    max_created_at: datetime | None = None,
    include_superseded: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """Newest first, as on LangSmith. To page while more arrives, give `max_created_at`."""
    found = await database.read(
        feedback.search,
        run_ids=run,
        thread_ids=feedback_thread_id,
        project_ids=session,
        keys=key,
        source_types=source,
        min_created=time_in(min_created_at),
        max_created=time_in(max_created_at),
        include_superseded=include_superseded,
        limit=limit,
        offset=offset,
        newest_first=True,
    )
    return reply([feedback_entry(entry) for entry in found])


@router.get(
    "/v1/feedback/{feedback_id}",
    dependencies=READERS,
    response_model=replies.Feedback,
    summary="Read feedback",
)
async def read_one_feedback(database: TheDatabase, feedback_id: Id) -> Response:
    return reply(feedback_entry(await database.read(feedback.get, feedback_id)))


@router.patch("/v1/feedback/{feedback_id}", dependencies=READERS, response_model=replies.Feedback)
@Described(body=FeedbackChange)
async def update_feedback(
    request: Request, database: TheDatabase, feedback_id: Id, body: dict[str, Any]
) -> Response:
    """Takes `score`, `value`, `comment` and `correction`. Null clears a field."""
    changes: JsonObject = {name: body[name] for name in ("value", "correction") if name in body}
    if "score" in body:
        changes["score"] = read_score(body["score"])
    if "comment" in body:
        changes["comment"] = None if body["comment"] is None else as_text(body["comment"])
    label = await database.read(labels.by_id, feedback_id)
    if label and label.author.id != request.auth.id:
        raise HTTPException(403, f"This label is {label.author.name}'s. Give your own instead.")
    return reply(
        feedback_entry(await database.write(sent.update, feedback_id, changes, request.auth))
    )


@router.delete("/v1/feedback/{feedback_id}", dependencies=READERS)
async def delete_feedback(request: Request, database: TheDatabase, feedback_id: Id) -> Empty:
    label = await database.read(labels.by_id, feedback_id)
    if request.auth.role == Role.REVIEWER and not (label and label.author.id == request.auth.id):
        raise HTTPException(403, "A reviewer can delete only their own labels.")
    if label:
        await database.write(labels.withdraw, label)
    else:
        await database.write(feedback.delete, feedback_id)
    return Empty()
