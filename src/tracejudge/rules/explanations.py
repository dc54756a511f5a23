"""Why a run or thread was not scored or acted on. Non-matches are not stored, so it asks again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.automations import read_outcomes
from tracejudge.domain.errors import NotFound
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.domain.runs import THREAD_KEYS
from tracejudge.store.judging import covering, logs, selection
from tracejudge.store.judging.selection import Examined
from tracejudge.store.tracing import changes, projects, runs, threads

R = TypeVar("R", bound=AnyRule)
_RulesIn: TypeAlias = Callable[[Connection, Project], Sequence[R]]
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
class Explanation(Generic[R]):
    rule: R
    standing: Standing
    message: str
    entry: logs.Entry | None = None
    """Its evaluation, if it has one."""

    @property
    def can_retry(self) -> bool:
        return self.standing in ("missed", "skipped", "failed", "partial", "done")


def for_run(connection: Connection, run_id: str) -> list[Explanation[Rule]]:
    """One for each rule on the run's project. A thread rule answers for the run's thread."""
    return _for_run(connection, run_id, covering.rules)


def for_thread(connection: Connection, project_id: str, thread_id: str) -> list[Explanation[Rule]]:
    return _for_thread(connection, project_id, thread_id, covering.rules)


def actions_on_run(connection: Connection, run_id: str) -> list[Explanation[Automation]]:
    return _for_run(connection, run_id, covering.automations)


def actions_on_thread(
    connection: Connection, project_id: str, thread_id: str
) -> list[Explanation[Automation]]:
    return _for_thread(connection, project_id, thread_id, covering.automations)


def _for_run(connection: Connection, run_id: str, rules_in: _RulesIn[R]) -> list[Explanation[R]]:
    run = runs.get(connection, run_id)
    project = projects.by_pk(connection, {run.project_pk})[run.project_pk]
    thread_id = run.thread_id or next(
        iter(threads.of_traces(connection, project.pk, [run.trace_id])), None
    )
    every = rules_in(connection, project)
    on_threads = [rule for rule in every if rule.policy.threads]
    found = _explain(connection, [r for r in every if not r.policy.threads], project, run.id)
    if thread_id:
        found += _explain(connection, on_threads, project, thread_id)
    else:
        keys = ", ".join(THREAD_KEYS)
        message = f"The rule works on threads, and this run's metadata has none of {keys}."
        found += [Explanation(rule, "filtered_out", message) for rule in on_threads]
    return sorted(found, key=lambda why: why.rule.pk)


def _for_thread(
    connection: Connection, project_id: str, thread_id: str, rules_in: _RulesIn[R]
) -> list[Explanation[R]]:
    project = projects.get(connection, project_id)
    if not threads.turns_of(connection, project.pk, [thread_id], with_payload=False):
        raise NotFound(f"The project has no thread '{thread_id}'.")
    on_threads = [rule for rule in rules_in(connection, project) if rule.policy.threads]
    return _explain(connection, on_threads, project, thread_id)


def _explain(
    connection: Connection, every: Sequence[R], project: Project, subject: str
) -> list[Explanation[R]]:
    asked = [(rule.policy, bool(rule.dataset_id)) for rule in every]
    results = {each: selection.examine(connection, *each, project.pk, subject) for each in {*asked}}
    traces = {examined.candidate.trace_id for examined in results.values() if examined}
    # Read before the log: a change that is handled in between is then seen in one or the other.
    is_being_selected = any(changes.is_waiting(connection, trace_id) for trace_id in traces)
    log = logs.about(connection, project.pk, subject) if traces else {}
    return [
        _explanation(rule, results[each], log.get(rule.pk, []), is_being_selected)
        for rule, each in zip(every, asked, strict=True)
    ]


def _explanation(
    rule: R, examined: Examined | None, log: list[logs.Entry], is_being_selected: bool
) -> Explanation[R]:
    if examined is None:
        message = "No turn has finished." if rule.policy.threads else "The run has no end time yet."
        return Explanation(rule, "unfinished", message)
    for entry in log:
        if entry.evaluation.revision == examined.candidate.revision:
            return Explanation(rule, *_from_log(rule, entry), entry)
    return Explanation(rule, *_without_entry(rule, examined, is_being_selected))


def _from_log(rule: AnyRule, entry: logs.Entry) -> tuple[Standing, str]:
    evaluation = entry.evaluation
    if evaluation.status == "done":
        if isinstance(rule, Rule):
            return "done", f"Judged by version {entry.version} at {_at(evaluation.finished_at)}."
        steps = " ".join(outcome.message for outcome in read_outcomes(evaluation.state))
        return "done", evaluation.reason or f"Acted on at {_at(evaluation.finished_at)}. {steps}"
    if evaluation.status != "queued":
        return evaluation.status, evaluation.reason or ""
    queued = f"Queued since {_at(evaluation.queued_at)}."
    hold, is_spent = (rule.hold, rule.is_over_limit) if isinstance(rule, Rule) else (None, False)
    if not rule.enabled or is_spent or (hold and hold.cause != "unavailable"):
        return "paused", f"{rule.stopped_because} {queued}"
    if evaluation.token:
        return "queued", f"{queued} The judge has it now." if isinstance(rule, Rule) else queued
    if evaluation.cause == "awaiting_answer":
        return "queued", f"{queued} The thread has grown, and its new answers have yet to come."
    due_at = evaluation.due_at or 0
    if due_at > clock.now():
        if evaluation.cause == "idle":
            return "waiting_for_idle", f"It is {_verb(rule)} if it stays quiet until {_at(due_at)}."
        if evaluation.cause == "settling":
            reader = "The state reads" if isinstance(rule, Rule) else "The automation needs its"
            return "settling", f"{reader} child runs, and more of them may be coming."
        return "queued", f"{queued} {evaluation.reason} The next try is at {_at(due_at)}."
    fault = hold.reason if hold else evaluation.reason
    return "queued", f"{queued} {fault or ''}".strip()


def _without_entry(
    rule: AnyRule, examined: Examined, is_being_selected: bool
) -> tuple[Standing, str]:
    if examined.failed_clause:
        return "filtered_out", f"It does not pass {examined.failed_clause}."
    if not examined.is_sampled:
        share = f"{rule.policy.sampling_rate * 100:g}%"
        return "not_sampled", f"It matches, but falls outside the {share} sample."
    if not rule.enabled:
        return "paused", "The rule is paused."
    if is_being_selected:
        return "queued", "It has just arrived, and is being selected."
    if isinstance(rule, Rule) and rule.automation_id:
        return "missed", "It matches, but the automation has not passed it on to the evaluator."
    if examined.candidate.arrived_at < rule.created_at:
        when = "before the rule was made"
    elif examined.candidate.arrived_at < rule.live_since:
        when = "before the rule was last resumed"
    else:
        when = "by import, or before the rule's filters or sampling were changed"
    does = "judges" if isinstance(rule, Rule) else "acts on"
    return "missed", f"It matches, but came {when}. A backfill or a retry {does} it."


def _verb(rule: AnyRule) -> str:
    return "judged" if isinstance(rule, Rule) else "acted on"


def _at(moment: clock.Micros | None) -> str:
    return f"{clock.to_datetime(moment or 0):%Y-%m-%d %H:%M:%S} UTC"
