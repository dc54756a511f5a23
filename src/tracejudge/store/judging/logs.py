"""Evaluations as a log: what a rule has done, what it has yet to do, and what that cost."""

from collections import defaultdict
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
    before_pk: int | None = None,
    limit: int = 100,
    offset: int = 0,
    with_state: bool = False,
) -> list[Entry]:
    """Newest first."""
    where = [evaluations.c.rule_pk == rule_pk]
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


def about(connection: Connection, project_pk: int, subject: str) -> dict[int, list[Entry]]:
    """By rule pk, the entries of a run or a thread, newest first and with their states."""
    where = (evaluations.c.subject == subject, evaluations.c.project_pk == project_pk)
    found = defaultdict(list)
    for each in _read(connection, _entries(True).where(*where).order_by(evaluations.c.pk.desc())):
        found[each.evaluation.rule_pk].append(each)
    return found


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


# A list of rules asks for each one's, and building these costs far more than running them.
_of_rule = evaluations.c.rule_pk == sa.bindparam("rule_pk")
_status, _cause = evaluations.c["status", "cause"]
_BY_STATUS = sa.select(_status, sa.func.count()).where(_of_rule).group_by(_status)
_UNDONE_BY_STATUS = _BY_STATUS.where(_is_undone)
_is_ready = (evaluations.c.due_at <= sa.bindparam("now")) | evaluations.c.token.is_not(None)
_wait_is_over = (_status == "queued") & _cause.in_(WAITS) & _is_ready
_BY_CAUSE = (
    sa.select(_status, _cause, sa.func.count())
    .where(_of_rule, _is_outstanding, _cause.is_not(None), ~_wait_is_over)
    .group_by(_status, _cause)
)
_ready_since = sa.case((_cause.in_(WAITS), evaluations.c.due_at), else_=evaluations.c.queued_at)
_FIRST_READY = sa.select(sa.func.min(_ready_since)).where(
    _of_rule,
    evaluations.c.priority.in_([Priority.LIVE, Priority.SUSPECT]),
    evaluations.c.due_at.is_not(None),
)
_WEEKS = (
    sa.select(weekly_spend)
    .where(weekly_spend.c.rule_pk == sa.bindparam("rule_pk"))
    .order_by(weekly_spend.c.week_start.desc())
    .limit(12)
)


def activity(connection: Connection, rule_pk: int, *, count_done: bool = True) -> Activity:
    """Counting what is done reads the rule's whole log; the rest reads only what is not."""
    rule, now = {"rule_pk": rule_pk}, clock.now()
    counts = dict(connection.execute(_BY_STATUS if count_done else _UNDONE_BY_STATUS, rule).all())
    causes: dict[str, dict[str, int]] = {}
    lag = 0
    if counts.keys() - {"done"}:
        for status, cause, number in connection.execute(_BY_CAUSE, rule | {"now": now}):
            causes.setdefault(status, {})[cause] = number
        lag = max(0, now - (connection.scalar(_FIRST_READY, rule) or now))
    return Activity(counts, causes, lag, connection.execute(_WEEKS, rule).all())
