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


def now() -> Micros:
    return time.time_ns() // 1000


def from_seconds(seconds: float) -> Micros:
    return round(seconds * SECOND)


def from_datetime(moment: datetime) -> Micros:
    """A time without a zone is taken as UTC, as the LangSmith SDKs mean it."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def to_datetime(moment: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)
