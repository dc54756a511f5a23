"""All that has been said of a run or a thread, and why each rule has said no more."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.feedback import Feedback, Kind
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Rule
from tracejudge.domain.runs import Run
from tracejudge.rules import explanations
from tracejudge.rules.explanations import Explanation
from tracejudge.store.judging import origins
from tracejudge.store.tracing import feedback

_ON_ITS_WAY = ("unfinished", "queued", "settling", "waiting_for_idle")


class Judged(NamedTuple):
    """The answers of one evaluation."""

    answers: list[Feedback]
    evaluator: Evaluator | None
    state: str | None
    labels: dict[str, list[Feedback]]
    """By key, on the same run or revision of the thread."""


class OfRule(NamedTuple):
    why: Explanation[Rule]
    judged: list[Judged]
    """After an edit or a new turn, these are still from before it, until it is judged again."""


@dataclass(frozen=True, slots=True)
class Verdicts:
    rules: list[OfRule]
    of_deleted_rules: list[Judged]
    sent_in: dict[Kind, list[Feedback]]

    @property
    def is_changing(self) -> bool:
        return any(rule.why.standing in _ON_ITS_WAY for rule in self.rules)


def of_run(connection: Connection, project: Project, run: Run) -> Verdicts:
    """With its thread's, if it is a turn."""
    # In this order, or an answer that lands in between would be "done" and missing.
    reasons = explanations.for_run(connection, run.id)
    entries = feedback.search(connection, run_ids=[run.id])
    if run.thread_id and run.is_root:
        entries += feedback.search(connection, thread_ids=[run.thread_id], project_ids=[project.id])
    elif not run.is_root:
        reasons = [why for why in reasons if not why.rule.policy.threads]
    return _arrange(connection, reasons, entries)


def of_thread(connection: Connection, project: Project, thread_id: str) -> Verdicts:
    reasons = explanations.for_thread(connection, project.id, thread_id)
    entries = feedback.search(connection, thread_ids=[thread_id], project_ids=[project.id])
    return _arrange(connection, reasons, entries)


def _arrange(
    connection: Connection, reasons: Sequence[Explanation[Rule]], entries: Sequence[Feedback]
) -> Verdicts:
    left = {entry.id: entry for entry in entries}
    by_rule = defaultdict(list)
    for origin in origins.of_feedback(connection, list(left)):
        answers = [left.pop(id) for id in origin.feedback_ids]
        labels = {answer.key: _labels_on(answer, entries) for answer in answers}
        by_rule[origin.rule_pk].append(Judged(answers, origin.evaluator, origin.state, labels))
        for label in chain.from_iterable(labels.values()):
            left.pop(label.id, None)
    rules = [OfRule(why, by_rule.pop(why.rule.pk, [])) for why in reasons]
    sent_in: dict[Kind, list[Feedback]] = {}
    for entry in left.values():
        sent_in.setdefault(entry.kind, []).append(entry)
    rules.sort(key=lambda rule: not rule.judged and rule.why.standing == "filtered_out")
    return Verdicts(rules, [judged for rest in by_rule.values() for judged in rest], sent_in)


def _labels_on(answer: Feedback, entries: Sequence[Feedback]) -> list[Feedback]:
    about = ("label", answer.key, answer.revision)
    return list({e.id: e for e in entries if (e.kind, e.key, e.revision) == about}.values())
