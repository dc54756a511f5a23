"""Creating, changing, resolving and deleting alerts. Each runs in the caller's transaction."""

from msgspec.structs import replace
from sqlalchemy import Connection

from tracejudge.alerts import notices
from tracejudge.alerts.measuring import Gauge
from tracejudge.domain import clock
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Alert, Definition, State
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.domain.links import Links
from tracejudge.store.alerts import alerts
from tracejudge.store.deliveries import deliveries, destinations

MAX_ALERTS = 500
"""In one project."""


def create(connection: Connection, project_id: str, definition: Definition) -> Alert:
    gauge = Gauge(connection, project_id)
    if alerts.count(connection, gauge.project.pk) >= MAX_ALERTS:
        raise Invalid(f"A project can have {MAX_ALERTS} alerts.")
    destinations.require(connection, definition.destinations)
    check_makes_sense(connection, gauge, definition.condition)
    state = State(cursor=_from_now(definition))
    return alerts.create(connection, gauge.project.pk, _tidied(definition), state)


def update(connection: Connection, id: str, definition: Definition) -> Alert:
    """Sends nothing. One that is firing stays so until it recovers under the new condition."""
    destinations.require(connection, definition.destinations)
    alert = alerts.lock(connection, id)
    before, state, check = alert.definition, alert.state, alert.check
    if "webhook_bodies" not in definition.model_fields_set:
        definition = definition.model_copy(update={"webhook_bodies": before.webhook_bodies})
    if definition.condition != before.condition:
        check_makes_sense(connection, Gauge(connection, alert.project_id), definition.condition)
        state, check = State(cursor=_from_now(definition), is_firing=state.is_firing), None
    elif definition.enabled and not before.enabled:
        state, check = replace(state, cursor=_from_now(definition), healthy_steps=0), None
    return alerts.update(connection, alert, _tidied(definition), state, check)


def set_enabled(connection: Connection, id: str, enabled: bool) -> Alert:
    destinations.take_turns(connection)
    definition = alerts.lock(connection, id).definition
    return update(connection, id, definition.model_copy(update={"enabled": enabled}))


def resolve(connection: Connection, links: Links, id: str) -> Alert:
    """For when no data will come, or a change is the new normal. It can fire again at once."""
    alert = alerts.lock(connection, id)
    if not alert.state.is_firing:
        raise Conflict("This alert is not firing.")
    notices.end(connection, links, alert, "resolved")
    return alerts.update(
        connection, alert, alert.definition, State(cursor=clock.now()), alert.check
    )


def delete(connection: Connection, links: Links, id: str) -> None:
    """If it is firing, its receivers are told that it is over, or an incident would stay open."""
    alert = alerts.lock(connection, id)
    if alert.state.is_firing:
        notices.end(connection, links, alert, "deleted")
    deliveries.remove_of_source(connection, id)
    alerts.delete(connection, alert)


def delete_all(connection: Connection, links: Links, project_id: str) -> None:
    for alert in alerts.search(connection, project_id=project_id):
        delete(connection, links, alert.id)


def check_makes_sense(connection: Connection, gauge: Gauge, condition: Condition) -> None:
    """An alert that can never fire would look healthy. A key that is yet to come is allowed."""
    if flaw := gauge.flaw_in(connection, condition):
        raise Invalid(flaw)
    # A query that the database refuses fails now. At the start of time, it has nothing to read.
    gauge.readings(connection, condition, range(0, 1, condition.step), is_live=True)


def _from_now(condition: Condition) -> Micros:
    """The cursor that makes the latest window the first to be looked at."""
    return clock.now() - condition.step


def _tidied(definition: Definition) -> Definition:
    """A body that is left behind would keep its destination from being deleted."""
    bodies = definition.webhook_bodies.items()
    kept = {id: body for id, body in bodies if body and id in definition.destinations}
    return definition.model_copy(update={"webhook_bodies": kept})
