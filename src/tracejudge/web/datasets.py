"""Datasets, their examples, and their experiments side by side."""

from typing import Annotated, NamedTuple

from fastapi import Query, Request, Response

from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.store.datasets import datasets, examples, experiments
from tracejudge.store.datasets.examples import ExampleQuery
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.paging import Window
from tracejudge.web.routing import PageNumber, TheDatabase, TheDataset, new_router

MOST_COMPARED = 6
MOST_KEYS = 40

router = new_router()


class FeedbackKeys(NamedTuple):
    by_example: list[str]
    overall: list[str]
    left_out: int


@router.get("/datasets")
async def list_datasets(
    request: Request, database: TheDatabase, q: str = "", page: PageNumber = 1
) -> Response:
    window = Window(page)
    found = await database.read(
        datasets.search, name_contains=q.strip(), limit=window.limit, offset=window.offset
    )
    return render(
        request,
        "datasets/table.html" if is_from_script(request) else "datasets/list.html",
        page=window.page(found),
        usage=await database.read(datasets.usage, [dataset.id for dataset in found]),
        q=q,
    )


@router.get("/datasets/{dataset_id}")
async def open_dataset(request: Request, dataset: TheDataset) -> Response:
    return redirect(request, f"/ui/datasets/{dataset.id}/examples")


@router.get("/datasets/{dataset_id}/examples")
async def list_examples(
    request: Request, database: TheDatabase, dataset: TheDataset, page: PageNumber = 1
) -> Response:
    window, query = Window(page), ExampleQuery(dataset_id=dataset.id)
    found = await database.read(examples.search, query, window.limit, window.offset)
    return render(
        request,
        "datasets/examples.html",
        dataset=dataset,
        page=window.page(found),
        total=await database.read(examples.count, query),
    )


@router.get("/datasets/{dataset_id}/examples/{example_id}")
async def show_example(
    request: Request,
    database: TheDatabase,
    dataset: TheDataset,
    example_id: str,
    as_of: Annotated[int | None, Query(ge=0, lt=2**62)] = None,
) -> Response:
    query = ExampleQuery(dataset_id=dataset.id, ids=[example_id], as_of=as_of)
    if not (found := await database.read(examples.search, query)):
        raise NotFound(f"The dataset '{dataset.name}' has no example {example_id}.")
    return render(request, "datasets/example.html", dataset=dataset, example=found[0])


@router.get("/datasets/{dataset_id}/experiments")
async def list_experiments(
    request: Request, database: TheDatabase, dataset: TheDataset, page: PageNumber = 1
) -> Response:
    window = Window(page, size=15)
    every = await database.read(experiments.of_dataset, dataset.id)
    shown = window.page(every[window.offset :])
    summaries = await database.read(experiments.summarise, shown.items)
    return render(
        request,
        "datasets/experiments.html",
        dataset=dataset,
        page=shown,
        summaries=summaries,
        total=len(every),
        keys=_keys_of(summaries),
    )


@router.get("/datasets/{dataset_id}/compare")
async def compare_experiments(
    request: Request,
    database: TheDatabase,
    dataset: TheDataset,
    experiment: Annotated[list[str], Query(default_factory=list)],
    page: PageNumber = 1,
) -> Response:
    """The oldest is the baseline. With none named, the latest two are compared."""
    if len(experiment) > MOST_COMPARED:
        raise Invalid(f"Choose at most {MOST_COMPARED} experiments to compare.")
    found = await database.read(experiments.of_dataset, dataset.id, experiment)
    if not found:
        return redirect(request, f"/ui/datasets/{dataset.id}/experiments")
    chosen = sorted(found if experiment else found[:2], key=lambda project: project.pk)
    window = Window(page)
    rows = await database.read(
        experiments.side_by_side, dataset.id, chosen, limit=window.limit, offset=window.offset
    )
    summaries = await database.read(experiments.summarise, chosen)
    return render(
        request,
        "datasets/compare.html",
        dataset=dataset,
        page=window.page(rows),
        summaries=summaries,
        keys=_keys_of(summaries),
    )


def _keys_of(summaries: list[experiments.Summary]) -> FeedbackKeys:
    by_example = sorted({key for summary in summaries for key in summary.feedback})
    overall = sorted({key for summary in summaries for key in summary.overall})
    left_out = len(by_example[MOST_KEYS:] + overall[MOST_KEYS:])
    return FeedbackKeys(by_example[:MOST_KEYS], overall[:MOST_KEYS], left_out)
