"""Whether claimed work can go ahead: it is still selected, its thread idle, its trace settled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.domain.state import StateTemplate
from tracejudge.store.judging import selection, subjects, thread_answers
from tracejudge.store.judging.subjects import Loaded
from tracejudge.store.judging.thread_answers import Answers
from tracejudge.store.leases import Priority
from tracejudge.store.tracing import projects, threads, trees

MAX_CRASHES = 5


class Wait(NamedTuple):
    cause: str
    until: clock.Micros


def check(
    connection: Connection,
    rule: AnyRule,
    template: StateTemplate,
    claimed: Sequence[Evaluation],
    settle_time: clock.Micros,
) -> Iterator[tuple[Evaluation, Loaded | Wait | None]]:
    """None for work to drop: its subject is gone, has moved on, or is no longer selected."""
    by_project = defaultdict(list)
    for evaluation in claimed:
        by_project[evaluation.project_pk].append(evaluation)
    policy = rule.policy
    known = projects.by_pk(connection, set(by_project)) if policy.threads else {}
    for project_pk, work in by_project.items():
        # Read before the filters are asked again, so that they see any answer that is seen here.
        answers = {}
        if policy.threads and policy.uses_feedback:
            thread_ids = {item.subject for item in work}
            answers = thread_answers.of(connection, project_pk, thread_ids, policy.feedback_keys)
        ids = _still_selected(connection, rule, project_pk, work)
        found = subjects.load(connection, template, project_pk, ids, of_threads=policy.threads)
        arrivals = {}
        if policy.uses_totals:
            arrivals = trees.last_arrivals(connection, [item.trace_id for item in work])
        for item in work:
            loaded = found.get(item.subject)
            if not loaded or _was_resumed(item, loaded):
                yield item, None
                continue
            wait = None
            if policy.threads:
                given = answers.get(item.subject)
                wait = _wait_for_answer(rule, item, given)
                wait = wait or _wait_for_idle(rule, item, loaded, known[project_pk], given)
            arrival = arrivals.get(item.trace_id, loaded.last_arrival)
            yield item, wait or _wait_to_settle(arrival, settle_time) or loaded


def _still_selected(
    connection: Connection, rule: AnyRule, project_pk: int, claimed: list[Evaluation]
) -> set[str]:
    """Narrowing a rule also narrows its queue, but for what a user has asked for by name."""
    policy = rule.policy
    may_lapse = policy.uses_totals or (
        isinstance(rule, Automation) and policy.threads and policy.uses_feedback
    )
    doubtful = [
        item
        for item in claimed
        if (item.queued_at < rule.updated_at or may_lapse)
        and not (item.fresh and item.priority == Priority.LIVE)
    ]
    kept = {item.subject for item in claimed}
    if doubtful:
        traces, asked = {item.trace_id for item in doubtful}, (policy, bool(rule.dataset_id))
        (selected,) = selection.in_traces(connection, project_pk, traces, [asked])
        kept -= {item.subject for item in doubtful} - {found.subject for found, _ in selected}
    return kept


def _was_resumed(item: Evaluation, loaded: Loaded) -> bool:
    """Then the new revision has work of its own."""
    return any((turn.finished_at or 0) > item.revision for turn in loaded.all_turns)


def _wait_for_answer(rule: AnyRule, item: Evaluation, answers: Answers | None) -> Wait | None:
    """A resumed thread still matches by its old answers, which are about to be replaced.

    Evaluators do not wait, since two of them could each wait for the other.
    """
    if not isinstance(rule, Automation) or not answers or answers.replaced_from is None:
        return None
    # A new answer that matches ends the wait. This is for one that does not, or never comes.
    now = clock.now()
    pause = min(max((now - item.queued_at) // 4, clock.SECOND // 2), clock.MINUTE)
    return Wait("awaiting_answer", max(answers.replaced_from, now + pause))


def _wait_for_idle(
    rule: AnyRule, item: Evaluation, loaded: Loaded, project: Project, answers: Answers | None
) -> Wait | None:
    """A thread that has been judged as it stands was idle, unless this rule has its own time."""
    was_passed_on = isinstance(rule, Rule) and rule.automation_id
    was_judged = answers and answers.revision == item.revision and not rule.policy.idle_seconds
    if was_passed_on or was_judged:
        return None
    idle_at = threads.idle_at(loaded.all_turns, rule.policy.idle_time(project))
    return Wait("idle", idle_at) if idle_at > clock.now() else None


def _wait_to_settle(last_arrival: clock.Micros | None, settle_time: clock.Micros) -> Wait | None:
    if last_arrival and (settled_at := last_arrival + settle_time) > clock.now():
        return Wait("settling", settled_at)
    return None
