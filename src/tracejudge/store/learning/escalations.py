"""First verdicts, kept while their doubtful answers wait for a second judge."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.store import bulk
from tracejudge.store.leases import Priority
from tracejudge.store.schema import evaluations, rules
from tracejudge.store.schema.learning import escalations
from tracejudge.store.schema.review import review_queues

PRIORITIES = frozenset({Priority.ESCALATED, Priority.ESCALATED_LATE})

_priority = evaluations.c.priority
_IS_ESCALATED = _priority.in_(sorted(map(int, PRIORITIES)))


class Backlog(NamedTuple):
    waiting: int
    reason: str | None
    """Why the second judge has not answered the latest of those that are late."""


def require_queue(connection: Connection, id: str) -> None:
    """It cannot be deleted until the transaction ends."""
    query = sa.select(review_queues.c.pk).where(review_queues.c.id == id)
    if not connection.scalar(query.with_for_update(read=True, key_share=True)):
        raise Invalid(f"There is no review queue with the id {id[:100]} to escalate to.")


def hold(connection: Connection, verdicts: Mapping[int, str]) -> None:
    """By evaluation."""
    forget(connection, verdicts)
    bulk.insert_rows(connection, escalations, ("evaluation_pk", "verdict"), [*verdicts.items()])


def held(connection: Connection, evaluation_pks: Collection[int]) -> dict[int, str]:
    query = sa.select(escalations).where(escalations.c.evaluation_pk.in_(evaluation_pks))
    return dict(connection.execute(query).all())


def forget(connection: Connection, evaluation_pks: Collection[int]) -> None:
    for chunk in bulk.chunks(evaluation_pks):
        connection.execute(escalations.delete().where(escalations.c.evaluation_pk.in_(chunk)))


def start_over(connection: Connection, which: sa.ColumnElement[bool]) -> None:
    """Send these evaluations back to the first judge. Those with answers by now go last."""
    chosen = sa.select(evaluations.c.pk).where(which)
    connection.execute(escalations.delete().where(escalations.c.evaluation_pk.in_(chosen)))
    is_late = _priority == int(Priority.ESCALATED_LATE)
    priority = sa.case((is_late, int(Priority.BACKFILL)), else_=int(Priority.LIVE))
    escalated = evaluations.update().where(which, _IS_ESCALATED)
    connection.execute(escalated.values(priority=priority, cause=None, reason=None, state=None))


def backlog(connection: Connection, evaluator_pk: int) -> Backlog:
    waiting = sa.and_(
        evaluations.c.rule_pk.in_(
            sa.select(rules.c.pk).where(rules.c.evaluator_pk == evaluator_pk)
        ),
        _IS_ESCALATED,
        evaluations.c.due_at.is_not(None),
    )
    late = sa.select(evaluations.c.reason).where(waiting, evaluations.c.cause == "second_judge")
    return Backlog(
        connection.scalar(sa.select(sa.func.count()).where(waiting)) or 0,
        connection.scalar(late.order_by(evaluations.c.due_at.desc()).limit(1)),
    )
