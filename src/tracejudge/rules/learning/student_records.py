"""Counting and auditing what students did, in the transaction that records the results."""

import json
from collections import defaultdict
from dataclasses import asdict, astuple

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.learning import Tally
from tracejudge.learning.audit import Audit
from tracejudge.rules.learning.qualified import audits_of
from tracejudge.store.judging.results import Result
from tracejudge.store.learning import fits, students
from tracejudge.store.learning.students import AuditState

FEWEST_NEW_CALLS = 50
"""Between two fits of a student."""


def count_and_audit(connection: Connection, kept: list[Result]) -> None:
    by_version = defaultdict(list)
    for result in kept:
        if result.tally:
            by_version[result.rule.evaluator.pk, result.evaluation.version_pk].append(result)
    for _, studied in sorted(by_version.items()):
        _count(connection, studied)
        _audit(connection, studied)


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
