"""Where an evaluator's answers came from: the version that asked, and the state that it judged."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.store import bulk
from tracejudge.store.judging import evaluators
from tracejudge.store.schema import evaluations, evaluator_versions, feedback


class Origin(NamedTuple):
    """One evaluation. Its answers outlive its rule and its evaluator."""

    feedback_ids: list[str]
    evaluator: Evaluator | None
    rule_pk: int | None
    state: str | None


def answers_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """The ids of those that an evaluator gave. A sender can copy every other sign of one."""
    query = sa.select(feedback.c.id).where(feedback.c.evaluation_pk.is_not(None))
    return {
        id
        for chunk in bulk.chunks(ids)
        for id in connection.scalars(query.where(feedback.c.id.in_(chunk)))
    }


def of_feedback(connection: Connection, ids: Collection[str]) -> list[Origin]:
    """Feedback that was sent in has none."""
    answers: dict[tuple[int, int], list[str]] = {}
    for chunk in bulk.chunks(ids):
        query = sa.select(*feedback.c["id", "evaluation_pk", "version_pk"])
        query = query.where(feedback.c.id.in_(chunk), feedback.c.evaluation_pk.is_not(None))
        for id, evaluation_pk, version_pk in connection.execute(query.order_by(feedback.c.pk)):
            answers.setdefault((evaluation_pk, version_pk), []).append(id)
    versions = sa.select(evaluator_versions.c.pk.label("wanted"), *evaluators.COLUMNS)
    versions = versions.select_from(evaluators.ALL_VERSIONS)
    logged = sa.select(*evaluations.c["pk", "rule_pk", "state"])
    found = []
    for pairs in bulk.chunks(answers):
        evaluation_pks, version_pks = map(set, zip(*pairs, strict=True))
        rows = connection.execute(versions.where(evaluator_versions.c.pk.in_(version_pks)))
        askers = {pk: evaluators.from_columns(columns) for pk, *columns in rows}
        rows = connection.execute(logged.where(evaluations.c.pk.in_(evaluation_pks)))
        entries = {pk: entry for pk, *entry in rows}
        found += [
            Origin(answers[pk, version_pk], askers.get(version_pk), *entries.get(pk, (None, None)))
            for pk, version_pk in pairs
        ]
    return found
