"""From slots of time to the value of each window that ends on a slot's edge. No I/O."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

from tracejudge.domain.alert_conditions import PERCENTILES, Condition
from tracejudge.domain.clock import Micros
from tracejudge.store.alerts.alert_series import Slot

Measure: TypeAlias = tuple[int, float | None, bool]
"""The `count`, `value` and `has_news` of a reading."""

_DECIMALS = 9  # so that three scores of 0.1 have a mean of 0.1
_UNIT = 2**64  # running sums are integers, so a huge score blurs no later window


def slide(condition: Condition, slots: Sequence[Slot], length: Micros, ends: int) -> list[Measure]:
    """The first of the `ends` windows starts at slot 0."""
    width = length // condition.step
    counts, totals = [0] * (width + ends - 1), [0.0] * (width + ends - 1)
    for number, count, total in slots:
        counts[number] += count
        totals[number] += total
    is_silence = condition.attribute == "evaluator_silence"
    # Only a trace from the window's first half has had the time to be answered.
    counted = width // 2 if is_silence else width
    running = [0, *accumulate(counts)]
    sizes = [running[first + counted] - running[first] for first in range(ends)]

    if percentile := PERCENTILES.get(condition.aggregation):
        values = list(_percentiles(slots, width, ends, percentile))
    else:
        sums = [0, *accumulate(round(total * _UNIT) for total in totals)]
        values = [(sums[first + width] - sums[first]) / _UNIT for first in range(ends)]
    if scale := {"avg": 1, "pct": 100}.get(condition.aggregation):
        values = [size and scale * total / size for size, total in zip(sizes, values, strict=True)]

    least = _least_count(condition)
    return [
        (
            size,
            round(value, _DECIMALS) if size >= least or (is_silence and value) else None,
            new > 0,
        )
        for size, value, new in zip(sizes, values, counts[width - 1 :], strict=True)
    ]


def _least_count(condition: Condition) -> int:
    match condition.attribute, condition.aggregation:
        case ("run_count", "sum") | ("evaluator_lag", _):
            return 0  # no runs and no queue are measurements, not gaps
        case "evaluator_silence", _:
            return condition.min_count
    return max(1, condition.min_count)


def _percentiles(slots: Sequence[Slot], width: int, ends: int, percentile: int) -> Iterator[float]:
    """By nearest rank."""
    amounts: dict[int, list[float]] = {}
    for number, _, amount in slots:
        amounts.setdefault(number, []).append(amount)
    ranked = sorted(amount for number in range(width - 1) for amount in amounts.get(number, ()))
    for first in range(ends):
        for amount in amounts.get(first + width - 1, ()):
            insort(ranked, amount)
        yield ranked[math.ceil(len(ranked) * percentile / 100) - 1] if ranked else 0.0
        for amount in amounts.get(first, ()):
            del ranked[bisect_left(ranked, amount)]
