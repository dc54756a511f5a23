"""The time range of a page, kept in its URL as `range=7d`, or as `from` and `to`."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from fastapi import Request

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid


class Preset(NamedTuple):
    label: str
    length: clock.Micros | None


PRESETS = {
    "1h": Preset("Last hour", clock.HOUR),
    "24h": Preset("Last 24 hours", clock.DAY),
    "7d": Preset("Last 7 days", 7 * clock.DAY),
    "30d": Preset("Last 30 days", 30 * clock.DAY),
    "90d": Preset("Last 90 days", 90 * clock.DAY),
    "all": Preset("All time", None),
}


@dataclass(frozen=True, slots=True)
class TimeRange:
    """From `start` up to, but not including, `end`. None leaves that side open."""

    start: clock.Micros | None
    end: clock.Micros | None
    preset: str | None = None

    @property
    def params(self) -> dict[str, str]:
        """The query parameters that `of` reads back as this range."""
        if self.preset:
            return {"range": self.preset}
        sides = {"from": self.start, "to": self.end}
        return {name: iso(moment) for name, moment in sides.items() if moment is not None}


def of(request: Request, default: str = "all") -> TimeRange:
    query = request.query_params
    start, end = (parse_moment(text) if (text := query.get(s)) else None for s in ("from", "to"))
    if start is not None and end is not None and start >= end:
        raise Invalid("The time range must start before it ends.")
    if start is not None or end is not None:
        return TimeRange(start, end)
    if (name := query.get("range") or default) not in PRESETS:
        raise Invalid(f"The time range is one of {', '.join(PRESETS)}, or `from` and `to`.")
    length = PRESETS[name].length
    return TimeRange(clock.now() - length if length else None, None, name)


def query_of(request: Request) -> str:
    """The range that the viewer chose, if any, for a link to carry to another page."""
    query = request.query_params
    chosen = {name: query[name] for name in ("range", "from", "to") if query.get(name)}
    return f"?{urlencode(chosen)}" if chosen else ""


def parse_moment(text: str) -> clock.Micros:
    """ISO 8601. Without a zone, UTC."""
    try:
        moment = clock.since_epoch(datetime.fromisoformat(text.strip()))
        clock.to_datetime(moment)
    except (ValueError, OverflowError):
        raise Invalid(f"'{text[:40]}' is not a time such as 2027-01-31T09:00:00Z.") from None
    return moment


def iso(moment: clock.Micros) -> str:
    return clock.to_datetime(moment).isoformat().replace("+00:00", "Z")
