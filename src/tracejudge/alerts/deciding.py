"""When an alert fires and when it recovers. No I/O and no clock."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Reading, State
from tracejudge.domain.clock import Micros

NEW_NORMAL_AFTER = clock.DAY
"""A change that stayed firing for ever would hide the next one."""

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
    complete = min(horizon.arrived, horizon.unjudged or horizon.arrived)
    needs_all = _is_misled_by_gaps(condition)
    can_fire_until = complete if needs_all else _end_of_answers(readings, horizon.unjudged)
    is_silence = condition.attribute == "evaluator_silence"
    compare = _COMPARISONS["lte" if is_silence else condition.operator]
    needed, events = condition.window // condition.step, []
    for reading in readings:
        baseline = _baseline(condition, state, reading)
        threshold, value = threshold_of(condition, baseline), reading.value
        if value is None or threshold is None:
            continue
        # Twice nothing is nothing, which is no change.
        if compare(value, threshold) and value != baseline:
            if reading.end <= can_fire_until:
                if not state.is_firing:
                    events.append(Event(True, reading, threshold))
                since = state.since or reading.end
                state = State(cursor=reading.end, is_firing=True, since=since, baseline=baseline)
        elif state.is_firing and reading.end <= complete:
            state = replace(state, cursor=reading.end, healthy_steps=state.healthy_steps + 1)
            if state.healthy_steps >= needed:
                events.append(Event(False, reading, threshold))
                state = State(cursor=reading.end)
    return replace(state, cursor=max(state.cursor, min(complete, horizon.closed))), events


def _baseline(condition: Condition, state: State, reading: Reading) -> float | None:
    """Once the earlier window reaches the trouble, the last one from before it stands in."""
    if state.baseline is None or state.since is None:
        return reading.baseline
    is_tainted = reading.end - condition.baseline_ago > state.since - condition.window
    is_held = is_tainted and reading.end <= state.since + NEW_NORMAL_AFTER
    return state.baseline if is_held else reading.baseline


def _is_misled_by_gaps(condition: Condition) -> bool:
    """Part of a window gives a fair mean, but too low a count: of itself, or of its baseline."""
    is_count = condition.aggregation == "sum" or condition.is_share_of_runs
    return is_count and (condition.is_floor or condition.threshold_multiplier is not None)


def _end_of_answers(readings: Sequence[Reading], unjudged: Micros | None) -> Micros:
    """The last window that has an answer of its own, or is judged in full.

    Later ones hold only the tail of an earlier one's answers, which would pass for a whole window.
    """
    if unjudged is None:
        return readings[-1].end if readings else 0
    return max([unjudged, *(reading.end for reading in readings if reading.has_news)])
