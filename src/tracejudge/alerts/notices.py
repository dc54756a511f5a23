"""Recording a firing or its end together with its notices, and what those notices say.

A notice is made of the alert's own settings and numbers. It never holds a trace's text.
"""

import uuid
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.alerts import wording
from tracejudge.alerts.deciding import Event
from tracejudge.deliveries import formats, sending
from tracejudge.domain import clock, filters
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.alerts import Alert, Definition, Ending, Firing, Reading
from tracejudge.domain.clock import Micros
from tracejudge.domain.deliveries import Delivery, Message, Notice
from tracejudge.domain.destinations import Address
from tracejudge.domain.filters.tree import all_of
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.links import Links
from tracejudge.domain.projects import Project
from tracejudge.store.alerts import alerts
from tracejudge.store.deliveries import deliveries

_BY_HAND = {"resolved": "Someone marked it as resolved.", "deleted": "The alert was deleted."}
_SHOWN_IN_CHAT = ("text", "blocks")


class _Source(NamedTuple):
    id: str | None
    """A test has none."""
    project_id: str
    project_name: str
    definition: Definition


def fire(connection: Connection, links: Links, alert: Alert, event: Event) -> None:
    firing = _firing(alert.definition, event)
    alerts.add_firing(connection, alert.pk, firing)
    deliveries.enqueue(connection, _messages(links, alert, firing, event))


def end(
    connection: Connection, links: Links, alert: Alert, ending: Ending, event: Event | None = None
) -> None:
    firing = alerts.end_firing(connection, alert.pk, ending)
    deliveries.enqueue(connection, _messages(links, alert, firing, event))


def _firing(definition: Definition, event: Event) -> Firing:
    _, reading, threshold = event
    return Firing(
        id=str(uuid.uuid4()),
        summary=wording.finding(definition, reading.value or 0, threshold),
        value=reading.value or 0,
        threshold=threshold,
        count=reading.count,
        window_start=reading.end - definition.window,
        window_end=reading.end,
        destinations=list(definition.destinations),
        fired_at=clock.now(),
    )


def _messages(links: Links, alert: Alert, firing: Firing, event: Event | None) -> list[Message]:
    """One for each destination. An ending by hand has no `event`."""
    source = _Source(alert.id, alert.project_id, alert.project_name, alert.definition)
    payload, notice = _contents(links, source, firing, event)
    return [
        Message(
            key=_key(firing, is_end=bool(firing.ending)),
            destination_id=id,
            source_id=alert.id,
            title=notice.headline,
            payload=_own_body(alert.definition.webhook_bodies.get(id, {}), notice) | payload,
            notice=notice,
            project_pk=alert.project_pk,
            order_key=alert.id,
        )
        for id in firing.destinations
    ]


def _own_body(body: JsonObject, notice: Notice) -> JsonObject:
    """A chat shows `text` and `blocks` as they are, and they were written to announce a firing."""
    if notice.state == "firing" or body.keys().isdisjoint(_SHOWN_IN_CHAT):
        return body
    kept = {name: value for name, value in body.items() if name not in _SHOWN_IN_CHAT}
    return kept | {"text": formats.chat_line(notice)}


def _key(firing: Firing, *, is_end: bool) -> str:
    return f"{firing.id}/{'end' if is_end else 'start'}"


def history(
    connection: Connection, alert: Alert, limit: int, offset: int = 0
) -> list[tuple[Firing, list[Delivery]]]:
    """The latest firings, each with those of its deliveries that are still kept."""
    listed = [(f, _delivery_ids(f)) for f in alerts.firings(connection, alert.pk, limit, offset)]
    wanted = [id for _, ids in listed for id in ids]
    found = {each.id: each for each in deliveries.search(connection, ids=wanted, limit=len(wanted))}
    return [(firing, [found[id] for id in ids if id in found]) for firing, ids in listed]


def _delivery_ids(firing: Firing) -> list[str]:
    keys = _key(firing, is_end=False), _key(firing, is_end=True)
    return [deliveries.id_of(to, key) for key in keys for to in firing.destinations]


