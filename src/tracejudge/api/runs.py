"""Reading runs and traces, in LangSmith's classic and v2 forms."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import HTTPException, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from tracejudge.api import run_views
from tracejudge.api.replies import Page
from tracejudge.api.replies import traces as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import (
    A_FILE,
    MAX_PAGE,
    READERS,
    Id,
    Limit,
    TheWorkspace,
    Words,
    download,
    new_router,
    time_in,
)
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Filters
from tracejudge.rules.workspace import Workspace
from tracejudge.store.tracing import run_stats, runs
from tracejudge.store.tracing.runs import Position, RunQuery

router = new_router("runs")

IdList = Annotated[list[Id] | None, Field(max_length=10 * MAX_PAGE)]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE)]


class FilteredQuery(BaseModel):
    filter: str | None = None
    trace_filter: str | None = None
    tree_filter: str | None = None
    cursor: str | None = None
    ai_search: None = None
    """Not supported. Refused, because ignoring it would return runs that were not asked for."""
    sem_filter: None = None
    min_feedback_modified_at: None = None
    max_feedback_modified_at: None = None

    def filters(self, thread_filter: str | None = None) -> Filters:
        texts = self.model_dump(include={"filter", "trace_filter", "tree_filter"})
        return Filters(**texts, thread_filter=thread_filter)

    @property
    def after(self) -> Position | None:
        return Position.parse(self.cursor) if self.cursor else None


class WindowedQuery(FilteredQuery):
    min_start_time: datetime | None = None
    max_start_time: datetime | None = None

    def window(self, *, names_its_runs: bool = False) -> tuple[int | None, int | None]:
        """As in LangSmith, the last day unless the query says otherwise."""
        start, end = time_in(self.min_start_time), time_in(self.max_start_time)
        if start is None and not names_its_runs:
            start = (end or clock.now()) - clock.DAY
        return start, end


class ClassicQuery(FilteredQuery):
    session: IdList = None
    id: IdList = None
    reference_example: IdList = None
    trace: Id | None = None
    parent_run: Id | None = None
    run_type: str | None = None
    is_root: bool | None = None
    execution_order: Literal[1] | None = None
    """How older clients ask for root runs."""
    error: bool | None = None
    query: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    select: list[str] | None = None
    order: Literal["asc", "desc"] = "desc"
    limit: Annotated[int, Field(ge=1)] | None = None

    def to_query(self) -> RunQuery:
        if not (self.session or self.id or self.trace or self.parent_run or self.reference_example):
            raise Invalid("Name a project, a trace, a parent, an example or some run ids.")
        return RunQuery(
            project_ids=self.session or (),
            ids=self.id or (),
            example_ids=self.reference_example or (),
            trace_ids=[self.trace] if self.trace else (),
            parent_id=self.parent_run,
            run_type=self.run_type and self.run_type.lower(),
            is_root=True if self.execution_order else self.is_root,
            has_error=self.error,
            text=self.query,
            min_start=time_in(self.start_time),
            max_start=time_in(self.end_time),
            filters=self.filters(),
            oldest_first=self.order == "asc",
        )


class RunsQuery(WindowedQuery):
    project_ids: IdList = None
    reference_dataset_id: Id | None = None
    ids: IdList = None
    reference_examples: IdList = None
    trace_id: Id | None = None
    run_type: str | None = None
    is_root: bool | None = None
    has_error: bool | None = None
    selects: list[str] = []
    page_size: PageSize = 100


class TracesQuery(WindowedQuery):
    project_id: Id
    trace_ids: IdList = None
    selects: list[str] = []
    page_size: PageSize = 20


async def page_of_runs(
    workspace: Workspace,
    query: RunQuery,
    fields: run_views.Fields,
    size: int,
    after: Position | None,
) -> tuple[list[JsonObject], str | None]:
    """The runs as shown, and the cursor of the next page if there is one."""

    def read(connection: Connection) -> tuple[list[JsonObject], str | None]:
        found = runs.search(connection, query, size + 1, after)
        cursor = str(runs.position(found[size - 1])) if len(found) > size else None
        return run_views.show(connection, workspace.vault, found[:size], fields), cursor

    return await workspace.database.read(read)


async def _one_run(workspace: Workspace, id: str, fields: run_views.Fields) -> Response:
    run = await workspace.database.read(runs.get, id)
    return reply((await workspace.database.read(run_views.show, workspace.vault, [run], fields))[0])


@router.post("/v1/runs/query", dependencies=READERS, response_model=replies.Runs)
async def query_runs(workspace: TheWorkspace, body: ClassicQuery) -> Response:
    fields = run_views.CLASSIC
    if body.select:
        always = (*run_views.CLASSIC_REQUIRED, "thread_id", "dotted_order")
        fields = run_views.only(fields, body.select, always)
    size = min(body.limit or 100, MAX_PAGE)
    found, cursor = await page_of_runs(workspace, body.to_query(), fields, size, body.after)
    return reply({"runs": found, "cursors": {"next": cursor, "prev": None}})


@router.post("/v1/runs/stats", dependencies=READERS, response_model=replies.RunStats)
async def read_run_stats(workspace: TheWorkspace, body: ClassicQuery) -> Response:
    return reply(await workspace.database.read(run_stats.summarise, body.to_query()))


@router.get("/v1/runs/{run_id}", dependencies=READERS, response_model=replies.Run)
async def read_run(workspace: TheWorkspace, run_id: Id) -> Response:
    return await _one_run(workspace, run_id, run_views.CLASSIC)


@router.post("/v2/runs/query", dependencies=READERS, response_model=Page[replies.RunV2])
async def query_runs_v2(workspace: TheWorkspace, body: RunsQuery) -> Response:
    start, end = body.window(names_its_runs=bool(body.ids or body.trace_id))
    query = RunQuery(
        project_ids=body.project_ids or (),
        dataset_id=body.reference_dataset_id,
        ids=body.ids or (),
        example_ids=body.reference_examples or (),
        trace_ids=[body.trace_id] if body.trace_id else (),
        run_type=body.run_type and body.run_type.lower(),
        is_root=body.is_root,
        has_error=body.has_error,
        min_start=start,
        max_start=end,
        filters=body.filters(),
    )
    fields = run_views.only(run_views.V2, body.selects)
    found, cursor = await page_of_runs(workspace, query, fields, body.page_size, body.after)
    return reply({"items": found, "next_cursor": cursor})


@router.get("/v2/runs/{run_id}", dependencies=READERS, response_model=replies.RunV2)
async def read_run_v2(workspace: TheWorkspace, run_id: Id, selects: Words) -> Response:
    return await _one_run(workspace, run_id, run_views.only(run_views.V2, selects))


@router.get("/v2/runs/{run_id}/url", dependencies=READERS)
async def read_run_url(workspace: TheWorkspace, run_id: Id) -> replies.RunUrl:
    """The address of its page. The run need not have arrived yet."""
    return replies.RunUrl(url=workspace.links.page("runs", run_id))


@router.post("/v2/traces/query", dependencies=READERS, response_model=Page[replies.Trace])
async def query_traces(workspace: TheWorkspace, body: TracesQuery) -> Response:
    start, end = body.window(names_its_runs=bool(body.trace_ids))
    query = RunQuery(
        project_ids=[body.project_id],
        trace_ids=body.trace_ids or (),
        is_root=True,
        min_start=start,
        max_start=end,
        filters=body.filters(),
    )
    fields = run_views.only(run_views.V2, body.selects, ("id", "total_tokens"))
    found, cursor = await page_of_runs(workspace, query, fields, body.page_size, body.after)
    items = [
        {"root_run": root, "trace_aggregates": {"total_tokens": root["total_tokens"]}}
        for root in found
    ]
    return reply({"items": items, "next_cursor": cursor})


@router.get("/v2/traces/{trace_id}/runs", dependencies=READERS, response_model=Page[replies.RunV2])
async def list_trace_runs(
    workspace: TheWorkspace,
    trace_id: Id,
    selects: Words,
    filter: str | None = None,
    cursor: str | None = None,
    min_start_time: datetime | None = None,
    max_start_time: datetime | None = None,
    page_size: Limit = MAX_PAGE,
) -> Response:
    query = RunQuery(
        trace_ids=[trace_id],
        min_start=time_in(min_start_time),
        max_start=time_in(max_start_time),
        filters=Filters(filter=filter),
        oldest_first=True,
    )
    fields = run_views.only(run_views.V2, selects)
    after = Position.parse(cursor) if cursor else None
    found, cursor = await page_of_runs(workspace, query, fields, page_size, after)
    return reply({"items": found, "next_cursor": cursor})


@router.get("/v1/attachment")
@Described(gives=A_FILE)
async def download_attachment(workspace: TheWorkspace, token: str = "") -> Response:
    """`token` comes in the link that a run's reader was given, and is good for an hour."""
    if not (grant := workspace.vault.redeem("attachment", token)):
        raise HTTPException(401, "This link is wrong or has expired. Read the run again.")
    attachment = await workspace.database.read(runs.attachment, *grant)
    return download(attachment.content)
