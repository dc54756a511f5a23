"""A project's counts over a span of time: the stored ones, and stale blocks counted on the spot."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.jsontext import loads
from tracejudge.store.charts import blocks, counting
from tracejudge.store.charts.blocks import UNSPLIT, Block
from tracejudge.store.charts.cells import CELL, GRAINS, Label, Topic
from tracejudge.store.charts.splits import Split
from tracejudge.store.schema import chart_counts, runs

MAX_STALE = 100
"""With more stale blocks than this, a reader leaves them to the background work."""

_Piece: TypeAlias = tuple[str, bytes]
"""A block's labels and cells."""


class Behind(Exception):
    """Much has changed at once, as after a new split or a large deletion."""

    def __init__(self, stale_blocks: int) -> None:
        self.rows = stale_blocks * blocks.SIZE


@dataclass(frozen=True, slots=True)
class Tally:
    """One topic's cells, as columns."""

    labels: list[Label]
    label: NDArray[np.intp]
    """A place in `labels`."""
    bucket: NDArray[np.intp]
    bin: NDArray[np.intp]
    count: NDArray[np.float64]
    total: NDArray[np.float64]
    label_counts: list[int]
    """One for each label. It is 0 for a label whose cells all lie outside the range."""


def tallies(
    connection: Connection,
    project_pk: int,
    edges: Sequence[clock.Micros],
    split: Split | None = None,
) -> dict[Topic, Tally]:
    """A bucket lies between two `edges`, which are whole minutes."""
    minutes = np.array(edges) // clock.MINUTE
    grain = max(grain for grain in GRAINS if not (minutes % grain).any())
    split_pk = split.pk if split else UNSPLIT
    table = chart_counts.c
    query = sa.select(*table["source", "block", "key", "kind", "on_threads", "labels", "cells"])
    query = query.filter_by(project_pk=project_pk, split_pk=split_pk, grain=grain).where(
        table.last_minute >= int(minutes[0]), table.first_minute < sa.literal(int(minutes[-1]))
    )
    # Looking both before and after covers a block that is stored, or dropped, in between.
    stale = blocks.stale_in(connection, project_pk, split_pk)
    if len(stale) > MAX_STALE:
        raise Behind(len(stale))
    stored = connection.execute(query).all()
    stale |= blocks.stale_in(connection, project_pk, split_pk)

    pieces: defaultdict[Topic, list[_Piece]] = defaultdict(list)
    for source, number, key, kind, on_threads, labels, cells in stored:
        if Block(project_pk, source, number) not in stale:
            pieces[Topic(key, kind, on_threads)].append((labels, cells))
    for block in stale:
        for fresh in counting.count(connection, block, [split], [grain]):
            pieces[Topic(fresh.key, fresh.kind, fresh.on_threads)].append(fresh[-2:])
    joined = {topic: _join(found, minutes) for topic, found in pieces.items()}
    return {topic: tally for topic, tally in joined.items() if len(tally.count)}


def _join(pieces: Iterable[_Piece], edges: NDArray[np.int64]) -> Tally:
    alike = defaultdict(list)
    for labels, cells in pieces:
        alike[labels].append(cells)
    places: dict[Label, int] = {}
    renumbering: list[int] = []
    offsets, lengths = [], []
    for labels, blobs in alike.items():
        offsets.append(len(renumbering))
        lengths.append(sum(map(len, blobs)) // CELL.itemsize)
        renumbering += [places.setdefault(Label(*label), len(places)) for label in loads(labels)]

    joined = np.frombuffer(b"".join(blob for blobs in alike.values() for blob in blobs), CELL)
    label = np.array(renumbering)[np.repeat(offsets, lengths) + joined["label"]]
    bucket = np.searchsorted(edges, joined["minute"], side="right") - 1
    inside = (bucket >= 0) & (bucket < len(edges) - 1)
    label, count = label[inside], joined["count"][inside].astype(float)
    return Tally(
        list(places),
        label,
        bucket[inside],
        joined["bin"][inside].astype(np.intp),
        count,
        joined["total"][inside],
        np.bincount(label, count, len(places)).astype(int).tolist(),
    )


def earliest(connection: Connection, project_pk: int) -> clock.Micros | None:
    """When the project's first run started. Answers can be older, having outlived their runs."""
    first_run = sa.select(sa.func.min(runs.c.start_time)).filter_by(project_pk=project_pk)
    first_cell = sa.select(sa.func.min(chart_counts.c.first_minute) * clock.MINUTE).filter_by(
        project_pk=project_pk, split_pk=UNSPLIT, grain=GRAINS[0]
    )
    found = [connection.scalar(query) for query in (first_run, first_cell)]
    return min((moment for moment in found if moment is not None), default=None)
