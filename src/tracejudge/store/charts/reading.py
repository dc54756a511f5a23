"""A project's counts over a span of time: the stored ones, and stale blocks counted on the spot."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.jsontext import loads
from tracejudge.store import bulk
from tracejudge.store.charts import blocks, counting
from tracejudge.store.charts.blocks import UNSPLIT
from tracejudge.store.charts.cells import CELL, MINUTE, QUARTER, WHOLE, Label, Topic
from tracejudge.store.charts.splits import Split
from tracejudge.store.schema import chart_counts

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
    minutes = [edge // clock.MINUTE for edge in edges]
    grain = MINUTE if any(minute % QUARTER for minute in minutes) else QUARTER
    split_pk = split.pk if split else UNSPLIT
    # Looking both before and after covers a block that is stored, or dropped, in between.
    stale = blocks.stale_in(connection, project_pk, split_pk)
    if len(stale) > MAX_STALE:
        raise Behind(len(stale))
    stored = _stored(connection, project_pk, split_pk, minutes, grain)
    stale |= blocks.stale_in(connection, project_pk, split_pk)

    pieces: defaultdict[Topic, list[_Piece]] = defaultdict(list)
    outdated = {(block.source, block.number) for block in stale}
    for (source, number, *topic), piece in stored.items():
        if (source, number) not in outdated:
            pieces[Topic(*topic)].append(piece)
    for block in stale:
        for fresh in counting.count(connection, block, [split], [grain]):
            topic_of = Topic(fresh.key, fresh.kind, fresh.on_threads)
            pieces[topic_of].append((fresh.labels, fresh.cells))
    joined = {topic: _join(found, minutes) for topic, found in pieces.items()}
    return {topic: tally for topic, tally in joined.items() if len(tally.count)}


def _stored(
    connection: Connection, project_pk: int, split_pk: int, edges: list[int], grain: int
) -> dict[tuple[Any, ...], _Piece]:
    """By source, block and topic. Only what lies across an edge is read at the finer `grain`."""
    column = chart_counts.c
    query = sa.select(*column["source", "block", "key", "kind", "on_threads", "labels", "cells"])
    query = query.filter_by(project_pk=project_pk, split_pk=split_pk)
    wholes = query.add_columns(column.first_minute, column.last_minute).where(
        column.grain == WHOLE, column.last_minute >= edges[0], column.first_minute < edges[-1]
    )
    found, across = {}, defaultdict(set)
    for *name, labels, cells, first, last in connection.execute(wholes).all():
        if bisect(edges, first) == bisect(edges, last):
            found[tuple(name)] = labels, cells
        else:
            across[name[0]].add(name[1])
    for source, numbers in across.items():
        for chunk in bulk.chunks(numbers):
            finer = query.filter_by(grain=grain, source=source).where(column.block.in_(chunk))
            for *name, labels, cells in connection.execute(finer).all():
                found.setdefault(tuple(name), (labels, cells))
    return found


def _join(pieces: Iterable[_Piece], edges: list[int]) -> Tally:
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
