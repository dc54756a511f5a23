"""Cutting a time range into the minutes, hours or days of the viewer's zone."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tracejudge.domain import clock
from tracejudge.domain.clock import DAY, HOUR, MINUTE, Micros
from tracejudge.domain.errors import Invalid

MAX_BUCKETS = 92
LAST_MOMENT = 130 * 365 * DAY

UNITS = {
    "minute": MINUTE,
    "5 minutes": 5 * MINUTE,
    "15 minutes": 15 * MINUTE,
    "hour": HOUR,
    "6 hours": 6 * HOUR,
    "day": DAY,
    "week": 7 * DAY,
    "month": 31 * DAY,
    "year": 366 * DAY,
}


class Buckets(NamedTuple):
    unit: str
    edges: list[Micros]


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Invalid(f"'{name[:60]}' is not a time zone such as Europe/Paris.") from None


def covering(start: Micros, end: Micros, zone: ZoneInfo) -> Buckets:
    """Whole buckets, so the first may begin before `start` and the last go on past `end`."""
    start = min(max(start, 0), LAST_MOMENT)
    end = min(max(end, start + 1), LAST_MOMENT + 1)
    unit = next((u for u, size in UNITS.items() if end - start <= size * MAX_BUCKETS), "year")
    edges: list[Micros] = []
    for edge in _edges_from(start, unit, zone):
        if not edges or edge > edges[-1]:  # a zone has been known to skip a whole day
            edges.append(edge)
        if edge >= end:
            break
    return Buckets(unit, edges)


def cut_to(buckets: Buckets, start: Micros | None, end: Micros | None) -> Buckets:
    """Trim the outer buckets to a chosen range, as closely as the stored counts allow."""
    grain = MINUTE if UNITS[buckets.unit] < HOUR else 15 * MINUTE
    first, *inner, last = buckets.edges
    if start is not None and (rounded := start // grain * grain) < [*inner, last][0]:
        first = max(first, rounded)
    if end is not None and (rounded := -(-end // grain) * grain) > [first, *inner][-1]:
        last = min(last, rounded)
    return Buckets(buckets.unit, [first, *inner, last])


def _edges_from(start: Micros, unit: str, zone: ZoneInfo) -> Iterator[Micros]:
    size = UNITS[unit]
    local = clock.to_datetime(start).astimezone(zone).replace(fold=0)
    if size <= HOUR:
        # By elapsed time, so that an hour which the clocks repeat is two buckets.
        wall = clock.from_datetime(local.replace(tzinfo=None))
        yield from range((start - wall % size) // MINUTE * MINUTE, 2 * LAST_MOMENT, size)
        return
    edge = _start_of(unit, local)
    while True:
        yield clock.from_datetime(edge) // MINUTE * MINUTE
        # Arithmetic on a datetime with a zone goes by the wall clock.
        edge = _start_of(unit, edge + timedelta(microseconds=size))


def _start_of(unit: str, local: datetime) -> datetime:
    midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
    match unit:
        case "6 hours":
            return midnight.replace(hour=local.hour // 6 * 6)
        case "day":
            return midnight
        case "week":
            return midnight - timedelta(days=local.weekday())
        case "month":
            return midnight.replace(day=1)
    return midnight.replace(month=1, day=1)
