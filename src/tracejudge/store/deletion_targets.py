"""What a deletion reaches: the traces that it names, examples copied from them, a whole project."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.datasets import THREAD_KEY
from tracejudge.domain.filters import And, Compare
from tracejudge.domain.filters.tree import Scalar
from tracejudge.domain.projects import Project
from tracejudge.store import backfills, bulk, deletion, retention, rules, schema, timers
from tracejudge.store import examples as example_store
from tracejudge.store.charts import blocks
from tracejudge.store.deletion import in_project
from tracejudge.store.filter_sql import entries
from tracejudge.store.schema import datasets, examples, feedback, run_metadata, run_payloads, runs

Condition = sa.ColumnElement[bool]


class Copy(NamedTuple):
    example_id: str
    dataset_id: str
    dataset_name: str
    run_id: str
    matched_by: Literal["source_run_id", "thread", "inputs"]


def of_project(project_pk: int) -> Condition:
    return runs.c.project_pk == project_pk


def of_threads(project_pk: int, ids: Collection[str]) -> Condition:
    return of_project(project_pk) & runs.c.thread_id.in_(ids)


def with_metadata(project_pk: int | None, key: str, value: Scalar) -> Condition:
    """Compared as a filter would. It is a join, so that finding a few does not list them all."""
    pair = And((Compare("eq", "metadata_key", key), Compare("eq", "metadata_value", value)))
    return sa.and_(
        run_metadata.c.digest.in_(entries.digests(pair)),
        entries.describes_metadata(run_metadata, pair),
        run_metadata.c.run_pk == runs.c.pk,
        in_project(runs, project_pk),
    )


def some_traces(connection: Connection, which: Condition) -> list[str]:
    """Some of the traces that have such a run."""
    query = sa.select(runs.c.trace_id).where(which).limit(bulk.CHUNK)
    return list(dict.fromkeys(connection.scalars(query).all()))


def some_feedback(connection: Connection, which: Condition) -> list[int]:
    query = sa.select(feedback.c.pk).where(which).limit(bulk.CHUNK)
    return list(connection.scalars(query).all())


def feedback_of_project(project_pk: int) -> Condition:
    return feedback.c.project_pk == project_pk


def feedback_of_traces(project_pk: int | None, trace_ids: Collection[str]) -> Condition:
    """No index serves this. It is for answers that have outlived their expired traces."""
    return feedback.c.trace_id.in_(trace_ids) & in_project(feedback, project_pk)


def copies(
    connection: Connection, project_pk: int | None, trace_ids: Collection[str]
) -> list[Copy]:
    """Examples that, in any version, were copied from these traces."""
    in_traces = runs.c.trace_id.in_(trace_ids) & in_project(runs, project_pk)
    named = sa.select(examples.c.id, datasets.c.id, datasets.c.name).join_from(examples, datasets)
    linked = named.add_columns(examples.c.source_run_id)
    sources = examples.c.source_run_id.in_(sa.select(runs.c.id).where(in_traces))
    query = linked.where(sources).union(linked.where(examples.c.source_run_id.in_(trace_ids)))
    found = [Copy._make((*row, "source_run_id")) for row in connection.execute(query).all()]
    if not connection.scalar(sa.select(examples.c.pk).limit(1)):
        return found

    # A thread's example names one turn, and holds them all.
    turn = runs.alias("turn")
    of_threads = named.add_columns(runs.c.id).where(
        in_traces & runs.c.is_root,
        (turn.c.project_pk == runs.c.project_pk) & (turn.c.thread_id == runs.c.thread_id),
        examples.c.source_run_id == turn.c.id,
        examples.c.metadata.contains(f'"{THREAD_KEY}":', autoescape=True),
    )
    found += [Copy._make((*row, "thread")) for row in connection.execute(of_threads.distinct())]

    # The Python SDK's `create_example_from_run` names no source. An experiment's runs have their
    # examples' inputs too, but there the example came first.
    came_at = sa.func.coalesce(runs.c.finished_at, runs.c.received_at).label("came_at")
    originals = sa.select(runs.c.id, came_at, run_payloads.c.inputs).where(
        in_traces, run_payloads.c.run_pk == runs.c.pk, run_payloads.c.inputs != "{}"
    )
    earliest = {run.inputs: run for run in connection.execute(originals.order_by(came_at.desc()))}
    versions = named.add_columns(examples.c.inputs, examples.c.modified_at).where(
        examples.c.source_run_id.is_(None)
    )
    for digests in bulk.chunks(map(example_store.inputs_digest, earliest)):
        alike = versions.where(examples.c.inputs_digest.in_(digests))
        first = {
            row[:4]: row[4] for row in connection.execute(alike.order_by(examples.c.pk.desc()))
        }
        for (*example, inputs), added_at in first.items():
            if (run := earliest.get(inputs)) and run.came_at <= added_at:
                found.append(Copy._make((*example, run.id, "inputs")))
    return found


def pause_rules(connection: Connection, project: Project) -> None:
    """So that nothing more is sent to a judge while the project is being deleted."""
    of_it = schema.rules.c.project_pk == project.pk
    connection.execute(schema.rules.update().where(of_it).values(enabled=False))


def remove_project(connection: Connection, project: Project) -> deletion.Removed:
    """The last step. It also takes whatever has arrived since the steps before."""
    itself = schema.projects.c.pk == project.pk
    connection.execute(sa.select(schema.projects.c.pk).where(itself).with_for_update())
    late_runs = late_traces = 0
    while trace_ids := some_traces(connection, of_project(project.pk)):
        late = deletion.erase(connection, project.pk, trace_ids)
        late_runs, late_traces = late_runs + late.runs, late_traces + late.traces
    for rule in rules.of_both_kinds(connection, project_id=project.id):
        scans = backfills.of_rules(connection, [rule.pk])
        timers.cancel(connection, backfills.TIMER, [backfill.id for backfill in scans])
        rules.delete(connection, rule.id)
    for table in (feedback, schema.changes):
        connection.execute(table.delete().where(table.c.project_pk == project.pk))
    blocks.drop_stale_counts(connection)
    timers.cancel(connection, retention.TIMER, [project.id])
    connection.execute(schema.projects.delete().where(itself))
    return deletion.Removed(late_runs, late_traces, set())
