"""Experiments' results, example by example and in summary."""

from typing import Annotated

from fastapi import Response
from pydantic import BaseModel, Field, field_validator
from sqlalchemy import Connection

from tracejudge.api import examples, run_views
from tracejudge.api.replies import Page
from tracejudge.api.replies import datasets as replies
from tracejudge.api.route import reply
from tracejudge.api.routing import MAX_PAGE, READERS, Id, Ids, TheDatabase, TheWorkspace, new_router
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.rules.workspace import Workspace
from tracejudge.store.datasets import experiments

router = new_router("experiments")

_Ids = Annotated[list[Id], Field(max_length=MAX_PAGE)]
_PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE)]
_Offset = Annotated[int, Field(ge=0, le=10**9)]


class ResultsQuery(BaseModel):
    example_ids: _Ids = []
    filters: None = None
    example_filter: None = None
    sort: None = None
    comparative_experiment_id: None = None

    @field_validator(
        "filters", "example_filter", "sort", "comparative_experiment_id", mode="before"
    )
    @classmethod
    def _refuse(cls, given: Json) -> None:
        """Ignoring one would return rows that were not asked for."""
        if given:
            raise Invalid("This is not supported. To filter an experiment's runs, query its runs.")


class ClassicResultsQuery(ResultsQuery):
    session_ids: _Ids
    limit: _PageSize = 100
    offset: _Offset = 0


class ResultsQueryV2(ResultsQuery):
    experiment_ids: _Ids = []
    selects: list[str] = []
    page_size: _PageSize = 20
    cursor: _Offset | None = None


@router.post(
    "/v1/datasets/{dataset_id}/runs", dependencies=READERS, response_model=list[replies.Result]
)
async def query_results(
    workspace: TheWorkspace, dataset_id: Id, body: ClassicResultsQuery
) -> Response:
    page = slice(body.offset, body.offset + body.limit)
    fields = run_views.CLASSIC
    return reply(await _rows(workspace, dataset_id, body.session_ids, body, fields, page))


@router.post(
    "/v2/datasets/{dataset_id}/experiment-runs",
    dependencies=READERS,
    response_model=Page[replies.ResultV2],
)
async def query_results_v2(
    workspace: TheWorkspace, dataset_id: Id, body: ResultsQueryV2
) -> Response:
    start, size = body.cursor or 0, body.page_size
    page, fields = slice(start, start + size + 1), run_views.only(run_views.V2, body.selects)
    rows = await _rows(workspace, dataset_id, body.experiment_ids, body, fields, page)
    following = str(start + size) if len(rows) > size else None
    return reply({"items": rows[:size], "next_cursor": following})


@router.get(
    "/v1/datasets/{dataset_id}/experiments",
    dependencies=READERS,
    response_model=list[replies.Experiment],
)
async def compare_experiments(database: TheDatabase, dataset_id: Id, id: Ids) -> Response:
    """Each experiment's feedback by key, and its totals. With no `id`, all of them."""
    chosen = await database.read(experiments.of_dataset, dataset_id, id)
    return reply(
        [
            {"id": experiment.id, "name": experiment.name, **totals}
            | {"feedback_stats": feedback, "session_feedback_stats": overall}
            for experiment, feedback, overall, totals in await database.read(
                experiments.summarise, chosen
            )
        ]
    )


async def _rows(
    workspace: Workspace,
    dataset_id: str,
    experiment_ids: list[str],
    query: ResultsQuery,
    fields: run_views.Fields,
    page: slice,
) -> list[JsonObject]:
    def read(connection: Connection) -> list[JsonObject]:
        rows = experiments.side_by_side(
            connection,
            dataset_id,
            experiments.of_dataset(connection, dataset_id, experiment_ids),
            example_ids=query.example_ids,
            limit=page.stop - page.start,
            offset=page.start,
        )
        answers = [run for row in rows for cell in row.cells for run in cell.runs]
        shown = iter(run_views.show(connection, workspace.vault, answers, fields))
        return [
            examples.shown(workspace.vault, row.example)
            | {"runs": [next(shown) for cell in row.cells for _ in cell.runs]}
            for row in rows
        ]

    return await workspace.database.read(read)
