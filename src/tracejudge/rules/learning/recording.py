"""Recording results together with what they mean for students and escalation."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, astuple

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.learning import Tally
from tracejudge.domain.review import NewItem
from tracejudge.learning.audit import Audit
from tracejudge.rules.learning.qualified import audits_of
from tracejudge.store import escalations, fits, results, review_items, students
from tracejudge.store.results import Result
from tracejudge.store.students import AuditState

FEWEST_NEW_CALLS = 50
"""Between two fits of a student."""


def record(connection: Connection, batch: Sequence[Result]) -> list[Result]:
    """Returns those that were kept."""
    kept = results.record(connection, batch)
    _keep_first_verdicts(connection, kept)
    _send_to_review(connection, kept)
    by_version = defaultdict(list)
    for result in kept:
        if result.tally:
            by_version[result.rule.evaluator.pk, result.evaluation.version_pk].append(result)
    for _, studied in sorted(by_version.items()):
        _count(connection, studied)
        _audit(connection, studied)
    return kept


def _keep_first_verdicts(connection: Connection, kept: list[Result]) -> None:
    escalations.hold(connection, {r.evaluation.pk: r.held_back for r in kept if r.held_back})
    ended = [
        result.evaluation.pk
        for result in kept
        if result.rule.evaluator.definition.second_judge and "status" in (result.columns or ())
    ]
    escalations.forget(connection, ended)


def _send_to_review(connection: Connection, kept: list[Result]) -> None:
    by_queue = defaultdict(list)
    for result in kept:
        if result.review_queue_id:
            rule, judged = result.rule, result.evaluation
            about = judged.project_pk, judged.subject, judged.is_thread
            item = NewItem(*about, rule.evaluator.pk, "escalation", rule.id)
            by_queue[result.review_queue_id].append(item)
    for queue_id, items in sorted(by_queue.items()):
        review_items.add(connection, queue_id, items)


def _count(connection: Connection, studied: list[Result]) -> None:
    evaluator_pk = studied[0].rule.evaluator.pk
    columns = zip(*(astuple(result.tally) for result in studied if result.tally), strict=True)
    if students.add(connection, evaluator_pk, Tally(*map(sum, columns))):
        fits.request(connection, evaluator_pk)


def _audit(connection: Connection, studied: list[Result]) -> None:
    """After `_count`, whose lock keeps other processes from stepping the same test."""
    evaluator = studied[0].rule.evaluator
    definition = evaluator.definition
    # A retry would count its state twice.
    audited = [each for r in studied if not r.evaluation.fresh for each in r.audits]
    if not (audited and definition.student):
        return
    states = audits_of(connection, evaluator.pk, definition)
    stepped = {}
    for key, student, judge, since in audited:
        state = states.get(key)
        if since != (state and state.stepped_back_at):
            continue  # it was in flight when its student stepped back
        test = Audit(**json.loads(state.test)) if state else Audit()
        test = Audit() if test.failed else test
        test = test.after(definition.questions[key], definition.student.target, student, judge)
        states[key] = stepped[key] = AuditState(
            definition.basis(key), json.dumps(asdict(test)), clock.now() if test.failed else since
        )
        if test.failed:
            students.refit_after(connection, evaluator.pk, FEWEST_NEW_CALLS)
    for key, state in stepped.items():
        students.save_audit(connection, evaluator.pk, key, state)
