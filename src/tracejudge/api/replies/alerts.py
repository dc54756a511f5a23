"""Alerts and their firings."""

from typing import Literal

from pydantic import Field

from tracejudge.api.alert_bodies import Action
from tracejudge.api.replies import Id, Object, Shape, Time
from tracejudge.api.replies.deliveries import Attempted
from tracejudge.domain.alert_conditions import Aggregation, Condition
from tracejudge.domain.alerts import Ending, Standing
from tracejudge.domain.destinations import Kind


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
    id: Id
    session_id: Id
    session_name: str
    summary: str
    created_at: Time
    updated_at: Time


class AlertAction(Shape):
    id: Id
    alert_rule_id: Id
    destination_id: Id
    destination_name: str
    target: Kind
    config: Object


class AlertState(Shape):
    status: Standing
    is_firing: bool
    value: float | None
    count: int | None
    checked_at: Time | None
    unjudged_since: Time | None
    problem: str | None


class Alert(Shape):
    rule: AlertRule
    actions: list[AlertAction]
    state: AlertState


class PastFiring(Shape):
    fired_at: Time
    recovered_at: Time | None
    value: float | None
    threshold: float


class Point(Shape):
    start: Time
    end: Time
    count: int
    value: float | None
    threshold: float | None


class AlertPreview(Shape):
    start: Time
    end: Time
    feedback_kind: str | None
    firings: list[PastFiring]
    points: list[Point]


class ActionResult(Shape):
    target: Kind
    destination_id: Id | None
    error: str | None


class ActionResults(Shape):
    results: list[ActionResult]
    detail: str = ""


class Firing(Shape):
    id: Id
    summary: str
    value: float
    threshold: float
    count: int
    window_start: Time
    window_end: Time
    destinations: list[Id]
    fired_at: Time
    ended_at: Time | None
    ending: Ending | None
    deliveries: list[Attempted]
