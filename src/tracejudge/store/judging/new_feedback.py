"""Whether a trace that is older than a rule has been given feedback that concerns the rule."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.rules import BaseRule
from tracejudge.store.schema import feedback, runs

# Correcting an evaluator's answer leaves it as old as it was.
_is_annotated_answer = feedback.c.evaluation_pk.is_not(None) & (
    feedback.c.correction.is_not(None) | feedback.c.comment.is_not(None)
)
_given_at = sa.case((_is_annotated_answer, feedback.c.created_at), else_=feedback.c.modified_at)
_IS_ABOUT = (
    feedback.c.run_id == runs.c.id,
    (feedback.c.project_pk == runs.c.project_pk) & (feedback.c.thread_id == runs.c.thread_id),
)


def traces_with(connection: Connection, rule: BaseRule, trace_ids: Collection[str]) -> set[str]:
    """Of these, those with feedback that its filters read, given since it went live."""
    if not trace_ids or not rule.policy.uses_feedback:
        return set()
    concerns = [_given_at >= rule.live_since]
    if keys := rule.policy.feedback_keys:
        concerns.append(feedback.c.key.concat("").in_(keys))
    if not rule.policy.reads_labels:
        concerns.append(feedback.c.kind != "label")
    has_some = sa.or_(*(sa.exists().where(is_about, *concerns) for is_about in _IS_ABOUT))
    query = sa.select(runs.c.trace_id).where(runs.c.trace_id.in_(trace_ids), has_some)
    return set(connection.scalars(query))
