"""A project: the runs of one application, or of one experiment."""

from dataclasses import dataclass

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject

MAX_NAME_LENGTH = 500
DEFAULT_IDLE_SECONDS = 600.0
BASE_RETENTION_DAYS = 14
EXTENDED_RETENTION_DAYS = 180


@dataclass(frozen=True, slots=True)
class Project:
    pk: int
    id: str
    name: str
    description: str | None
    extra: JsonObject | None
    dataset_id: str | None
    """Set on an experiment."""
    created_at: Micros
    ended_at: Micros | None
    idle_seconds: float | None
    """How long a thread must be quiet before it is judged, unless a rule says otherwise."""
    base_retention_days: int | None
    """None until retention is turned on: nothing is deleted."""
    extended_retention_days: int | None


def check_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise Invalid(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name
