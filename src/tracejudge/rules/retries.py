"""Judging or acting again on request, always as the rule now stands."""

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluations import CAUSES, Evaluation
from tracejudge.domain.rules import AnyRule
from tracejudge.rules.places import Place
from tracejudge.store.database import Database
from tracejudge.store.judging import logs, queue, rules, selection
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority
from tracejudge.store.tracing import runs

_CAUSES = sorted([*CAUSES, "missing_target"])


def retry_one(connection: Connection, rule_id: str, subject: str) -> None:
    """`subject` is a run id, or a thread id for a thread rule. It need not be in the sample."""
    rule = rules.get_any(connection, rule_id)
    project_pk = (
        rule.project_pk if rule.policy.threads else runs.get(connection, subject).project_pk
    )
    if project_pk is None or project_pk not in Place.of(rule).project_pks(connection):
        raise Invalid("That run is not in this rule's project.")
    found = selection.examine(connection, rule.policy, bool(rule.dataset_id), project_pk, subject)
    if not found:
        raise Invalid(f"There is no finished run or thread '{subject}'.")
    if found.failed_clause:
        raise Invalid(f"It does not pass {found.failed_clause}.")
    queue.enqueue(connection, [queue.Entry(rule, found.candidate, clock.now())], fresh=True)
    current = [
        entry.evaluation.pk
        for entry in logs.about(connection, project_pk, subject).get(rule.pk, [])
        if entry.evaluation.version_pk == rule.version_pk
        and entry.evaluation.revision == found.candidate.revision
    ]
    queue.requeue(connection, current, Priority.LIVE)


async def retry_all(database: Database, rule: AnyRule, cause: str | None = None) -> int:
    """Everything that lacks an answer, or only what lacks one for `cause`. Live work goes first."""
    if cause and cause not in _CAUSES:
        raise Invalid(f"The causes are {', '.join(_CAUSES)}.")
    count, after_pk, started = 0, 0, clock.now()
    while chunk := await database.read(logs.retriable, rule.pk, cause, after_pk, started):
        await database.write(_retry, rule.id, chunk)
        count, after_pk = count + len(chunk), chunk[-1].pk
    return count


def _retry(connection: Connection, rule_id: str, chunk: list[Evaluation]) -> None:
    rule, now = rules.get_any(connection, rule_id), clock.now()
    current = [item.pk for item in chunk if item.version_pk == rule.version_pk]
    queue.requeue(connection, current, Priority.BACKFILL)
    earlier = [
        queue.Entry(rule, Candidate.of(item), now)
        for item in chunk
        if item.version_pk != rule.version_pk
    ]
    queue.enqueue(connection, earlier, priority=Priority.BACKFILL, fresh=True)
