"""Why a run or a thread has no score from a rule. Non-matches are not stored, so it asks again."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Rule
from tracejudge.domain.runs import THREAD_KEYS
from tracejudge.store import changes, logs, projects, rules, runs, selection, threads
from tracejudge.store.selection import Examined

Standing: TypeAlias = Literal[
    "unfinished",
    "filtered_out",
    "not_sampled",
    "missed",
    "paused",
    "waiting_for_idle",
    "settling",
    "queued",
    "skipped",
    "failed",
    "partial",
    "done",
]


@dataclass(frozen=True, slots=True)
class Explanation:
    rule: Rule
    standing: Standing
    message: str
    entry: logs.Entry | None = None
    """Its evaluation, if it has one."""

    @property
    def can_retry(self) -> bool:
        return self.standing in ("missed", "skipped", "failed", "partial", "done")


def for_run(connection: Connection, run_id: str) -> list[Explanation]:
    """One for each rule on the run's project. A thread rule answers for the run's thread."""
    run = runs.get(connection, run_id)
    project = projects.by_pk(connection, {run.project_pk})[run.project_pk]
    thread_id = run.thread_id or next(
        iter(threads.of_traces(connection, project.pk, [run.trace_id])), None
    )
    found = []
    for rule in _rules_on(connection, project):
        if not rule.policy.threads:
            found.append(_explain(connection, rule, project, run.id))
        elif thread_id:
            found.append(_explain(connection, rule, project, thread_id))
        else:
            keys = ", ".join(THREAD_KEYS)
            message = f"The rule judges threads, and this run's metadata has none of {keys}."
            found.append(Explanation(rule, "filtered_out", message))
    return found


def for_thread(connection: Connection, project_id: str, thread_id: str) -> list[Explanation]:
    project = projects.get(connection, project_id)
    if not threads.turns_of(connection, project.pk, [thread_id], with_payload=False):
        raise NotFound(f"The project has no thread '{thread_id}'.")
    return [
        _explain(connection, rule, project, thread_id)
        for rule in _rules_on(connection, project)
        if rule.policy.threads
    ]


def _rules_on(connection: Connection, project: Project) -> list[Rule]:
    return [rule for rule in rules.search(connection) if rule.covers(project)]


def _explain(connection: Connection, rule: Rule, project: Project, subject: str) -> Explanation:
    examined = selection.examine(
        connection, rule.policy, bool(rule.dataset_id), project.pk, subject
    )
    if examined is None:
        message = "No turn has finished." if rule.policy.threads else "The run has no end time yet."
        return Explanation(rule, "unfinished", message)
    # Read before the log: a change that is handled in between is then seen in one or the other.
    is_being_selected = changes.is_waiting(connection, examined.candidate.trace_id)
    for entry in logs.entries(connection, rule.pk, subject=(project.pk, subject), with_state=True):
        if entry.evaluation.revision == examined.candidate.revision:
            return Explanation(rule, *_from_log(rule, entry), entry)
    return Explanation(rule, *_without_entry(rule, examined, is_being_selected))


def _from_log(rule: Rule, entry: logs.Entry) -> tuple[Standing, str]:
    evaluation = entry.evaluation
    if evaluation.status == "done":
        return "done", f"Judged by version {entry.version} at {_at(evaluation.finished_at)}."
    if evaluation.status != "queued":
        return evaluation.status, evaluation.reason or ""
    queued = f"Queued since {_at(evaluation.queued_at)}."
    if not rule.enabled or rule.is_over_limit or (rule.hold and rule.hold.cause != "unavailable"):
        return "paused", f"{rule.stopped_because} {queued}"
    if evaluation.token:
        return "queued", f"{queued} The judge has it now."
    due_at = evaluation.due_at or 0
    if due_at > clock.now():
        if evaluation.cause == "idle":
            return "waiting_for_idle", f"It is judged if it stays quiet until {_at(due_at)}."
        if evaluation.cause == "settling":
            return "settling", "The state reads child runs, and more of them may be coming."
        return "queued", f"{queued} {evaluation.reason} The next try is at {_at(due_at)}."
    fault = rule.hold.reason if rule.hold else evaluation.reason
    return "queued", f"{queued} {fault or ''}".strip()


def _without_entry(rule: Rule, examined: Examined, is_being_selected: bool) -> tuple[Standing, str]:
    if examined.failed_clause:
        return "filtered_out", f"It does not pass {examined.failed_clause}."
    if not examined.is_sampled:
        share = f"{rule.policy.sampling_rate * 100:g}%"
        return "not_sampled", f"It matches, but falls outside the {share} sample."
    if not rule.enabled:
        return "paused", "The rule is paused."
    if is_being_selected:
        return "queued", "It has just arrived, and is being selected."
    if examined.candidate.arrived_at < rule.created_at:
        when = "before the rule was made"
    elif examined.candidate.arrived_at < rule.live_since:
        when = "before the rule was last resumed"
    else:
        when = "before the rule's filters or sampling were changed"
    return "missed", f"It matches, but came {when}. A backfill or a retry judges it."


def _at(moment: clock.Micros | None) -> str:
    return f"{clock.to_datetime(moment or 0):%Y-%m-%d %H:%M:%S} UTC"
