"""Reading, by time, a record that can still change behind the reader.

LangSmith is searched by a run's start, so a run that arrives late appears in a time that has been
read. Several cursors therefore pass over the same time, each further behind the present than the
one before. The cost is the same however long a connection has been running.
"""

import msgspec
from msgspec.structs import replace

from tracejudge.domain.clock import DAY, HOUR, Micros

LONGEST_LAG = 7 * DAY
LONGEST_STRETCH = DAY


class Stretch(msgspec.Struct, frozen=True):
    """A span of time that one cursor is reading, page by page."""

    cursor: int
    start: Micros
    end: Micros
    begun_at: Micros
    page: str | None = None
    """The far side's mark of the next page."""


class Sweep(msgspec.Struct, frozen=True):
    positions: tuple[Micros, ...]
    """How far each cursor has read, the foremost first."""
    begun: tuple[Stretch, ...] = ()
    settled: tuple[Micros, Micros] = (0, 0)
    """A span that every cursor had passed before the sweep was sent back."""
    keys: frozenset[str] = frozenset()
    """In a sweep of feedback, the questions whose labels it has been looking for."""

    @classmethod
    def starting_at(cls, moment: Micros) -> "Sweep":
        return cls((moment,) * len(lags(0)))

    def sent_back(self, since: Micros, to: Micros) -> "Sweep":
        """`since` is where it began. What has expired from the settled span is not news."""
        (start, end), passed = self.settled, min(self.positions)
        settled = (start, end) if passed < start else (since, max(passed, end))
        return Sweep(Sweep.starting_at(to).positions, settled=settled)

    @property
    def front(self) -> Micros:
        return self.positions[0]

    def next(self, now: Micros, poll: Micros, behind: "Sweep | None" = None) -> Stretch | None:
        """Of the stretches that are due, the one that is behind by the most of its own steps.

        No cursor passes its counterpart in `behind`.
        """
        overdue = {}
        for cursor, lag in enumerate(lags(poll)):
            start, end = self.positions[cursor], min(now - lag, self._ahead_of(cursor, now))
            end = min(end, behind.positions[cursor]) if behind else end
            step = min(max(poll, lag // 2), 30 * poll)
            fresh = Stretch(cursor, start, min(end, start + LONGEST_STRETCH), now)
            begun = next((each for each in self.begun if each.cursor == cursor), None)
            if begun or end - start >= step:
                overdue[begun or fresh] = (end - start) / step
        return max(overdue, key=overdue.__getitem__, default=None)

    def at_page(self, stretch: Stretch, page: str | None) -> "Sweep":
        return replace(self, begun=(*self._others(stretch), replace(stretch, page=page)))

    def past(self, stretch: Stretch, poll: Micros) -> "Sweep":
        """What was old when it was read spares the cursors behind, so history is read once."""
        positions = tuple(
            max(position, min(stretch.end, stretch.begun_at - lag))
            if position >= stretch.start
            else position
            for position, lag in zip(self.positions, lags(poll), strict=True)
        )
        return replace(self, positions=positions, begun=self._others(stretch))

    def _ahead_of(self, cursor: int, now: Micros) -> Micros:
        return self.positions[cursor - 1] if cursor else now

    def _others(self, stretch: Stretch) -> tuple[Stretch, ...]:
        return tuple(each for each in self.begun if each.cursor != stretch.cursor)


def lags(poll: Micros) -> tuple[Micros, ...]:
    """At the usual 10 s, they begin with 20 s, 2 minutes and 10 minutes."""
    return 0, 2 * poll, 12 * poll, 60 * poll, HOUR, 6 * HOUR, 2 * DAY, LONGEST_LAG
