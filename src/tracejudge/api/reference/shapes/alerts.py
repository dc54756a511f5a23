"""Alerts, destinations and deliveries."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from tracejudge.api.alert_bodies import Action
from tracejudge.api.reference.shapes import Shape
from tracejudge.api.reference.shapes.traces import Object
from tracejudge.domain.alert_conditions import Aggregation, Condition
from tracejudge.domain.alerts import Ending, Standing
from tracejudge.domain.deliveries import Status
from tracejudge.domain.destinations import Address, Kind, Outline


class DestinationChange(Address):
    name: str = ""


class Destination(Outline):
    id: UUID
    name: str
    kind: Kind
    last_error: str | None
    last_delivered_at: datetime | None
    created_at: datetime
    updated_at: datetime
    undelivered: dict[str, int] | None = None


class SigningSecret(Shape):
    signing_secret: str | None


class Tested(Shape):
    delivered: bool
    error: str | None


class Resent(Shape):
    resent: int


class Attempted(Shape):
    id: UUID
    title: str
    destination_id: UUID
    status: Status
    attempts: int
    last_error: str | None


class Delivery(Attempted):
    destination_name: str
    source_id: str
    created_at: datetime
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    payload: Object | None = None


class AlertCondition(Condition):
    aggregation: Aggregation = "avg"
    name: str = ""
    description: str = ""
    enabled: bool = True
    kind: Literal["threshold", "change"] = Field("threshold", alias="type")
    window_minutes: float | None = None
    threshold_window_minutes: float | None = None


class NewAlert(Shape):
    rule: AlertCondition
    actions: list[Action] | None = None


class AlertRule(AlertCondition):
    id: UUID
    session_id: UUID
    session_name: str
    summary: str
    created_at: datetime
    updated_at: datetime


class AlertAction(Shape):
    id: UUID
    alert_rule_id: UUID
    destination_id: UUID
    destination_name: str
    target: Kind
    config: Object


class AlertState(Shape):
    status: Standing
    is_firing: bool
    value: float | None
    count: int | None
    checked_at: datetime | None
    unjudged_since: datetime | None
    problem: str | None


class Alert(Shape):
    rule: AlertRule
    actions: list[AlertAction]
    state: AlertState


class PastFiring(Shape):
    fired_at: datetime
    recovered_at: datetime | None
    value: float | None
    threshold: float


class Point(Shape):
    start: datetime
    end: datetime
    count: int
    value: float | None
    threshold: float | None


class AlertPreview(Shape):
    start: datetime
    end: datetime
    feedback_kind: str | None
    firings: list[PastFiring]
    points: list[Point]


class ActionResult(Shape):
    target: Kind
    destination_id: UUID | None
    error: str | None


class ActionResults(Shape):
    results: list[ActionResult]
    detail: str = ""


class Firing(Shape):
    id: UUID
    summary: str
    value: float
    threshold: float
    count: int
    window_start: datetime
    window_end: datetime
    destinations: list[UUID]
    fired_at: datetime
    ended_at: datetime | None
    ending: Ending | None
    deliveries: list[Attempted]
