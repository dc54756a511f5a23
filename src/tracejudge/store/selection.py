"""What a rule selects. Live work, backfill, preview and "why not scored" all ask here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, filters, sampling
from tracejudge.domain.rules import Filters, Policy
from tracejudge.store import bulk, filter_sql, threads
from tracejudge.store import runs as run_store
from tracejudge.store.bulk import AnySelect
from tracejudge.store.runs import Position
from tracejudge.store.schema import runs

Condition: TypeAlias = sa.ColumnElement[bool]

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


def _passes_filters(policy: Policy, on_dataset: bool) -> Condition:
    if policy.threads:
        return threads.matches(policy)
    matches = filter_sql.matches(*policy.run_trees)
    return _answers_an_example & matches if on_dataset else matches


def _selects(policy: Policy, on_dataset: bool) -> Condition:
    return _is_sampled(policy) & _passes_filters(policy, on_dataset)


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
        alike = [policy for policy in selected if policy[0].threads == of_threads]
        for group in _within_budget(alike):
            scope = {"project_pk": project_pk, "trace_ids": list(trace_ids)}
            for row in connection.execute(_live_query(of_threads, tuple(group)), scope).all():
                found = Candidate(*row[: len(Candidate._fields)]), row.changed_trace
                for policy, matches in zip(group, row[-len(group) :], strict=True):
                    if matches:
                        selected[policy].append(found)
    return [selected[policy] for policy in policies]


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
    changed = runs.alias("changed") if of_threads else runs
    scope = (changed.c.project_pk == sa.bindparam("project_pk")) & changed.c.trace_id.in_(
        sa.bindparam("trace_ids", expanding=True)
    )
    query = _candidates(of_threads)
    if of_threads:
        touched = (
            sa.select(changed.c.thread_id, changed.c.trace_id)
            .where(scope, changed.c.is_root, changed.c.thread_id.is_not(None))
            .subquery()
        )
        query = query.where(
            threads.last.c.project_pk == sa.bindparam("project_pk"),
            threads.last.c.thread_id == touched.c.thread_id,
        ).add_columns(touched.c.trace_id.label("changed_trace"))
    else:
        query = query.where(scope).add_columns(runs.c.trace_id.label("changed_trace"))
    tests = [_selects(*policy) for policy in policies]
    return query.where(sa.or_(*tests)).add_columns(*(test.label(None) for test in tests))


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
    query = _candidates(policy.threads).where(chosen, _selects(policy, on_dataset))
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


def horizon(connection: Connection, project_pks: Collection[int], most: int) -> clock.Micros:
    """The time since which `most` runs have started, or 0 if there are no more than that."""
    newest = sa.select(runs.c.start_time).where(runs.c.project_pk.in_(project_pks))
    edge = connection.scalars(newest.order_by(runs.c.start_time.desc()).offset(most - 1).limit(2))
    starts = edge.all()
    return starts[0] if len(starts) == 2 else 0


class Examined(NamedTuple):
    candidate: Candidate
    failed_clause: str | None
    """The part of the filters that it does not pass."""
    is_sampled: bool


def examine(
    connection: Connection, policy: Policy, on_dataset: bool, project_pk: int, subject: str
) -> Examined | None:
    """How one run or thread fares against each part of a policy. None if it has not finished."""
    clauses = _clauses(policy, on_dataset)
    query = _candidates(policy.threads)
    query = query.where(
        query.selected_columns[0] == subject, _table(policy.threads).c.project_pk == project_pk
    )
    tests = [_is_sampled(policy), _passes_filters(policy, on_dataset), *clauses.values()]
    row = connection.execute(query.add_columns(*(test.label(None) for test in tests))).first()
    if row is None:
        return None
    is_sampled, passes, *results = row[-len(tests) :]
    failed = (clause for clause, passed in zip(clauses, results, strict=True) if not passed)
    # A thread can meet each clause in a different turn, and so fail none of them alone.
    failed_clause = None if passes else next(failed, "all of the filters in one trace")
    return Examined(Candidate(*row[: len(Candidate._fields)]), failed_clause, bool(is_sampled))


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
