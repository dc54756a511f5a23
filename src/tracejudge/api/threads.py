"""Reading threads."""

import statistics
from dataclasses import replace
from typing import Literal

from fastapi import Response
from sqlalchemy import Connection

from tracejudge.api import run_views
from tracejudge.api.replies import Page
from tracejudge.api.replies import traces as replies
from tracejudge.api.route import reply
from tracejudge.api.routing import (
    READERS,
    Id,
    Limit,
    TheDatabase,
    TheWorkspace,
    Words,
    new_router,
    time_out,
)
from tracejudge.api.runs import PageSize, WindowedQuery, page_of_runs
from tracejudge.domain.errors import NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Filters
from tracejudge.domain.runs import Run
from tracejudge.store.tracing import feedback_stats, projects, runs, threads
from tracejudge.store.tracing.runs import Position, RunQuery

router = new_router("threads")


class ThreadsQuery(WindowedQuery):
    project_id: Id
    thread_filter: str | None = None
    page_size: PageSize = 20


@router.post("/v2/threads/query", dependencies=READERS, response_model=Page[replies.Thread])
async def query_threads(database: TheDatabase, body: ThreadsQuery) -> Response:
    filters, (start, end), size = body.filters(body.thread_filter), body.window(), body.page_size

    def read(connection: Connection) -> JsonObject:
        pk = projects.get(connection, body.project_id).pk
        found = threads.search(
            connection, pk, filters, size + 1, body.after, min_start=start, max_start=end
        )
        cursor = str(runs.position(found[size - 1][-1])) if len(found) > size else None
        return {"items": _summaries(connection, pk, found[:size]), "next_cursor": cursor}

    return reply(await database.read(read))


@router.get(
    "/v2/threads/{thread_id:path}/traces", dependencies=READERS, response_model=Page[replies.Turn]
)
async def list_thread_traces(
    workspace: TheWorkspace,
    thread_id: str,
    project_id: Id,
    selects: Words,
    filter: str | None = None,
    trace_filter: str | None = None,
    tree_filter: str | None = None,
    cursor: str | None = None,
    page_size: Limit = 20,
) -> Response:
    whole = RunQuery(project_ids=[project_id], thread_id=thread_id, is_root=True, oldest_first=True)
    turns = await workspace.database.read(runs.search, whole, None, with_payload=False)
    numbers = {turn.id: number for number, turn in enumerate(turns, 1)}
    fields = run_views.V2 | {
        "latency": lambda run, _: run.latency,
        "turn_number": lambda run, _: numbers.get(run.id),
    }
    filters = Filters(filter=filter, trace_filter=trace_filter, tree_filter=tree_filter)
    found, cursor = await page_of_runs(
        workspace,
        replace(whole, filters=filters),
        run_views.only(fields, selects, ("trace_id", "thread_id")),
        page_size,
        Position.parse(cursor) if cursor else None,
    )
    return reply({"items": found, "next_cursor": cursor})


@router.get(
    "/v2/threads/{thread_id:path}/stats", dependencies=READERS, response_model=replies.ThreadStats
)
async def read_thread_stats(
    database: TheDatabase, thread_id: str, session_id: Id, filter: str | None = None
) -> Response:
    project = await database.read(projects.get, session_id)
    query = RunQuery(
        project_ids=[session_id],
        thread_id=thread_id,
        is_root=True,
        filters=Filters(filter=filter),
        oldest_first=True,
    )
    if not (turns := await database.read(runs.search, query, None, with_payload=False)):
        raise NotFound(f"The project has no thread '{thread_id}'.")
    stats = await database.read(feedback_stats.of_threads, project.pk, [thread_id])
    return reply(
        _totals(turns)
        | {
            "turns": len(turns),
            "first_start_time": time_out(turns[0].start_time),
            "last_start_time": time_out(turns[-1].start_time),
            "latency_p50_seconds": _latency(turns, 50),
            "latency_p99_seconds": _latency(turns, 99),
            "feedback_stats": stats.get(thread_id, {}),
        }
    )


def _summaries(connection: Connection, project_pk: int, found: list[list[Run]]) -> list[JsonObject]:
    stats = feedback_stats.of_threads(connection, project_pk, [t[0].thread_id or "" for t in found])
    ends = RunQuery(ids=[turn.id for turns in found for turn in (turns[0], turns[-1])])
    payloads = {run.id: run.payload for run in runs.search(connection, ends, None)} if found else {}
    return [
        _totals(turns)
        | {
            "thread_id": turns[0].thread_id,
            "count": len(turns),
            "num_errored_turns": sum(turn.status == "error" for turn in turns),
            "first_trace_id": turns[0].trace_id,
            "last_trace_id": turns[-1].trace_id,
            "trace_id": turns[-1].trace_id,
            "start_time": time_out(turns[0].start_time),
            "min_start_time": time_out(turns[0].start_time),
            "max_start_time": time_out(turns[-1].start_time),
            "latency_p50": _latency(turns, 50),
            "latency_p99": _latency(turns, 99),
            "first_inputs": run_views.preview(payloads[turns[0].id].inputs),
            "last_outputs": run_views.preview(payloads[turns[-1].id].outputs),
            "last_error": payloads[turns[-1].id].error,
            "feedback_stats": stats.get(turns[0].thread_id or "", {}),
        }
        for turns in found
    ]


def _totals(turns: list[Run]) -> JsonObject:
    return {
        "prompt_tokens": sum(turn.input_tokens or 0 for turn in turns),
        "completion_tokens": sum(turn.output_tokens or 0 for turn in turns),
        "total_tokens": sum(turn.total_tokens or 0 for turn in turns),
        "last_end_time": time_out(max((t.end_time for t in turns if t.end_time), default=None)),
    }


def _latency(turns: list[Run], percentile: Literal[50, 99]) -> float | None:
    seconds = [turn.latency for turn in turns if turn.latency is not None]
    if len(seconds) < 2:
        return seconds[0] if seconds else None
    return statistics.quantiles(seconds, n=100, method="inclusive")[percentile - 1]
