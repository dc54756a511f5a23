"""What the viewer has chosen, as the page's URL holds it."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from fastapi import Request

from tracejudge.domain.errors import Invalid
from tracejudge.store.charts.splits import Split
from tracejudge.web import time_ranges
from tracejudge.web.charts.buckets import zone_named

THRESHOLDS = {f"{step / 20:g}": step / 20 for step in range(1, 20)}
"""Scores are counted in bins that start at these."""

BY_VERSION = "version"
BY_METADATA = "metadata."


@dataclass(frozen=True)
class Choices:
    range: time_ranges.TimeRange
    zone: ZoneInfo
    threshold: float = 0.5
    by_version: bool = False
    split: Split | None = None
    search: str = ""


def of(request: Request, declared: list[Split]) -> Choices:
    """A link to a split that has since been removed shows the charts whole."""
    query = request.query_params
    if (threshold := query.get("threshold") or "0.5") not in THRESHOLDS:
        raise Invalid("The threshold is one of 0.05, 0.1, 0.15 and so on, up to 0.95.")
    return Choices(
        time_ranges.of(request, default="30d"),
        zone_named(query.get("zone") or "UTC"),
        THRESHOLDS[threshold],
        by_version=query.get("split") == BY_VERSION,
        split=next((s for s in declared if BY_METADATA + s.key == query.get("split")), None),
        search=query.get("q", "").strip(),
    )
