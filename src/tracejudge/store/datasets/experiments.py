"""A dataset's experiments side by side, by feedback key: in summary, and example by example."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.datasets import Example
from tracejudge.domain.errors import NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import Run
from tracejudge.store.datasets import datasets
from tracejudge.store.datasets import examples as example_store
from tracejudge.store.schema import examples, runs
from tracejudge.store.tracing import feedback_stats, projects, run_stats
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing.feedback_stats import Stats


class Summary(NamedTuple):
    experiment: Project
    feedback: Stats
    """By key, over its answers to the examples."""
    overall: Stats
    """By key, what summary evaluators said of the experiment as a whole."""
    totals: JsonObject
    """Runs, errors, latency and tokens, as in `run_stats`."""


class Cell(NamedTuple):
    """What one experiment made of one example."""

    runs: list[Run]
    """One for each repetition, and none if it left the example out."""
    feedback: Stats


class Row(NamedTuple):
    example: Example
    """As the latest of these runs was given it."""
    cells: list[Cell]
    """In the order of the experiments."""


def of_dataset(connection: Connection, dataset_id: str, ids: Sequence[str] = ()) -> list[Project]:
    """The experiments with these ids, in that order. With no ids, all of them, newest first."""
    dataset = datasets.get(connection, dataset_id)
    found = {p.id: p for p in projects.search(connection, ids=list(ids), dataset_id=dataset_id)}
    if missing := [id for id in ids if id not in found]:
        raise NotFound(f"The dataset '{dataset.name}' has no experiment {missing[0]}.")
    return [found[id] for id in dict.fromkeys(ids or found)]


def summarise(connection: Connection, experiments: Sequence[Project]) -> list[Summary]:
    summaries = []
    for experiment in experiments:
        roots = run_store.RunQuery(project_ids=[experiment.id], is_root=True)
        totals = run_stats.summarise(connection, roots)
        overall = feedback_stats.of_whole_project(connection, experiment.pk)
        summaries.append(Summary(experiment, totals.pop("feedback_stats"), overall, totals))
    return summaries


def side_by_side(
    connection: Connection,
    dataset_id: str,
    experiments: Sequence[Project],
    *,
    example_ids: Collection[str] = (),
    limit: int = 100,
    offset: int = 0,
) -> list[Row]:
    """In the dataset's order, each example that any of them answered, even if deleted since."""
    is_answer = runs.c.project_pk.in_([p.pk for p in experiments]) & runs.c.is_root & runs.c.posted
    # The concatenation keeps the planner from walking every dataset's examples in order of id.
    id = examples.c.id.concat("").label("example")
    answered = sa.select(id).where(
        examples.c.dataset_id == dataset_id,
        sa.exists().where(runs.c.example_id == examples.c.id, is_answer),
        examples.c.id.in_(example_ids) if example_ids else sa.true(),
    )
    # One that was deleted and made again has had two places.
    in_order = answered.group_by(sa.text("example")).order_by(sa.func.max(examples.c.ordinal))
    ids = connection.scalars(in_order.limit(limit).offset(offset)).all()

    answers = run_store.load(connection, runs.c.example_id.in_(ids), is_answer)
    versions = example_store.answered_by(connection, answers)
    latest = {version.id: version for version in versions.values()}
    stats = {p.pk: feedback_stats.of_examples(connection, p.pk, ids) for p in experiments}
    repetitions = defaultdict(list)
    for run in answers:
        repetitions[run.project_pk, run.example_id].append(run)
    return [
        Row(latest[id], [Cell(repetitions[pk, id], stats[pk].get(id, {})) for pk in stats])
        for id in ids
        if id in latest
    ]
