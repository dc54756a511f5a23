"""Counts, shares, means and percentiles, for each part of a split and each bucket."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.filters import Filter
from tracejudge.store.charts.reading import Tally
from tracejudge.web.charts.parts import Division, Part

Numbers: TypeAlias = NDArray[np.float64]
Format: TypeAlias = Literal["count", "share", "number", "duration"]


@dataclass(frozen=True)
class Measure:
    """Its arrays go by part and then by bucket, with the whole range as one more bucket."""

    label: str
    tone: str
    format: Format
    values: Numbers
    """NaN where there is nothing to measure."""
    counts: Numbers
    """How many entries are behind each value. `terms` are the filter for them."""
    terms: tuple[Filter, ...] = ()
    out_of: Numbers | None = None


@dataclass(frozen=True)
class View:
    """One way to draw a chart."""

    name: str
    shape: Literal["lines", "bars"]
    measures: Sequence[Measure]
    top: float | None = None
    """Of the axis, if the scale has one."""


class Grid:
    """Sums a tally's cells by part, bucket and class."""

    def __init__(self, tally: Tally, division: Division, buckets: int) -> None:
        self.tally = tally
        self.parts = division.parts
        self._buckets = buckets
        # What is left out goes to an extra part, which is cut off after summing.
        places = [len(self.parts) if place is None else place for place in division.places]
        self._index = np.array(places)[tally.label] * buckets + tally.bucket
        self.labels = [
            (label, count)
            for label, count, place in zip(
                tally.labels, tally.label_counts, division.places, strict=True
            )
            if count and place is not None
        ]

    def by_bin(self, classes: NDArray[np.intp], amounts: Numbers) -> Numbers:
        """`classes` has one for each bin."""
        return self._sum(classes[self.tally.bin], int(classes.max()) + 1, amounts)

    def by_label(self, classes: Sequence[int], size: int) -> Numbers:
        return self._sum(np.array(classes)[self.tally.label], size, self.tally.count)

    def _sum(self, classes: NDArray[np.intp], size: int, amounts: Numbers) -> Numbers:
        shape = (len(self.parts) + 1, self._buckets, size)
        sums = np.bincount(self._index * size + classes, amounts, np.prod(shape)).reshape(shape)
        return np.concatenate([sums[:-1], sums[:-1].sum(1, keepdims=True)], 1, dtype=float)


def ratio(above: Numbers, below: Numbers) -> Numbers:
    return above / np.where(below > 0, below, np.nan)


def share(part: Part, counts: Numbers, out_of: Numbers) -> Measure:
    return Measure(
        part.label, part.tone, "share", ratio(counts, out_of), counts, part.terms, out_of
    )


def shares(classes: Sequence[Part], counts: Numbers) -> list[Measure]:
    """`counts` go by part, bucket and class."""
    return [share(part, counts[..., n], counts.sum(-1)) for n, part in enumerate(classes)]


def percentile(percent: int, counts: Numbers, totals: Numbers) -> Numbers:
    """The mean of the bin that holds the value of that rank."""
    so_far = counts.cumsum(-1)
    rank = so_far[..., -1:] * percent // 100
    holding = (so_far > rank).argmax(-1, keepdims=True)
    total, count = (np.take_along_axis(sums, holding, -1)[..., 0] for sums in (totals, counts))
    return ratio(total, count)