async def send_test(
    links: Links, project: Project, definition: Definition, to: Address, body: JsonObject | None
) -> str | None:
    """A made-up firing, marked as a test. Returns what went wrong, if anything did."""
    now, threshold = clock.now(), definition.threshold or 0
    named = definition.model_copy(update={"name": f"[Test] {definition.name}"})
    event = Event(True, Reading(now, definition.min_count, threshold), threshold)
    source = _Source(None, project.id, project.name, named)
    payload, notice = _contents(links, source, _firing(named, event), event)
    return await sending.send_test(to, (body or {}) | payload | {"test": True}, notice)


def _contents(
    links: Links, alert: _Source, firing: Firing, event: Event | None
) -> tuple[JsonObject, Notice]:
    """A webhook's body, and what a person is told."""
    definition, at = alert.definition, firing.ended_at or firing.fired_at
    until = event.reading.end if event else at
    since = until - definition.window
    value = event and event.reading.value
    facts = {"Description": definition.description, "Filter": definition.filter or ""}
    if event:
        summary = wording.finding(definition, value or 0, event.threshold)
        facts["Window"] = f"{clock.to_datetime(since):%b %d %H:%M:%S} to {_time(until)} UTC"
        facts["Count"] = f"{event.reading.count:,}"
    else:
        summary = _BY_HAND[firing.ending or ""]
    place = ("alerts", alert.id) if alert.id else ("projects", alert.project_id, "alerts")
    page = links.page(*place)
    runs = runs_url(links, alert.project_id, definition, since, until)
    notice = Notice(
        state="recovered" if firing.ending else "firing",
        incident=firing.id,
        title=definition.name,
        summary=summary,
        project=alert.project_name,
        at=at,
        facts={name: text for name, text in facts.items() if text},
        links={"Open the alert": page, "See the runs": runs},
    )
    payload: JsonObject = {
        "project_name": alert.project_name,
        "workspace_name": "tracejudge",
        "alert_rule_id": alert.id,
        "alert_rule_name": definition.name,
        "alert_rule_description": definition.description,
        "alert_rule_type": definition.type,
        "alert_rule_attribute": definition.attribute,
        "alert_rule_url": page,
        "runs_url": runs,
        "triggered_metric_value": value,
        "triggered_threshold": event.threshold if event else firing.threshold,
        "timestamp": _iso(at),
        "status": notice.state,
        "ending": firing.ending,
        "firing_id": firing.id,
        "summary": summary,
        "count": event and event.reading.count,
        "window_start": _iso(since),
        "window_end": _iso(until),
    }
    return payload, notice


def runs_url(
    links: Links, project_id: str, condition: Condition, since: Micros, until: Micros
) -> str:
    """The runs behind a window, and of those just the ones that count against it."""
    if condition.is_of_evaluator:
        place = ("rules", condition.rule_id) if condition.rule_id else None
        return links.page(*place or ("projects", project_id, "evaluators"))
    terms = list(filters.clauses(condition.tree))
    if condition.attribute == "error_count":
        terms.append(filters.Compare("eq", "status", "error"))
    if condition.attribute == "feedback_score":
        terms.append(_feedback_clause(condition))
    start, end = clock.to_datetime(since), clock.to_datetime(until)
    if condition.feedback_kind not in ("user", "label"):
        terms.append(filters.Compare("gte", "end_time", start))
    terms.append(filters.Compare("lt", "end_time", end))
    query = {"filter": filters.unparse(all_of(terms)), "to": _iso(until)}
    query |= {"from": _iso(since - clock.DAY), "roots": str(int(condition.roots_only))}
    return links.page("projects", project_id, "runs", **query)


def _feedback_clause(condition: Condition) -> filters.Filter:
    tests = (
        filters.Compare("eq", "feedback_key", condition.key),
        filters.Compare("eq", "feedback_kind", condition.feedback_kind),
        filters.Compare("eq", "feedback_value", condition.feedback_value),
        filters.Compare("gte", "feedback_score", condition.score_at_least),
        filters.Compare("lte", "feedback_score", condition.score_at_most),
    )
    return all_of([test for test in tests if test.value is not None])


def _iso(moment: Micros) -> str:
    return clock.to_datetime(moment).isoformat().replace("+00:00", "Z")


def _time(moment: Micros) -> str:
    return f"{clock.to_datetime(moment):%H:%M:%S}"
