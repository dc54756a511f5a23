"""An alert: a condition on a sliding window, and where its notices go. See `docs/alerts.md`."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import msgspec
from pydantic import Field

from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.clock import Micros
from tracejudge.domain.destinations import Ids
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.projects import Name

MAX_DESTINATIONS = 20


class Definition(Condition):
    """Everything that a user chooses about an alert, besides its project."""

    name: Name
    description: str = Field(default="", max_length=2000)
    destinations: Ids = Field(default=(), max_length=MAX_DESTINATIONS)
    webhook_bodies: dict[str, JsonObject] = Field(default_factory=dict)
    """By destination id: fields that a webhook is sent beside ours. Only an admin sets these."""
    enabled: bool = True

    @property
    def condition(self) -> Condition:
        return Condition.model_construct(**self.model_dump(include=set(Condition.model_fields)))


class Reading(msgspec.Struct, frozen=True):
    """One window's measurement."""

    end: Micros
    count: int
    value: float | None
    """None if the window has too little data."""
    has_news: bool = True
    """Whether its last step has any entry."""
    baseline: float | None = None
    """For a change, the earlier window's value."""


class State(msgspec.Struct, frozen=True, kw_only=True):
    """All that one check leaves for the next."""

    cursor: Micros
    """Windows that end by then are done with."""
    is_firing: bool = False
    healthy_steps: int = 0
    """Since the last breach."""
    since: Micros | None = None
    """The end of the first window in breach."""
    baseline: float | None = None
    """What the last breach of a change was measured against."""


class Check(msgspec.Struct, frozen=True, kw_only=True):
    """What the last check saw."""

    at: Micros
    next_at: Micros
    latest: Reading | None = None
    unjudged_since: Micros | None = None
    """When the oldest run that still waits for its answer ended."""
    away: tuple[Micros, Micros] | None = None
    """When checks stopped and when they began again, for a while after downtime."""
    problem: str | None = None


Standing: TypeAlias = Literal["paused", "firing", "failing", "no_data", "ok"]


@dataclass(frozen=True, slots=True)
class Alert:
    pk: int
    id: str
    project_pk: int
    project_id: str
    project_name: str
    definition: Definition
    state: State
    check: Check | None
    revision: int
    """Grows with each write, so that a check which an edit or another check overtook is dropped."""
    created_at: Micros
    updated_at: Micros

    @property
    def standing(self) -> Standing:
        if not self.definition.enabled:
            return "paused"
        if self.state.is_firing:
            return "firing"
        if self.check and self.check.problem:
            return "failing"
        if not (self.check and (latest := self.check.latest)) or latest.value is None:
            return "no_data"
        return "no_data" if self.definition.type == "change" and latest.baseline is None else "ok"


Ending: TypeAlias = Literal["recovered", "resolved", "deleted"]
"""`resolved` is by hand."""


@dataclass(frozen=True, slots=True)
class Firing:
    """From one notice to the other."""

    id: str
    summary: str
    value: float
    threshold: float
    count: int
    window_start: Micros
    window_end: Micros
    destinations: list[str]
    """Those that were told of it, and so are told of its end."""
    fired_at: Micros
    ended_at: Micros | None = None
    ending: Ending | None = None
