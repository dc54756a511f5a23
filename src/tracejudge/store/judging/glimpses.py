"""Enough of each evaluation to recognise it in a log: how its state starts, and its answers."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.jsontext import Json, loads
from tracejudge.store.schema import evaluations, feedback

LENGTH = 200


class Glimpse(NamedTuple):
    state: str | None
    answers: dict[str, Json]
    """By key, in System One's format."""


def of(connection: Connection, shown: Sequence[Evaluation]) -> dict[int, Glimpse]:
    """By pk."""
    pks = [each.pk for each in shown]
    starts = sa.select(evaluations.c.pk, sa.func.substr(evaluations.c.state, 1, LENGTH))
    rows = connection.execute(starts.where(evaluations.c.pk.in_(pks)))
    found = {pk: Glimpse(start, {}) for pk, start in rows}
    # Feedback is indexed by its subject, not by its evaluation.
    subjects = [each.subject for each in shown]
    about: sa.ColumnElement[bool] = feedback.c.run_id.in_(subjects)
    if any(each.is_thread for each in shown):
        project_pks = {each.project_pk for each in shown}
        about = feedback.c.project_pk.in_(project_pks) & feedback.c.thread_id.in_(subjects)
    answers = sa.select(*feedback.c["evaluation_pk", "key", "source"]).where(about)
    for pk, key, source in connection.execute(answers.where(feedback.c.evaluation_pk.in_(found))):
        found[pk].answers[key] = loads(source)["metadata"]["typesafe"]
    return found
