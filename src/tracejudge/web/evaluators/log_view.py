"""A page of a rule's log and its failures by cause, for evaluators and automations alike."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Query, Request, Response
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Status
from tracejudge.domain.rules import AnyRule, Rule
from tracejudge.store.database import Database
from tracejudge.store.judging import glimpses, logs
from tracejudge.web.browsing import readings
from tracejudge.web.evaluators.configure import USUAL_BACKFILL
from tracejudge.web.evaluators.standing import Progress
from tracejudge.web.pages import is_from_script, render

PAGE_SIZE = 25
LARGEST_PK = 2**63 - 1


@dataclass(frozen=True)
class LogQuery:
    status: Status | None = None
    cause: str | None = None
    before: Annotated[int | None, Query(ge=1, le=LARGEST_PK)] = None


TheLogQuery = Annotated[LogQuery, Depends()]


class Trouble(NamedTuple):
    status: str
    cause: str
    number: int
    latest_reason: str | None

    @property
    def can_retry(self) -> bool:
        return self.status != "queued" or self.cause == "unavailable"


async def activity_page(
    request: Request,
    database: Database,
    template: str,
    rule: AnyRule,
    standing: Progress,
    wanted: LogQuery,
    **values: Any,
) -> Response:
    """A script that refreshes the page gets only the activity.html that is beside `template`."""
    if is_from_script(request):
        template = f"{template.partition('/')[0]}/activity.html"
    values |= await database.read(_log, rule, standing.activity, wanted)
    since = clock.now() - USUAL_BACKFILL
    return render(request, template, rule=rule, standing=standing, backfill_from=since, **values)


def _log(
    connection: Connection, rule: AnyRule, activity: logs.Activity, wanted: LogQuery
) -> dict[str, Any]:
    """What logs.html and troubles.html read."""
    entries = logs.entries(
        connection,
        rule.pk,
        statuses=[wanted.status] if wanted.status else (),
        cause=wanted.cause,
        before_pk=wanted.before,
        limit=PAGE_SIZE + 1,
    )
    # An automation has no answers, and keeps its actions' outcomes in place of a state.
    judged = [entry.evaluation for entry in entries[:PAGE_SIZE]] if isinstance(rule, Rule) else []
    return {
        "troubles": _troubles(connection, rule.pk, activity),
        "entries": entries[:PAGE_SIZE],
        "glimpses": glimpses.of(connection, judged),
        "read_wire": readings.of_answer,
        "waits": logs.WAITS,
        "now": clock.now(),
        "has_older": len(entries) > PAGE_SIZE,
        "chosen_status": wanted.status,
        "cause": wanted.cause,
        "before": wanted.before,
    }


def _troubles(connection: Connection, rule_pk: int, activity: logs.Activity) -> list[Trouble]:
    """Commonest first. Waiting for a thread or a trace to end is no trouble."""
    found = []
    for status in ("failed", "partial", "skipped", "queued"):
        for cause, number in activity.causes.get(status, {}).items():
            if cause not in (*logs.WAITS, "escalated"):
                latest = logs.entries(connection, rule_pk, statuses=[status], cause=cause, limit=1)
                reason = latest[0].evaluation.reason if latest else None
                found.append(Trouble(status, cause, number, reason))
    return sorted(found, key=lambda trouble: -trouble.number)
