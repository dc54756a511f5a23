"""What the viewer has chosen, as the page's URL holds it."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from fastapi import Request
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.store.charts import blocks, splits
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


def of(connection: Connection, request: Request, project_pk: int) -> Choices:
    """A link to a split that has since been removed shows the charts whole."""
    query = request.query_params
    if (threshold := query.get("threshold") or "0.5") not in THRESHOLDS:
        raise Invalid("The threshold is one of 0.05, 0.1, 0.15 and so on, up to 0.95.")
    declared = splits.of_project(connection, project_pk)
    return Choices(
        time_ranges.of(request, default=_fitting_range(blocks.earliest(connection, project_pk))),
        zone_named(query.get("zone") or "UTC"),
        THRESHOLDS[threshold],
        by_version=query.get("split") == BY_VERSION,
        split=next((s for s in declared if BY_METADATA + s.key == query.get("split")), None),
        search=query.get("q", "").strip(),
    )


def _fitting_range(earliest: clock.Micros | None) -> str:
    """Over 30 days, a project that began this morning would be a single point."""
    if earliest is None:
        return "all"
    age = clock.now() - earliest
    fits = (name for name in ("1h", "24h", "7d") if age < (time_ranges.PRESETS[name].length or 0))
    return next(fits, "30d")
