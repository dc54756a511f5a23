"""A cell counts the rows that share a slot of time, a label and a bin of score or latency."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.feedback import Kind

Cells: TypeAlias = NDArray[np.void]

CELL = np.dtype(
    [("minute", "<i4"), ("label", "<u2"), ("bin", "<u2"), ("count", "<u2"), ("total", "<f8")]
)
"""As stored. `minute` starts the slot, and `total` is the sum of the scores or latencies."""

MINUTE, QUARTER = 1, 15
"""Grains, or lengths of slots. Every zone's days start on a quarter of an hour."""
WHOLE = 0
"""The grain with one slot for the whole block, which will do if that lies within one bucket."""
GRAINS = (WHOLE, QUARTER, MINUTE)

MAX_TEXT = 200
OTHER = "\0"
"""Stands for text that is too long or too rare to name. No stored text holds a NUL."""

NO_BIN = 0
"""For feedback with no score, and a run that has not ended. Bin n starts at edge n."""

_POSITIVE = [
    *(n / 20 for n in range(1, 21)),
    np.nextafter(1, 2),  # so that scores from 0 to 1 can be told from larger ones
    *(n / 2 for n in range(3, 21)),
    *(float(f"{digit}e{power}") for power in range(1, 100) for digit in range(2, 11)),
]
SCORE_EDGES = np.array([-np.inf, -np.inf, *(-edge for edge in reversed(_POSITIVE)), 0, *_POSITIVE])
LATENCY_EDGES = np.array([-np.inf, 0, *(100 * 1.02 ** np.arange(1200))])
"""In microseconds, 2% apart."""


class Topic(NamedTuple):
    """What one chart is about: a project's traces, or one kind of feedback under one key."""

    key: str = ""
    kind: Kind | None = None
    on_threads: bool = False


TRACES = Topic()


class Label(NamedTuple):
    value: str | None
    """Of feedback, or a run's status."""
    version_pk: int | None
    superseded: bool
    part: str | None
    """The run's value for the metadata key of the split."""


def bins_of(amounts: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.where(np.isnan(amounts), NO_BIN, np.searchsorted(edges, amounts, side="right") - 1)


def count(
    minutes: NDArray[np.int64],
    labels: NDArray[np.intp],
    bins: NDArray[np.intp],
    amounts: NDArray[np.float64],
) -> Cells:
    """The cells for some rows, in time order."""
    keys, cell_of_row = np.unique(minutes << 32 | labels << 16 | bins, return_inverse=True)
    cells = np.empty(len(keys), CELL)
    cells["minute"], cells["label"], cells["bin"] = keys >> 32, keys >> 16 & 0xFFFF, keys & 0xFFFF
    cells["count"] = np.bincount(cell_of_row)
    cells["total"] = np.bincount(cell_of_row, np.nan_to_num(amounts))
    return cells
