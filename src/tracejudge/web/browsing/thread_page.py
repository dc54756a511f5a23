"""A thread's page: the conversation as a judge reads it, turn by turn."""

from collections import defaultdict
from typing import Any, NamedTuple

from fastapi import Request, Response
from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.messages import Message
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import Run
from tracejudge.domain.state.transcripts import exchanges_by_turn
from tracejudge.store.browsing import traces
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.tracing import feedback, runs, threads
from tracejudge.web.browsing import rows, verdicts
from tracejudge.web.browsing.viewing import show
from tracejudge.web.routing import PageNumber, TheDatabase, TheProject, new_router

TURNS_PER_PAGE = 50

router = new_router()


class Turn(NamedTuple):
    number: int
    run: Run
    messages: list[Message]
    """What it added to the conversation."""
    cells: dict[Column, list[Feedback]]


@router.get("/projects/{project_id}/thread")
async def show_thread(
    request: Request, database: TheDatabase, project: TheProject, id: str, page: PageNumber = 1
) -> Response:
    said = await database.read(verdicts.of_thread, project, id)
    conversation = await database.read(_conversation, project, id, page)
    return await show(
        request, "thread", project=project, thread_id=id, page=page, verdicts=said, **conversation
    )


@router.get("/projects/{project_id}/thread/answers")
async def show_answers(
    request: Request, database: TheDatabase, project: TheProject, id: str
) -> Response:
    said = await database.read(verdicts.of_thread, project, id)
    return await show(request, "verdicts", verdicts=said, project=project, thread_id=id)


def _conversation(connection: Connection, project: Project, id: str, page: int) -> dict[str, Any]:
    found = threads.turns_of(connection, project.pk, [id], with_payload=False)
    every: list[Run] = next(iter(found.values()), [])
    first = (page - 1) * TURNS_PER_PAGE
    if first >= len(every):
        raise NotFound(f"This thread has no turn {first + 1}.")
    # The turn before the page tells what is history in the page's first.
    since = max(0, first - 1)
    ids = [turn.id for turn in every[since : first + TURNS_PER_PAGE]]
    loaded = runs.search(connection, runs.RunQuery(ids=ids, oldest_first=True), None)
    traces.fill_hollow(connection, loaded)
    on_turn = defaultdict(list)
    for entry in feedback.search(connection, run_ids=ids):
        if entry.thread_id is None:
            on_turn[entry.run_id].append(entry)
    turns = [
        Turn(
            number,
            run,
            [m for each in begun for m in each.messages()],
            rows.cells_of(on_turn[run.id]),
        )
        for number, (run, begun) in enumerate(
            zip(loaded, exchanges_by_turn(loaded), strict=True), since + 1
        )
        if number > first
    ]
    return {"turns": turns, "totals": rows.Totals(every)}
