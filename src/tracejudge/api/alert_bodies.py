"""LangSmith's shape of an alert, read into ours and written back."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.alerts import wording
from tracejudge.api.routing import Id, time_out
from tracejudge.deliveries.editing import find_or_create
from tracejudge.domain import jsontext
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import MAX_DESTINATIONS, Alert, Definition
from tracejudge.domain.destinations import Address, Destination
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.deliveries import destinations

MAX_BODY = 20_000

_READ_ONLY = ("id", "session_id", "session_name", "created_at", "updated_at", "summary")
_IN_MINUTES = {"window_minutes": "window_seconds", "threshold_window_minutes": "baseline_seconds"}
_OF_ACTIONS = {"destinations", "webhook_bodies"}
_OF_A_CHANGE = ("threshold_multiplier", "baseline_seconds", "baseline_ago_seconds")


def _from_text(given: Any) -> Any:
    """LangSmith's clients send some objects as JSON text."""
    return jsontext.loads(given or "{}") if isinstance(given, str) else given


class Config(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    url: str | None = None
    headers: Annotated[dict[str, str], BeforeValidator(_from_text)] = {}
    body: Annotated[JsonObject | None, BeforeValidator(_from_text)] = None
    integration_key: str | None = None
    severity: Annotated[str, BeforeValidator(lambda text: str(text).lower())] | None = None
    recipients: list[str] = []


class Action(BaseModel):
    """A saved destination, or an address that is spelt out, which needs an admin."""

    destination_id: Id | None = None
    target: Literal["webhook", "slack", "pagerduty", "email"] = "webhook"
    config: Annotated[Config, BeforeValidator(_from_text)] = Config()

    def address(self) -> Address:
        given = self.config.model_dump(exclude={"body", "integration_key"})
        given |= {"kind": self.target, "routing_key": self.config.integration_key}
        return Address.model_validate({name: value for name, value in given.items() if value})

    def saved(self, connection: Connection, vault: Vault) -> str:
        """The destination's id. An edit of a saved one's address must not pass unnoticed."""
        if not self.destination_id:
            return find_or_create(connection, vault, self.address()).id
        given = self.config.model_dump(exclude={"body"}, exclude_defaults=True)
        for known in destinations.search(connection, [self.destination_id]):
            if given not in ({}, {"url": known.target}):
                raise Invalid("To send to another address, leave out `destination_id`.")
        return self.destination_id

    def body(self, kept: dict[str, JsonObject]) -> JsonObject:
        """`kept` has the present ones, by destination."""
        if "body" not in self.config.model_fields_set:
            return kept.get(self.destination_id or "", {})
        if len(jsontext.dumps(self.config.body)) > MAX_BODY:
            raise Invalid(f"A webhook's `body` can have {MAX_BODY:,} characters.")
        return self.config.body or {}


class AlertBody(BaseModel):
    rule: JsonObject = {}
    """The fields in docs/alerts.md. In a change, those left out stay as they are."""
    actions: Annotated[list[Action], Field(max_length=MAX_DESTINATIONS)] | None = None

    def definition(self, before: Definition | None = None, **defaults: Any) -> Definition:
        kept = before.model_dump() if before else defaults
        given = {name: value for name, value in self.rule.items() if name not in _READ_ONLY}
        if misplaced := _OF_ACTIONS & given.keys():
            raise Invalid(f"`{misplaced.pop()}` is no field of `rule`. Give `actions`.")
        for name, in_seconds in _IN_MINUTES.items():
            minutes = given.pop(name, None)
            if not isinstance(minutes, int | float | None) or not 0 <= (minutes or 0) < 10**6:
                raise Invalid(f"`{name}` must be a number of minutes.")
            # An alert that is sent back has both units, and the one that was edited counts.
            if minutes is not None and (seconds := round(60 * minutes)) != kept.get(in_seconds):
                given[in_seconds] = seconds
        if given.get("attribute") == "total_cost":
            raise Invalid("tracejudge does not know what runs cost, so it cannot alert on that.")
        if given.get("attribute") == "run_latency":
            given["attribute"] = "latency"
        match given.pop("type", None):
            case "change":
                given["threshold"] = None
            case "threshold":
                given |= dict.fromkeys(_OF_A_CHANGE)
            case other if other is not None:
                raise Invalid("The `type` of an alert is threshold or change.")
        fields = {name: value for name, value in (kept | given).items() if value is not None}
        return Definition.model_validate(fields)

    def condition(self) -> Condition:
        return self.definition(name="Preview").condition


def shown(alert: Alert, known: dict[str, Destination]) -> JsonObject:
    definition, check = alert.definition, alert.check
    rule = definition.model_dump(exclude=_OF_ACTIONS) | {
        "id": alert.id,
        "session_id": alert.project_id,
        "session_name": alert.project_name,
        "type": definition.type,
        "summary": wording.rule(definition),
        "created_at": time_out(alert.created_at),
        "updated_at": time_out(alert.updated_at),
    }
    for name, in_seconds in _IN_MINUTES.items():
        seconds = getattr(definition, in_seconds)
        rule[name] = seconds and (seconds / 60 if seconds % 60 else seconds // 60)
    actions = [
        {
            "id": to.id,
            "alert_rule_id": alert.id,
            "destination_id": to.id,
            "destination_name": to.name,
            "target": to.kind,
            "config": {"url": to.target, "body": definition.webhook_bodies.get(to.id)},
        }
        for to in filter(None, map(known.get, definition.destinations))
    ]
    latest = check and check.latest
    state = {
        "status": alert.standing,
        "is_firing": alert.state.is_firing,
        "value": latest and latest.value,
        "count": latest and latest.count,
        "checked_at": time_out(check.at if check else None),
        "unjudged_since": time_out(check.unjudged_since if check else None),
        "problem": check and check.problem,
    }
    return {"rule": rule, "actions": actions, "state": state}
