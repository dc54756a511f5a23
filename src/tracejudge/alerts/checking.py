"""The live check. Each alert has a timer, and its state is saved together with its notices."""

import logging
import time
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from tracejudge.alerts import deciding, measuring, notices
from tracejudge.alerts.deciding import Event, Horizon
from tracejudge.alerts.measuring import Gauge
from tracejudge.domain import clock
from tracejudge.domain.alerts import Alert, Check, State
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import UserError
from tracejudge.domain.links import Links
from tracejudge.store import bulk
from tracejudge.store.alerts import alert_series, alerts
from tracejudge.store.database import Database

log = logging.getLogger(__name__)

LONGEST_GRACE = 30 * clock.SECOND
"""How long the SDKs get to send a run, before its window is taken to be whole."""
OPEN_FOR = 5 * clock.MINUTE
"""For this long a window can still be fired by runs that come late."""
DOWNTIME = clock.MINUTE
"""A check that is this overdue means that the server was away."""
SHARE_OF_A_CORE = 0.02
"""For all alerts together. Dear ones are checked less often, and still see every window."""


class Outcome(NamedTuple):
    alert: Alert
    state: State
    check: Check
    events: list[Event]


async def check(
    database: Database, links: Links, ids: list[str], now: Micros | None = None
) -> dict[str, Micros]:
    """The timers' job."""
    outcomes = await database.read(_look_at_all, ids, now or clock.now())
    await database.write(_record, links, outcomes)
    return {outcome.alert.id: outcome.check.next_at for outcome in outcomes}


def _look_at_all(connection: Connection, ids: list[str], now: Micros) -> list[Outcome]:
    # The changes, then the queues, then the answers: work that moves on meanwhile is seen twice.
    selected = min(now, alert_series.oldest_change(connection) or now)
    rest_per_second = alerts.count(connection) / SHARE_OF_A_CORE
    # PostgreSQL does its work in another process, so there only the wait for it can be timed.
    spent = time.thread_time if bulk.is_sqlite(connection) else time.perf_counter
    gauges: dict[str, Gauge] = {}
    outcomes = []
    for alert in alerts.search(connection, ids=ids):
        if not alert.definition.enabled:
            continue
        try:
            began = spent()
            if alert.project_id not in gauges:
                gauges[alert.project_id] = Gauge(connection, alert.project_id)
            outcome = _look_at(connection, gauges[alert.project_id], alert, now, selected)
            rest = clock.from_seconds((spent() - began) * rest_per_second)
            outcomes.append(_resting(outcome, rest))
        except Exception as error:
            connection.rollback()
            outcomes.append(_failed(alert, now, error))
    return outcomes


def _look_at(
    connection: Connection, gauge: Gauge, alert: Alert, now: Micros, selected: Micros
) -> Outcome:
    condition, away = alert.definition.condition, _absence(alert.check, now)
    ends = measuring.ends_between(condition, alert.state.cursor, now)
    unjudged = gauge.oldest_unjudged(connection, condition, ends.start - condition.reach)
    readings = gauge.readings(connection, condition, ends, is_live=True)
    grace = min(condition.window // 4, LONGEST_GRACE)
    horizon = Horizon((away[0] if away else selected) - grace, now - OPEN_FOR, unjudged)
    state, events = deciding.decide(condition, alert.state, readings, horizon)
    latest = readings[-1] if readings else alert.check.latest if alert.check else None
    next_at = (now // condition.step + 1) * condition.step
    flaw = gauge.flaw_in(connection, condition)
    check = Check(
        at=now, next_at=next_at, latest=latest, unjudged_since=unjudged, away=away, problem=flaw
    )
    return Outcome(alert, state, check, events)


def _absence(last: Check | None, now: Micros) -> tuple[Micros, Micros] | None:
    """After downtime, senders get time to deliver what they had to hold back."""
    if last is None:
        return None
    if now > last.next_at + DOWNTIME:
        return last.away[0] if last.away else last.at, now
    return last.away if last.away and now < last.away[1] + OPEN_FOR else None


def _resting(outcome: Outcome, wanted: Micros) -> Outcome:
    """However dear it is, an alert is checked twice in a window."""
    definition = outcome.alert.definition
    skipped = min(wanted, definition.window // 2 - definition.step) // definition.step
    next_at = outcome.check.next_at + max(0, skipped) * definition.step
    return outcome._replace(check=replace(outcome.check, next_at=next_at))


def _failed(alert: Alert, now: Micros, error: Exception) -> Outcome:
    """The cursor stays, so no window is lost."""
    log.exception("The alert %s could not be checked", alert.id)
    cause = str(error) if isinstance(error, UserError) else "The server's log has the cause."
    check = Check(at=now, next_at=now + clock.MINUTE, problem=f"The last check failed. {cause}")
    return Outcome(alert, alert.state, check, [])


def _record(connection: Connection, links: Links, outcomes: list[Outcome]) -> None:
    for alert, state, check, events in outcomes:
        if not alerts.save_check(connection, alert, state, check):
            continue
        for event in events:
            if event.is_firing:
                notices.fire(connection, links, alert, event)
            else:
                notices.end(connection, links, alert, "recovered", event)
