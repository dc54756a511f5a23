"""When an alert fires and when it recovers. No I/O and no clock."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from tracejudge.domain.alerts import Condition, Reading, State
from tracejudge.domain.clock import Micros

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Horizon(NamedTuple):
    """How much of the past is known. Each is a limit on a window's end."""

    arrived: Micros
    """Runs that are on time have come, and have been queued for their judges."""
    closed: Micros
    """Even a late run is no longer expected."""
    unjudged: Micros | None = None
    """Later windows have an answer still to come."""


class Event(NamedTuple):
    is_firing: bool
    reading: Reading
    threshold: float


def threshold_of(condition: Condition, baseline: float | None) -> float | None:
    if condition.threshold_multiplier is None:
        return condition.threshold or 0
    if baseline is None:
        return None
    return round(baseline + (condition.threshold_multiplier - 1) * abs(baseline), 9)


def decide(
    condition: Condition, state: State, readings: Sequence[Reading], horizon: Horizon
) -> tuple[State, list[Event]]:
    """`readings` are of all the windows that end after the state's cursor, in order.

    A window can fire as soon as part of it is known, and is looked at again until all of it is.
    It counts towards recovery only then.
    """
    cursor, is_firing, healthy, held = (
        state.cursor,
        state.is_firing,
        state.healthy_steps,
        state.baseline,
    )
    complete = min(horizon.arrived, horizon.unjudged or horizon.arrived)
    can_fire = complete if _is_misled_by_gaps(condition) else _front(readings, horizon.unjudged)
    compare, needed = _COMPARISONS[condition.operator], condition.window // condition.step
    if condition.attribute == "evaluator_silence":
        compare = operator.le
    events = []
    for reading in readings:
        baseline = reading.baseline if held is None else held
        threshold, value = threshold_of(condition, baseline), reading.value
        if value is None or threshold is None:
            continue
        # Twice nothing is nothing, which is no change.
        if compare(value, threshold) and value != baseline:
            if reading.end <= can_fire:
                if not is_firing:
                    events.append(Event(True, reading, threshold))
                cursor, is_firing, healthy, held = reading.end, True, 0, baseline
        elif is_firing and reading.end <= complete:
            cursor, healthy = reading.end, healthy + 1
            if healthy >= needed:
                events.append(Event(False, reading, threshold))
                is_firing, healthy, held = False, 0, None
    cursor = max(cursor, min(complete, horizon.closed))
    return State(cursor=cursor, is_firing=is_firing, healthy_steps=healthy, baseline=held), events


def _is_misled_by_gaps(condition: Condition) -> bool:
    """Part of a window gives a fair mean, but too low a count: of itself, or of its baseline."""
    is_count = condition.aggregation == "sum" or condition.is_share_of_runs
    return is_count and (condition.is_floor or condition.threshold_multiplier is not None)


def _front(readings: Sequence[Reading], unjudged: Micros | None) -> Micros:
    """Where the answers stop.

    Past it, unjudged windows hold only the tail of what an earlier one held, and a few answers
    would pass for a whole window's.
    """
    if unjudged is None:
        return readings[-1].end if readings else 0
    return max([unjudged, *(reading.end for reading in readings if reading.has_news)])
