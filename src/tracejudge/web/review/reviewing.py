"""The review page, and labelling one answer from any other."""

from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, Json
from sqlalchemy import Connection

from tracejudge.access.keys import digest
from tracejudge.domain import clock
from tracejudge.domain.review import Item, Queue
from tracejudge.domain.state.transcripts import exchanges_in
from tracejudge.review import answering, sheets
from tracejudge.review.answering import Given, Reviewer
from tracejudge.review.sent import author_of
from tracejudge.rules.reports import sampling
from tracejudge.store.browsing import traces
from tracejudge.store.review import review_items, reviews
from tracejudge.store.tracing import runs
from tracejudge.web import cookies
from tracejudge.web.browsing.passages import render_clipped
from tracejudge.web.browsing.thread_page import TURNS_PER_PAGE
from tracejudge.web.browsing.viewing import HELPERS
from tracejudge.web.pages import render
from tracejudge.web.review.queues import TheQueue
from tracejudge.web.routing import REVIEWERS, TheDatabase, TheForm, filled_in, new_router

router = new_router()


class Move(BaseModel):
    """With nothing set, it only asks for an item."""

    complete: str | None = None
    answers: Json[list[Given]] = []
    skip: str | None = None
    undo: str | None = None
    unskip: bool = False


class Release(BaseModel):
    held_until: int = Field(ge=0, le=clock.LATEST)


def _reviewer(request: Request) -> Reviewer:
    return Reviewer(author_of(request.auth), digest("holder " + cookies.session_of(request)))


@router.get("/queues/{queue_id}/review")
async def show_review(request: Request, queue: TheQueue) -> Response:
    """Its script asks for the first item, so that following a link reserves nothing."""
    return render(request, "review/review.html", queue=queue)


@router.post("/queues/{queue_id}/review", dependencies=REVIEWERS)
async def move_on(
    request: Request, database: TheDatabase, queue: TheQueue, form: TheForm
) -> Response:
    item = await database.write(_move, queue, _reviewer(request), filled_in(Move, form))
    query = urlencode({"item": item.id} if item else {})
    return RedirectResponse(f"/ui/queues/{queue.id}/sheet?{query}", 303)


@router.post("/queues/{queue_id}/release", dependencies=REVIEWERS)
async def release(request: Request, database: TheDatabase, form: TheForm) -> Response:
    held_until = filled_in(Release, form).held_until
    await database.write(reviews.release, _reviewer(request).holder, held_until)
    return Response(status_code=204)


@router.get("/queues/{queue_id}/sheet")
async def show_sheet(
    request: Request, database: TheDatabase, queue: TheQueue, item: str = ""
) -> Response:
    progress = (await database.read(review_items.progress, [queue.pk]))[queue.pk]
    if not item:
        skipped = await database.read(reviews.count_skipped, queue.pk, _reviewer(request).holder)
        rules = await database.read(sampling.rules_of, queue)
        return render(
            request,
            "review/rest.html",
            queue=queue,
            progress=progress,
            skipped=skipped,
            rules=rules,
        )
    values = await database.read(_sheet, queue, item) | HELPERS
    return await render_clipped(
        request, "review/sheet.html", queue=queue, progress=progress, **values
    )


@router.post("/answers/{answer_id}/label", dependencies=REVIEWERS)
async def label_answer(
    request: Request, database: TheDatabase, form: TheForm, answer_id: str
) -> Response:
    given = form.get("label", "")
    await database.write(answering.correct, answer_id, author_of(request.auth), given)
    return Response(status_code=204)


def _move(connection: Connection, queue: Queue, reviewer: Reviewer, move: Move) -> Item | None:
    if move.undo:
        return answering.undo(connection, queue, move.undo, reviewer)
    if move.complete:
        answering.complete(connection, queue, move.complete, reviewer, move.answers)
    elif move.skip:
        answering.skip(connection, queue, move.skip, reviewer)
    elif move.unskip:
        reviews.forget_skips(connection, queue.pk, reviewer.holder)
    return answering.next_item(connection, queue, reviewer)


def _sheet(connection: Connection, queue: Queue, item_id: str) -> dict[str, Any]:
    item = review_items.get(connection, item_id, queue.pk)
    sheet = sheets.of_item(connection, queue, item)
    latest = runs.RunQuery(ids=[run.id for run in sheet.runs[-TURNS_PER_PAGE:]], oldest_first=True)
    shown = runs.search(connection, latest, None)
    traces.fill_hollow(connection, shown)
    exchanges = exchanges_in(shown) if item.is_thread else []
    return {
        "item": item,
        "sheet": sheet,
        "shown": shown,
        "messages": [message for each in exchanges for message in each.messages()],
    }
