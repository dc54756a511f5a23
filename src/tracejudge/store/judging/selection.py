"""What a rule selects. Live work, backfill, preview and "why not scored" all ask here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, filters, sampling
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Filters, Policy
from tracejudge.store import bulk, filter_sql
from tracejudge.store.bulk import AnySelect
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.lists import is_among
from tracejudge.store.schema import runs
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing import threads
from tracejudge.store.tracing.runs import Position

# In characters of filter text. It keeps a query within both databases' limits on parameters.
_QUERY_BUDGET = 6000
_LEAST_COST = 60


class Candidate(NamedTuple):
    """A finished run, or a thread as it now stands."""

    subject: str
    revision: int
    project_pk: int
    trace_id: str
    arrived_at: clock.Micros = 0

    @classmethod
    def of(cls, entry: Evaluation) -> "Candidate":
        return cls(entry.subject, entry.revision, entry.project_pk, entry.trace_id)


def _table(of_threads: bool) -> sa.FromClause:
    return threads.last if of_threads else runs


def _candidates(of_threads: bool) -> AnySelect:
    table = _table(of_threads)
    revision: sa.ColumnElement[Any]
    arrival: sa.ColumnElement[Any]
    if of_threads:
        subject, revision, arrival = table.c.thread_id, threads.revision, threads.last_arrival
        is_candidate = threads.is_last_turn(finished=True)
    else:
        subject, revision, arrival = runs.c.id, sa.literal_column("0"), runs.c.received_at
        is_candidate = runs.c.finished_at.is_not(None)
    place = table.c["project_pk", "trace_id"]
    return sa.select(subject, revision, *place, arrival).where(is_candidate)


def _is_sampled(policy: Policy) -> Condition:
    point = threads.last.c.thread_point if policy.threads else runs.c.trace_point
    return point < sampling.cutoff(policy.sampling_rate)


# An experiment also holds the runs of its own code evaluators, and the target's children.
_answers_an_example = runs.c.is_root & runs.c.example_id.is_not(None)


def _passes_filters(policy: Policy, on_dataset: bool, traces: sa.CTE | None = None) -> Condition:
    if policy.threads:
        return threads.matches(policy)
    matches = filter_sql.matches(*policy.run_trees, traces=traces)
    return _answers_an_example & matches if on_dataset else matches


def _selects(policy: Policy, on_dataset: bool, traces: sa.CTE | None = None) -> Condition:
    return _is_sampled(policy) & _passes_filters(policy, on_dataset, traces)


def in_traces(
    connection: Connection,
    project_pk: int,
    trace_ids: Collection[str],
    policies: Sequence[tuple[Policy, bool]],
) -> list[list[tuple[Candidate, str]]]:
    """What each (policy, is on a dataset) selects now that these traces have changed.

    Each candidate comes with a changed trace that is part of it. Rules share one pass.
    """
    selected: dict[tuple[Policy, bool], list[tuple[Candidate, str]]] = {p: [] for p in policies}
    for of_threads in (False, True):
        if not (alike := [policy for policy in selected if policy[0].threads == of_threads]):
            continue
        changed = {trace_id: [trace_id] for trace_id in trace_ids}
        if of_threads:
            changed = threads.of_traces(connection, project_pk, trace_ids)
        for group in _within_budget(alike):
            scope = {"project_pk": project_pk, "ids": list(changed)}
            for row in connection.execute(_live_query(of_threads, tuple(group)), scope).all():
                candidate = Candidate(*row[: len(Candidate._fields)])
                traces = changed[candidate.subject if of_threads else candidate.trace_id]
                found = [(candidate, trace_id) for trace_id in traces]
                for policy, matches in zip(group, row[-len(group) :], strict=True):
                    if matches:
                        selected[policy] += found
    return [selected[policy] for policy in policies]


def try_out(connection: Connection, policy: Policy, on_dataset: bool) -> None:
    """A query that the database refuses would stop selection for all, so it fails at saving."""
    query = _live_query(policy.threads, ((policy, on_dataset),) * 2)
    connection.execute(query, {"project_pk": 0, "ids": [""]}).all()


def _within_budget(policies: list[tuple[Policy, bool]]) -> Iterator[list[tuple[Policy, bool]]]:
    group: list[tuple[Policy, bool]] = []
    spent = 0
    for policy, on_dataset in policies:
        cost = max(
            _LEAST_COST, sum(len(getattr(policy, name) or "") for name in Filters.model_fields)
        )
        if group and spent + cost > _QUERY_BUDGET:
            yield group
            group, spent = [], 0
        group.append((policy, on_dataset))
        spent += cost
    if group:
        yield group


@lru_cache(maxsize=512)
def _live_query(of_threads: bool, policies: tuple[tuple[Policy, bool], ...]) -> AnySelect:
    table = _table(of_threads)
    ids = table.c["thread_id" if of_threads else "trace_id"]
    scope = (table.c.project_pk == sa.bindparam("project_pk")) & is_among(ids, "ids")
    traces = None if of_threads else _traces_of(scope)
    tests = [_selects(*policy, traces) for policy in policies]
    query = _candidates(of_threads).where(scope, sa.or_(*tests))
    return query.add_columns(*(test.label(None) for test in tests))


def _traces_of(scope: Condition) -> sa.CTE:
    return sa.select(runs.c.project_pk, runs.c.trace_id).where(scope).distinct().cte()


def window(
    connection: Connection,
    project_pks: Collection[int],
    since: clock.Micros,
    after: Position | None,
) -> list[Position]:
    """The next stretch of a scan back in time, whether or not anything in it is selected."""
    query = sa.select(runs.c.start_time, runs.c.pk).where(
        runs.c.project_pk.in_(project_pks), runs.c.start_time >= since
    )
    rows = connection.execute(run_store.in_time_order(query, runs, after).limit(bulk.CHUNK))
    return [Position(*row) for row in rows.all()]


def among(
    connection: Connection, policy: Policy, on_dataset: bool, stretch: Collection[Position]
) -> list[Candidate]:
    chosen = _table(policy.threads).c.pk.in_([position.pk for position in stretch])
    traces = None if policy.threads else _traces_of(chosen)
    query = _candidates(policy.threads).where(chosen, _selects(policy, on_dataset, traces))
    return [Candidate(*row) for row in connection.execute(query).all()]


def _since(
    policy: Policy, on_dataset: bool, project_pks: Collection[int], since: clock.Micros
) -> AnySelect:
    table = _table(policy.threads)
    return _candidates(policy.threads).where(
        table.c.project_pk.in_(project_pks),
        table.c.start_time >= since,
        _selects(policy, on_dataset),
    )


def latest(
    connection: Connection,
    policy: Policy,
    on_dataset: bool,
    project_pks: Collection[int],
    limit: int,
    since: clock.Micros = 0,
) -> list[Candidate]:
    query = _since(policy, on_dataset, project_pks, since)
    query = run_store.in_time_order(query, _table(policy.threads), None).limit(limit)
    return [Candidate(*row) for row in connection.execute(query).all()]


def count(
    connection: Connection,
    policy: Policy,
    on_dataset: bool,
    project_pks: Collection[int],
    since: clock.Micros,
    unless: Callable[[Any, Any, Any], Condition] | None = None,
) -> int:
    """`unless` takes the subject, revision and project columns, and says what to leave out."""
    query = _since(policy, on_dataset, project_pks, since)
    if unless:
        query = query.where(~unless(*list(query.selected_columns)[:3]))
    counted = query.with_only_columns(sa.func.count()).select_from(_table(policy.threads))
    return int(connection.execute(counted).scalar_one())


def horizon(
    connection: Connection, project_pks: Collection[int], run_count: int, trace_count: int
) -> clock.Micros:
    """The time since which that many runs and traces have started, or 0 if that is all of them."""
    newest = sa.select(runs.c.start_time).where(runs.c.project_pk.in_(project_pks))
    newest = newest.order_by(runs.c.start_time.desc()).limit(2)
    queries = (newest.offset(run_count - 1), newest.where(runs.c.is_root).offset(trace_count - 1))
    edges = (connection.scalars(query).all() for query in queries)
    return min(starts[0] if len(starts) == 2 else 0 for starts in edges)


class Examined(NamedTuple):
    candidate: Candidate
    failed_clause: str | None
    """The part of the filters that it does not pass."""
    is_sampled: bool


def examine(
    connection: Connection, policy: Policy, on_dataset: bool, project_pk: int, subject: str
) -> Examined | None:
    """How one run or thread fares against each part of a policy. None if it has not finished."""
    query, clauses = _examination(policy, on_dataset)
    row = connection.execute(query, {"project_pk": project_pk, "subject": subject}).first()
    if row is None:
        return None
    is_sampled, passes, *results = row[len(Candidate._fields) :]
    failed = (clause for clause, passed in zip(clauses, results, strict=True) if not passed)
    # A thread can meet each clause in a different turn, and so fail none of them alone.
    failed_clause = None if passes else next(failed, "all of the filters in one trace")
    return Examined(Candidate(*row[: len(Candidate._fields)]), failed_clause, bool(is_sampled))


@lru_cache(maxsize=512)
def _examination(policy: Policy, on_dataset: bool) -> tuple[AnySelect, list[str]]:
    clauses, query = _clauses(policy, on_dataset), _candidates(policy.threads)
    query = query.where(
        query.selected_columns[0] == sa.bindparam("subject"),
        _table(policy.threads).c.project_pk == sa.bindparam("project_pk"),
    )
    tests = [_is_sampled(policy), _passes_filters(policy, on_dataset), *clauses.values()]
    return query.add_columns(*(test.label(None) for test in tests)), list(clauses)


def _clauses(policy: Policy, on_dataset: bool) -> dict[str, Condition]:
    own, trace, tree = policy.run_trees
    found: dict[str, Condition] = {}
    if on_dataset:
        found["being an experiment's answer to an example"] = _answers_an_example
    for clause in filters.clauses(own) if own else ():
        found[f"filter {filters.unparse(clause)}"] = filter_sql.matches(clause)
    for clause in filters.clauses(trace) if trace else ():
        found[f"trace_filter {filters.unparse(clause)}"] = filter_sql.matches(None, clause)
    if trace:
        found[f"trace_filter {filters.unparse(trace)}"] = filter_sql.matches(None, trace)
    if tree:
        found[f"tree_filter {filters.unparse(tree)}"] = filter_sql.matches(None, None, tree)
    if not policy.threads:
        return found
    found = {name: threads.has_turn(condition) for name, condition in found.items()}
    for clause in filters.clauses(policy.thread_tree) if policy.thread_tree else ():
        having = filter_sql.thread_matches(clause)
        found[f"thread_filter {filters.unparse(clause)}"] = threads.as_a_whole(having)
    return found
