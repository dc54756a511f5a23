"""Evaluations as a log: what a rule has done, what it has yet to do, and what that cost."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluations import UNANSWERED, Evaluation, Status
from tracejudge.domain.rules import AnyRule
from tracejudge.store.bulk import CHUNK, AnyRow, AnySelect
from tracejudge.store.leases import Priority
from tracejudge.store.schema import evaluations, evaluator_versions, runs, weekly_spend


class Entry(NamedTuple):
    evaluation: Evaluation
    version: int | None
    run_name: str | None
    run_start: clock.Micros | None
    run_end: clock.Micros | None


WAITS = ("idle", "settling", "awaiting_answer")
"""Causes that are no fault: the run or thread is not ready yet."""

_WITHOUT_STATE = [sa.null() if c.name == "state" else c for c in evaluations.c]


def entries(
    connection: Connection,
    rule_pk: int,
    *,
    statuses: Collection[Status] = (),
    cause: str | None = None,
    subject: tuple[int, str] | None = None,
    before_pk: int | None = None,
    limit: int = 100,
    offset: int = 0,
    with_state: bool = False,
) -> list[Entry]:
    """Newest first. `subject` is a project pk and a run or thread id."""
    where = [evaluations.c.rule_pk == rule_pk]
    if subject:
        where += [evaluations.c.project_pk == subject[0], evaluations.c.subject == subject[1]]
    if cause:
        where.append(evaluations.c.cause == cause)
    if before_pk:
        where.append(evaluations.c.pk < before_pk)
    # One short walk of the index for each status, rather than a sort of the whole log.
    newest = sa.select(evaluations.c.pk).where(*where).order_by(evaluations.c.pk.desc())
    walks = [
        newest.where(evaluations.c.status == status).limit(offset + limit).subquery().select()
        for status in statuses or get_args(Status)
    ]
    query = _entries(with_state).where(evaluations.c.pk.in_(sa.union_all(*walks)))
    return _read(connection, query.order_by(evaluations.c.pk.desc()).limit(limit).offset(offset))


def entry(connection: Connection, rule_pk: int, pk: int) -> Entry:
    query = _entries(True).where(evaluations.c.rule_pk == rule_pk, evaluations.c.pk == pk)
    if found := _read(connection, query):
        return found[0]
    raise NotFound(f"This rule has no evaluation {pk}.")


def _entries(with_state: bool) -> AnySelect:
    columns = evaluations.c if with_state else _WITHOUT_STATE
    return (
        sa.select(*columns, evaluator_versions.c.version, *runs.c["name", "start_time", "end_time"])
        .select_from(evaluations)
        .outerjoin(evaluator_versions, evaluator_versions.c.pk == evaluations.c.version_pk)
        .outerjoin(runs, runs.c.id == evaluations.c.subject)
    )


def _read(connection: Connection, query: AnySelect) -> list[Entry]:
    return [Entry(Evaluation(*row[:-4]), *row[-4:]) for row in connection.execute(query).all()]


_later = evaluations.alias("later")
_is_undone = evaluations.c.status.in_(["queued", "partial", "skipped", "failed"])
_is_outstanding = _is_undone & ~(
    sa.exists().where(
        *(_later.c[name] == evaluations.c[name] for name in ("subject", "rule_pk", "project_pk")),
        _later.c.pk > evaluations.c.pk,
    )
)


def retriable(
    connection: Connection, rule_pk: int, cause: str | None, after_pk: int, queued_by: clock.Micros
) -> list[Evaluation]:
    """The next of those that ended short of an answer, or are waiting out a fault."""
    query = sa.select(*_WITHOUT_STATE).where(
        evaluations.c.rule_pk == rule_pk,
        evaluations.c.pk > after_pk,
        evaluations.c.queued_at <= queued_by,
        _is_outstanding,
        (evaluations.c.status != "queued") | (evaluations.c.cause == "unavailable"),
    )
    if cause:
        query = query.where(evaluations.c.cause == cause)
    rows = connection.execute(query.order_by(evaluations.c.pk).limit(CHUNK))
    return [Evaluation(*row) for row in rows.all()]


def has_entry(rule: AnyRule) -> Callable[[Any, Any, Any], sa.ColumnElement[bool]]:
    """Whether the rule's current version has judged or queued a run or thread revision."""
    return lambda subject, revision, project_pk: sa.exists().where(
        evaluations.c.subject == subject,
        evaluations.c.rule_pk == rule.pk,
        evaluations.c.version_pk == rule.version_pk,
        evaluations.c.project_pk == project_pk,
        evaluations.c.revision == revision,
        evaluations.c.status.not_in(UNANSWERED),
    )


class Activity(NamedTuple):
    counts: dict[str, int]
    """By status."""
    causes: dict[str, dict[str, int]]
    """By status and then by cause, for the runs and threads that still lack an answer."""
    lag: clock.Micros
    """How long the longest-waiting live work has been ready for the judge."""
    weeks: Sequence[AnyRow]
    """Evaluations, tokens and cost for each week, latest first."""


def activity(connection: Connection, rule_pk: int, *, count_done: bool = True) -> Activity:
    """Counting what is done reads the rule's whole log; the rest reads only what is not."""
    of_rule, status, count = evaluations.c.rule_pk == rule_pk, evaluations.c.status, sa.func.count()
    by_status = sa.select(status, count).where(of_rule).group_by(status)
    if not count_done:
        by_status = by_status.where(_is_undone)
    by_cause = sa.select(status, evaluations.c.cause, count).where(of_rule, _is_outstanding)
    causes: dict[str, dict[str, int]] = {}
    for name, cause, number in connection.execute(by_cause.group_by(status, evaluations.c.cause)):
        if cause:
            causes.setdefault(name, {})[cause] = number

    now = clock.now()
    was_waiting = evaluations.c.cause.in_(WAITS)
    ready_since = sa.case((was_waiting, evaluations.c.due_at), else_=evaluations.c.queued_at)
    oldest = sa.select(sa.func.min(ready_since)).where(
        of_rule,
        evaluations.c.priority.in_([Priority.LIVE, Priority.SUSPECT]),
        evaluations.c.due_at.is_not(None),
    )
    weeks = sa.select(weekly_spend).where(weekly_spend.c.rule_pk == rule_pk)
    return Activity(
        dict(connection.execute(by_status).all()),
        causes,
        max(0, now - (connection.scalar(oldest) or now)),
        connection.execute(weeks.order_by(weekly_spend.c.week_start.desc()).limit(12)).all(),
    )
