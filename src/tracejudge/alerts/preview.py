"""When a condition would have fired over the past week, by the code that checks it live."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.alerts import deciding, editing, measuring
from tracejudge.alerts.deciding import Horizon
from tracejudge.alerts.measuring import Gauge
from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Reading, State
from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Kind
from tracejudge.store import bulk
from tracejudge.store.charts import blocks

POINTS = 170


@dataclass(frozen=True, slots=True)
class Point:
    """A stretch of the chart, shown by its window that came nearest to firing."""

    start: Micros
    end: Micros
    count: int
    value: float | None
    threshold: float | None


class Period(NamedTuple):
    fired_at: Micros
    recovered_at: Micros | None
    value: float | None
    threshold: float


class Preview(NamedTuple):
    since: Micros
    until: Micros
    kind: Kind | None
    """Whose feedback was counted."""
    points: list[Point]
    periods: list[Period]


def preview(
    connection: Connection, project_id: str, condition: Condition, now: Micros | None = None
) -> Preview:
    """A project that is younger than a week is shown from its start."""
    gauge, now = Gauge(connection, project_id), now or clock.now()
    editing.check_makes_sense(connection, gauge, condition)
    began = min(blocks.earliest(connection, gauge.project.pk) or now, now - condition.window)
    ends = measuring.ends_between(condition, began, now)
    unjudged = gauge.oldest_unjudged(connection, condition, ends.start - condition.reach)
    readings = gauge.readings(connection, condition, ends, is_live=False)
    horizon = Horizon(arrived=now, closed=now, unjudged=unjudged)
    _, events = deciding.decide(condition, State(cursor=began), readings, horizon)
    periods = [
        Period(start.reading.end, end and end.reading.end, start.reading.value, start.threshold)
        for start, end in zip_longest(events[::2], events[1::2])
    ]
    stretches = bulk.chunks(readings, -(-len(readings) // POINTS))
    points = [_worst(condition, stretch) for stretch in stretches]
    kind = gauge.kind_of(connection, condition)
    return Preview(points[0].start, points[-1].end, kind, points, periods)


def _worst(condition: Condition, stretch: list[Reading]) -> Point:
    start, end = stretch[0].end - condition.step, stretch[-1].end
    known = [reading for reading in stretch if reading.value is not None]
    if not known:
        fullest = max(reading.count for reading in stretch)
        return Point(start, end, fullest, None, deciding.threshold_of(condition, None))
    known = [reading for reading in known if reading.baseline is not None] or known

    def excess(reading: Reading) -> float:
        return (reading.value or 0) - (deciding.threshold_of(condition, reading.baseline) or 0)

    worst = (min if condition.is_floor else max)(known, key=excess)
    threshold = deciding.threshold_of(condition, worst.baseline)
    return Point(start, end, worst.count, worst.value, threshold)
