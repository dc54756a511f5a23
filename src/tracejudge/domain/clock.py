"""Time as whole microseconds since the epoch, which both databases store and compare exactly."""

import time
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Micros: TypeAlias = int

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
LATEST = (datetime(9999, 12, 31, tzinfo=UTC) - _EPOCH) // _MICROSECOND


def now() -> Micros:
    return time.time_ns() // 1000


def from_seconds(seconds: float) -> Micros:
    return round(seconds * SECOND)


def from_datetime(moment: datetime) -> Micros:
    return in_range(since_epoch(moment))


def since_epoch(moment: datetime) -> int:
    """A time without a zone is taken as UTC, as the LangSmith SDKs mean it."""
    zoned = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (zoned - _EPOCH) // _MICROSECOND


def in_range(moment: int) -> Micros:
    """The nearest time that can be shown again, in any zone."""
    return moment if 0 <= moment <= LATEST else 0 if moment < 0 else LATEST


def to_datetime(moment: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)
