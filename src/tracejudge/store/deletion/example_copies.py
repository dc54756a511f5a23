"""The examples that were copied from some traces. A deletion leaves them, and names them."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.datasets import THREAD_KEY
from tracejudge.store import bulk
from tracejudge.store.datasets.examples import inputs_digest
from tracejudge.store.deletion.deletion import in_project
from tracejudge.store.schema import datasets, examples, run_payloads, runs

_NAMED = sa.select(examples.c.id, datasets.c.id, datasets.c.name).join_from(examples, datasets)


class Copy(NamedTuple):
    example_id: str
    dataset_id: str
    dataset_name: str
    run_id: str
    matched_by: Literal["source_run_id", "thread", "inputs"]


def of_traces(
    connection: Connection, project_pk: int | None, trace_ids: Collection[str]
) -> list[Copy]:
    """In any of their versions."""
    if not connection.scalar(sa.select(examples.c.pk).limit(1)):
        return []
    in_traces = runs.c.trace_id.in_(trace_ids) & in_project(runs, project_pk)
    return [
        *_by_source(connection, in_traces, trace_ids),
        *_by_thread(connection, in_traces),
        *_by_inputs(connection, in_traces),
    ]


def _by_source(
    connection: Connection, in_traces: sa.ColumnElement[bool], trace_ids: Collection[str]
) -> list[Copy]:
    """A root run that has expired may still be known by its trace's id."""
    source, run_ids = examples.c.source_run_id, sa.select(runs.c.id).where(in_traces)
    linked = _NAMED.add_columns(source)
    query = linked.where(source.in_(run_ids)).union(linked.where(source.in_(trace_ids)))
    return [Copy._make((*row, "source_run_id")) for row in connection.execute(query)]


def _by_thread(connection: Connection, in_traces: sa.ColumnElement[bool]) -> list[Copy]:
    """A thread's example names one turn, and holds them all."""
    turn = runs.alias("turn")
    query = _NAMED.add_columns(runs.c.id).where(
        in_traces & runs.c.is_root,
        (turn.c.project_pk == runs.c.project_pk) & (turn.c.thread_id == runs.c.thread_id),
        examples.c.source_run_id == turn.c.id,
        examples.c.metadata.contains(f'"{THREAD_KEY}":', autoescape=True),
    )
    return [Copy._make((*row, "thread")) for row in connection.execute(query.distinct())]


def _by_inputs(connection: Connection, in_traces: sa.ColumnElement[bool]) -> list[Copy]:
    """The Python SDK's `create_example_from_run` names no source.

    An experiment's runs have their examples' inputs too, but there the example came first.
    """
    found = []
    came_at = sa.func.coalesce(runs.c.finished_at, runs.c.received_at).label("came_at")
    originals = sa.select(runs.c.id, came_at, run_payloads.c.inputs).where(
        in_traces, run_payloads.c.run_pk == runs.c.pk, run_payloads.c.inputs != "{}"
    )
    earliest = {run.inputs: run for run in connection.execute(originals.order_by(came_at.desc()))}
    versions = _NAMED.add_columns(examples.c.inputs, examples.c.modified_at).where(
        examples.c.source_run_id.is_(None)
    )
    for digests in bulk.chunks(map(inputs_digest, earliest)):
        alike = versions.where(examples.c.inputs_digest.in_(digests))
        first = {
            row[:4]: row[4] for row in connection.execute(alike.order_by(examples.c.pk.desc()))
        }
        for (*example, inputs), added_at in first.items():
            if (run := earliest.get(inputs)) and run.came_at <= added_at:
                found.append(Copy._make((*example, run.id, "inputs")))
    return found
