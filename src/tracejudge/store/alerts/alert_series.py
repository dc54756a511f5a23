"""What alerts measure, added up in slots of time. The live check and the preview both ask here.

A run and its answers are placed at the run's end, so a long trace counts in the window in which
it finished. Feedback from outside is placed at the time that it was given.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, filters
from tracejudge.domain.alert_conditions import PERCENTILES, Condition
from tracejudge.domain.clock import Micros
from tracejudge.domain.feedback import Kind
from tracejudge.domain.filters.tree import Filter, all_of
from tracejudge.store import bulk, filter_sql
from tracejudge.store.bulk import AnySelect
from tracejudge.store.filter_sql.entries import stands_for_its_version
from tracejudge.store.leases import Priority
from tracejudge.store.schema import changes, evaluations, feedback, runs
from tracejudge.store.schema.alerts import LONG_RUN, imported_runs

Test: TypeAlias = sa.ColumnElement[bool]
Slot: TypeAlias = tuple[int, int, float]
"""Its number, how many entries it has, and their total. A number may come more than once."""

IMPORTED_AFTER = clock.HOUR
"""A run that arrives later than this after its end is history, not traffic."""
FEEDBACK_WITHIN: dict[Kind, Micros] = {"judge": clock.HOUR, "user": clock.DAY, "label": clock.DAY}
"""Feedback from outside that comes later than this after its run is about history."""


class Span(NamedTuple):
    project_pk: int
    since: Micros
    until: Micros
    step: Micros
    is_live: bool
    """A live check leaves out imported runs and backfilled answers. A preview counts them."""


_project, _since, _until, _step = (
    sa.bindparam(f"span_{name}", type_=sa.BigInteger) for name in Span._fields[:4]
)
_latency = runs.c.end_time - runs.c.start_time
_long = sa.literal_column(str(LONG_RUN), sa.BigInteger)
_has_finished = runs.c.finished_at.is_not(None)
_came_on_time = runs.c.finished_at - runs.c.end_time <= IMPORTED_AFTER
_is_traffic = _came_on_time & ~sa.exists().where(imported_runs.c.run_pk == runs.c.pk)


def note_imported(connection: Connection, run_ids: Iterable[str]) -> None:
    """Keeps these runs out of live checks. Most are old enough to need no row."""
    for ids in bulk.chunks(run_ids):
        recent = sa.select(runs.c.pk).where(runs.c.id.in_(ids), _is_traffic)
        connection.execute(imported_runs.insert().from_select(["run_pk"], recent))


def _within(moment: sa.ColumnElement[Any]) -> Test:
    return (moment >= _since) & (moment < _until)


def _short_run(start: sa.ColumnElement[Any]) -> Test:
    starts_near = (start >= _since - _long) & (start < _until)
    return starts_near & (_latency <= _long) & _within(runs.c.end_time)


_long_run = (runs.c.project_pk == _project) & (_latency > _long) & _within(runs.c.end_time)


def _slot(moment: sa.ColumnElement[Any]) -> sa.Label[int]:
    return ((moment - _since) // _step).label("slot")


def _by_slot(moment: sa.ColumnElement[Any], amount: sa.ColumnElement[Any]) -> AnySelect:
    total = sa.cast(sa.func.sum(amount), sa.Double)
    return sa.select(_slot(moment), sa.func.count(), total).group_by(sa.text("slot"))


def _one_if(test: Test) -> sa.ColumnElement[int]:
    return sa.case((test, 1), else_=0)


def _is_watched(condition: Condition, is_live: bool, tree: Filter | None) -> Test:
    tests: list[Test] = [_is_traffic] if is_live else []
    if condition.roots_only:
        tests.append(runs.c.is_root)
    return sa.and_(*tests, filter_sql.matches(tree))


def _run(
    connection: Connection, span: Span, queries: Sequence[AnySelect], **more: Any
) -> list[Any]:
    values = {f"span_{name}": value for name, value in span._asdict().items()} | more
    return [row for query in queries for row in connection.execute(query, values).all()]


def of_runs(connection: Connection, span: Span, condition: Condition) -> list[Slot]:
    """For a percentile, each run comes as a slot of its own."""
    return _run(connection, span, _run_queries(condition, span.is_live))


@lru_cache(maxsize=2048)
def _run_queries(condition: Condition, is_live: bool) -> list[AnySelect]:
    tree, base = condition.tree, filters.parse(condition.denominator_filter or "")
    amount: sa.ColumnElement[Any] = sa.literal(1)
    if condition.attribute == "latency":
        amount = sa.case((_latency < 0, 0), else_=_latency) / sa.literal(float(clock.SECOND))
        base = tree
    elif condition.attribute == "error_count":
        amount = _one_if((runs.c.status == "error") & filter_sql.matches(tree))
        base = base or _whether_failed_or_not(tree)
    elif condition.aggregation == "pct":
        amount = _one_if(filter_sql.matches(tree))
    else:
        base = tree
    query = _by_slot(runs.c.end_time, amount)
    if condition.aggregation in PERCENTILES:
        query = sa.select(_slot(runs.c.end_time), sa.literal(1), sa.cast(amount, sa.Double))
    query = query.where(_has_finished, _is_watched(condition, is_live, base))
    short = (runs.c.project_pk == _project) & _short_run(runs.c.start_time)
    return [query.where(short), query.where(_long_run)]


def _whether_failed_or_not(tree: Filter | None) -> Filter | None:
    """A filter on the error says which errors count. It must not hide the runs that went well."""
    kept = [
        clause
        for clause in filters.clauses(tree)
        if not any(test.field in ("error", "status") for test in filters.comparisons(clause))
    ]
    return all_of(kept) if kept else None


def of_feedback(connection: Connection, span: Span, condition: Condition, kind: Kind) -> list[Slot]:
    return _run(connection, span, _feedback_queries(condition, kind, span.is_live))


@lru_cache(maxsize=2048)
def _feedback_queries(condition: Condition, kind: Kind, is_live: bool) -> list[AnySelect]:
    score, value = feedback.c.score, feedback.c.value
    picked = [] if condition.feedback_value is None else [value == condition.feedback_value]
    if condition.score_at_least is not None:
        picked.append(score >= condition.score_at_least)
    if condition.score_at_most is not None:
        picked.append(score <= condition.score_at_most)
    amount = _one_if(sa.and_(*picked)) if picked else score
    # Here and below, `|| ''` and `+ 0` keep a planner from an index that has no range of time.
    counts = sa.and_(
        feedback.c.key == condition.key,
        feedback.c.kind.concat("") == kind,
        (score if condition.feedback_value is None else value).is_not(None),
    )
    its_run, in_project = runs.c.id == feedback.c.run_id, feedback.c.project_pk == _project

    is_recent = (feedback.c.created_at - runs.c.end_time <= FEEDBACK_WITHIN[kind]) & (
        _is_traffic if is_live else sa.true()
    )
    sent = (
        _by_slot(feedback.c.created_at, amount)
        .outerjoin_from(feedback, runs, its_run)
        .where(in_project, feedback.c.evaluation_pk.is_(None), _within(feedback.c.created_at))
        .where(counts, ~feedback.c.superseded, runs.c.finished_at.is_(None) | is_recent)
        .where(feedback.c.run_id.is_not(None) | feedback.c.thread_id.is_not(None))
        .where(_is_watched(condition, False, condition.tree))
    )
    if kind != "judge":
        return [sent]

    stands: Test = ~feedback.c.superseded
    if is_live:
        # A backfill neither adds an answer, nor takes away the one that it supersedes.
        of_backfill = sa.exists().where(
            evaluations.c.pk == feedback.c.evaluation_pk, evaluations.c.backfill_pk.is_not(None)
        )
        stands = stands_for_its_version(feedback) & ~of_backfill
    answers = (
        _by_slot(runs.c.end_time, amount)
        .join_from(feedback, runs, its_run)
        .where(counts, feedback.c.evaluation_pk.is_not(None), stands)
        .where(_is_watched(condition, is_live, condition.tree))
    )
    short = in_project & _short_run(feedback.c.subject_start)
    return [sent, answers.where(short), answers.where(_long_run)]


def has_judges_feedback(connection: Connection, project_pk: int, key: str) -> bool:
    query = sa.select(feedback.c.score).filter_by(project_pk=project_pk, key=key, kind="judge")
    return connection.execute(query.order_by(feedback.c.score).limit(1)).first() is not None


_turn = runs.alias("turn")
_last_turn = sa.select(_turn.c.id).where(
    _turn.c.trace_id == evaluations.c.trace_id, _turn.c.is_root
)
_judged_run = runs.c.id == sa.case(
    (evaluations.c.revision == 0, evaluations.c.subject),
    else_=_last_turn.limit(1).correlate(evaluations).scalar_subquery(),
)
_of_rule = sa.and_(
    evaluations.c.rule_pk == sa.bindparam("rule_pk"),
    evaluations.c.project_pk == _project,
    evaluations.c.backfill_pk.is_(None),
)
_is_queued = evaluations.c.status == "queued"
# Retries of old failures wait on purpose, and a backfill's answers can select old runs in bulk.
_is_urgent = (evaluations.c.priority != Priority.BACKFILL) & (
    evaluations.c.queued_at - runs.c.finished_at
    <= sa.case((evaluations.c.revision == 0, clock.HOUR), else_=clock.DAY)
)


class Work(NamedTuple):
    """What a rule finished in one slot, or else all that it has yet to finish."""

    slot: int | None
    evaluations: int
    failures: int
    answered: int
    first_queued_at: Micros | None
    longest_wait: Micros | None


def of_rule(connection: Connection, span: Span, condition: Condition, rule_pk: int) -> list[Work]:
    queries = _rule_queries(condition, span.is_live)
    return [Work(*row) for row in _run(connection, span, queries, rule_pk=rule_pk, now=clock.now())]


@lru_cache(maxsize=2048)
def _rule_queries(condition: Condition, is_live: bool) -> list[AnySelect]:
    queued_at, finished_at, status = evaluations.c["queued_at", "finished_at", "status"]
    count, is_failing = sa.func.count(), evaluations.c.failing_since.is_not(None)
    is_idling = evaluations.c.cause.in_(["idle", "settling"]) & evaluations.c.token.is_(None)
    is_ready = sa.case((is_idling, evaluations.c.due_at), else_=0) <= sa.bindparam("now")
    finished = sa.select(
        _slot(finished_at),
        count,
        count.filter(status != "done"),
        count.filter(status.in_(["done", "partial"])),
        sa.func.min(queued_at),
        sa.func.max(finished_at - queued_at),
    ).group_by(sa.text("slot"))
    failing = count.filter(is_failing & (evaluations.c.cause != "rate_limited"))
    waiting = sa.select(
        sa.null(), failing, failing, sa.literal(0), sa.func.min(queued_at), sa.null()
    )
    watched = _is_watched(condition, is_live, condition.tree)
    if condition.attribute == "evaluator_lag":
        watched &= _is_urgent
    return [
        query.join_from(evaluations, runs, _judged_run).where(_of_rule, which, watched)
        for query, which in ((finished, _within(finished_at)), (waiting, _is_queued & is_ready))
    ]


_UNJUDGED = (
    sa.select((runs.c.end_time // clock.SECOND).label("second"))
    .distinct()
    .join_from(evaluations, runs, _judged_run)
    .where(_of_rule, _is_queued, _is_traffic)
)


def unjudged(connection: Connection, project_pk: int, rule_pk: int) -> Collection[Micros]:
    """Each second in which a run ended that still waits for the rule's answer."""
    seconds = connection.scalars(_UNJUDGED, {"span_project_pk": project_pk, "rule_pk": rule_pk})
    return [second * clock.SECOND for second in seconds.all()]


def oldest_change(connection: Connection) -> Micros | None:
    """What arrived since then may not be in any rule's queue yet."""
    query: sa.Select[Micros] = sa.select(changes.c.changed_at).order_by(changes.c.pk).limit(1)
    return connection.scalar(query)
