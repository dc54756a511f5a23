"""A project: the runs of one application, or of one experiment."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject

MAX_NAME_LENGTH = 500
DEFAULT_IDLE_SECONDS = 600.0
BASE_RETENTION_DAYS = 14
EXTENDED_RETENTION_DAYS = 180

Days = Annotated[int, Field(ge=1, le=36_500, strict=True)]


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


class Periods(BaseModel):
    """How long a project keeps its traces, once retention is on."""

    # A misspelt field would otherwise mean the default, and delete sooner than was meant.
    model_config = ConfigDict(extra="forbid")

    base_days: Days = BASE_RETENTION_DAYS
    extended_days: Days = EXTENDED_RETENTION_DAYS

    @model_validator(mode="after")
    def _extended_is_longer(self) -> Self:
        if self.extended_days < self.base_days:
            raise Invalid(
                f"The extended period, {self.extended_days} days, must be at least the base period."
            )
        return self


def check_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise Invalid(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name


Name = Annotated[str, AfterValidator(check_name)]
