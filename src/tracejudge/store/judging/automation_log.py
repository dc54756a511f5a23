"""What automations have done with threads, which erasing a turn must not make them do again."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.rules import NO_VERSION
from tracejudge.store.bulk import AnyRow
from tracejudge.store.schema import evaluations, runs

_has_acted = sa.and_(
    evaluations.c.version_pk == NO_VERSION,
    evaluations.c.revision > 0,
    evaluations.c.state.is_not(None),
)


def latest_revisions(
    connection: Connection, rule_pk: int, thread_ids: Collection[str]
) -> dict[str, int]:
    """Of each thread, the latest revision that the automation has acted on."""
    query = sa.select(evaluations.c.subject, sa.func.max(evaluations.c.revision)).where(
        evaluations.c.subject.in_(thread_ids), evaluations.c.rule_pk + 0 == rule_pk, _has_acted
    )
    return dict(connection.execute(query.group_by(evaluations.c.subject)).all())


def keep_with_threads(connection: Connection, removed: Sequence[AnyRow]) -> None:
    """Call it before these runs go. An entry moves to a turn that is left, if there is one."""
    if not any(run.thread_id for run in removed):
        return
    trace_ids = {run.trace_id for run in removed}
    turn_left = (
        sa.select(sa.func.max(runs.c.trace_id))
        .where(runs.c.project_pk == evaluations.c.project_pk, runs.c.is_root)
        .where(runs.c.thread_id == evaluations.c.subject, runs.c.trace_id.not_in(trace_ids))
        .scalar_subquery()
    )
    connection.execute(
        evaluations.update()
        .where(evaluations.c.trace_id.in_(trace_ids), _has_acted)
        .values(trace_id=sa.func.coalesce(turn_left, evaluations.c.trace_id))
    )
