"""Counting one block from its rows, and storing the counts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.feedback import Kind
from tracejudge.domain.jsontext import dumps
from tracejudge.store.bulk import AnySelect
from tracejudge.store.charts import blocks, cells, splits
from tracejudge.store.charts.blocks import UNSPLIT, Block
from tracejudge.store.charts.cells import GRAINS, MAX_TEXT, OTHER, TRACES, WHOLE, Topic
from tracejudge.store.charts.splits import Split
from tracejudge.store.filter_sql.entries import stands_for_its_version
from tracejudge.store.schema import chart_counts, feedback, run_metadata, runs

MAX_PARTS = 2 * splits.MAX_VALUES
MAX_FEEDBACK_VALUES = 255
"""As many as a choice may have options."""

_LAST_MINUTE = 2**30  # some time in the year 4011, so that any minute fits a cell


class Counts(NamedTuple):
    """One topic's cells in one block, for one split and grain."""

    split_pk: int
    grain: int
    first_minute: int
    last_minute: int
    key: str
    kind: Kind | None
    on_threads: bool
    labels: str
    """As JSON. A cell's label is a place in this list."""
    cells: bytes


class Recount(NamedTuple):
    block: Block
    marks: set[int]
    counts: list[Counts]


def recount(connection: Connection, block: Block) -> Recount:
    """The marks are read first, so that a write which the counts miss leaves a new one."""
    marks = blocks.marks_on(connection, block)
    by = [None, *splits.of_project(connection, block.project_pk)]
    return Recount(block, marks, list(count(connection, block, by)))


def store(connection: Connection, recounted: Recount) -> None:
    """Nothing is stored if the block has changed meanwhile, or another process has done it."""
    block, marks, counts = recounted
    if not blocks.clear(connection, block, marks):
        return
    connection.execute(chart_counts.delete().where(block.owns(chart_counts)))
    place = {"project_pk": block.project_pk, "source": block.source, "block": block.number}
    if counts:
        connection.execute(chart_counts.insert(), [place | row._asdict() for row in counts])


def count(
    connection: Connection,
    block: Block,
    by: Sequence[Split | None],
    grains: Collection[int] = GRAINS,
) -> Iterator[Counts]:
    is_runs = block.source == "runs"
    keys = [split.key for split in by if split]
    query = (_traces if is_runs else _feedback)(block, keys)
    by_topic = defaultdict(list)
    for row in connection.execute(query).all():
        by_topic[row[:3]].append(row[3:])

    for topic, rows in by_topic.items():
        starts, scores, texts, versions, superseded, *metadata = zip(*rows, strict=True)
        minutes = (np.array(starts) // clock.MINUTE).clip(max=_LAST_MINUTE)
        first, last = int(minutes.min()), int(minutes.max())
        amounts = np.array(scores, float)
        bins = cells.bins_of(amounts, cells.LATENCY_EDGES if is_runs else cells.SCORE_EDGES)
        values = _capped(texts, MAX_FEEDBACK_VALUES)
        parts_by_key = dict(zip(keys, metadata, strict=True))
        for split in by:
            parts = _capped(parts_by_key[split.key], MAX_PARTS) if split else [None] * len(rows)
            labels = list(zip(values, versions, superseded, parts, strict=True))
            # Sorted, so that most blocks have the same list and a reader parses it once.
            places = {label: n for n, label in enumerate(sorted(set(labels), key=repr))}
            numbers = np.array([places[label] for label in labels])
            listed = dumps(list(places))
            for grain in grains:
                slots = np.full_like(minutes, first) if grain == WHOLE else minutes // grain * grain
                counted = cells.count(slots, numbers, bins, amounts)
                yield Counts(
                    split.pk if split else UNSPLIT, grain, first, last,
                    *(TRACES if is_runs else Topic(*topic)), listed, counted.tobytes(),
                )  # fmt: skip


def _capped(texts: Sequence[str | None], most: int) -> Sequence[str | None]:
    """Only the commonest short texts keep their names, so that ids and prose stay cheap."""
    found = Counter(texts)
    del found[None]
    kept = {text for text, _ in found.most_common(most) if len(text or "") <= MAX_TEXT}
    if len(kept) == len(found):
        return texts
    return [text if text is None or text in kept else OTHER for text in texts]


def _start_of(text: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    return sa.func.substr(text, 1, MAX_TEXT + 1)


def _in(block: Block, table: sa.Table) -> sa.ColumnElement[bool]:
    first, project = block.number * blocks.SIZE, table.c.project_pk
    # No index has a project's runs by key. The sum keeps the planner from one that has them all.
    in_project = (project + 0 if table is runs else project) == block.project_pk
    return table.c.pk.between(first, first + blocks.SIZE - 1) & in_project


def _metadata(keys: list[str]) -> list[sa.ScalarSelect[str]]:
    of_run = (run_metadata.c.run_pk == runs.c.pk) & (run_metadata.c.value != "null")
    value = sa.select(_start_of(run_metadata.c.value)).correlate(runs)
    return [value.where(of_run, run_metadata.c.key == key).scalar_subquery() for key in keys]


# Both give the topic, the time, the amount and the label, with one part for each metadata key.


def _traces(block: Block, keys: list[str]) -> AnySelect:
    latency = runs.c.end_time - runs.c.start_time
    return sa.select(
        *(sa.null(), sa.null(), sa.null()),
        runs.c.start_time,
        sa.case((latency < 0, 0), else_=latency),
        *(runs.c.status, sa.null(), sa.false()),
        *_metadata(keys),
    ).where(_in(block, runs), runs.c.is_root, runs.c.posted)


def _feedback(block: Block, keys: list[str]) -> AnySelect:
    on_thread = feedback.c.thread_id.is_not(None)
    query = sa.select(
        *(feedback.c.key, feedback.c.kind, on_thread),
        feedback.c.subject_start,
        feedback.c.score,
        *(_start_of(feedback.c.value), feedback.c.version_pk, feedback.c.superseded),
        *_metadata(keys),
    ).where(
        _in(block, feedback),
        feedback.c.subject_start.is_not(None),
        feedback.c.run_id.is_not(None) | on_thread,
        stands_for_its_version(feedback),
    )
    its_run = (runs.c.id == feedback.c.run_id) & (runs.c.project_pk == feedback.c.project_pk)
    return query.outerjoin_from(feedback, runs, its_run) if keys else query
