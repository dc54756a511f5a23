"""A run or a thread as one line of a table or a spreadsheet."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Run
from tracejudge.store.browsing import listed, traces
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.browsing.listing import Listing


@dataclass(frozen=True, slots=True)
class Totals:
    runs: Sequence[Run]
    """The run, or a thread's turns."""

    @property
    def duration(self) -> Micros | None:
        ends = [run.end_time for run in self.runs if run.end_time is not None]
        return max(0, max(ends) - self.runs[0].start_time) if ends else None

    @property
    def tokens(self) -> int | None:
        counts = [run.total_tokens for run in self.runs if run.total_tokens is not None]
        return sum(counts) if counts else None

    @property
    def failures(self) -> int:
        return sum(run.status == "error" for run in self.runs)


@dataclass(frozen=True, slots=True)
class Row(Totals):
    texts: traces.Excerpt
    """A thread has its first turn's input, and the rest from its last."""
    cells: dict[Column, list[Feedback]]
    """Oldest first. The last is the one that is shown, and sorted by."""

    @property
    def last(self) -> Run:
        return self.runs[-1]


def cells_of(entries: Sequence[Feedback]) -> dict[Column, list[Feedback]]:
    cells: dict[Column, list[Feedback]] = {}
    for entry in entries:
        cells.setdefault(Column(entry.kind, entry.key), []).append(entry)
    return cells


def load(connection: Connection, listing: Listing, pks: Sequence[int], length: int) -> list[Row]:
    """`length` is how much of each text to keep."""
    items = listed.load(connection, listing, pks, with_payload=False).values()
    ends = [run for item in items for run in (item.runs[0], item.runs[-1])]
    texts = traces.excerpts(connection, ends, length)
    return [
        Row(runs, texts[runs[-1].pk]._replace(input=texts[runs[0].pk].input), cells_of(entries))
        for runs, entries in items
    ]
