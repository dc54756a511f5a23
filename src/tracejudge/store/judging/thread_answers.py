"""How current the answers are that a thread rule filters on."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.store.schema import evaluations, feedback, rules


class Answers(NamedTuple):
    revision: int
    """Of the thread, when the latest of them was given."""
    replaced_from: Micros | None
    """The soonest that one can be replaced, if an evaluator has queued the thread since."""


def of(
    connection: Connection, project_pk: int, thread_ids: Collection[str], keys: Collection[str]
) -> dict[str, Answers]:
    """With no keys, under any."""
    is_claimed = evaluations.c.token.is_not(None)
    replaced_from = (
        sa.select(sa.func.min(sa.case((is_claimed, 0), else_=evaluations.c.due_at)))
        .where(
            evaluations.c.subject == feedback.c.thread_id,
            evaluations.c.project_pk == project_pk,
            evaluations.c.revision > feedback.c.revision,
            evaluations.c.due_at + 0 > 0,  # so that the subjects' index is used
            rules.c.pk == evaluations.c.rule_pk + 0,
            rules.c.evaluator_pk == feedback.c.evaluator_pk,
        )
        .scalar_subquery()
    )
    query = sa.select(
        feedback.c.thread_id, sa.func.max(feedback.c.revision), sa.func.min(replaced_from)
    ).where(
        feedback.c.project_pk == project_pk,
        feedback.c.thread_id.in_(thread_ids),
        feedback.c.evaluator_pk.is_not(None),
        ~feedback.c.superseded,
    )
    if keys:
        query = query.where(feedback.c.key.concat("").in_(keys))
    rows = connection.execute(query.group_by(feedback.c.thread_id))
    return {thread_id: Answers(*rest) for thread_id, *rest in rows}
