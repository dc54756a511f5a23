"""Listing a whole project, where a rare metadata value or feedback should not cost a full scan.

Testing runs newest first finds a page of common matches at once, but reads every run to find
rare ones. Starting from the metadata or feedback index is the other way round. Neither planner
knows which case it has, so the index is asked for a few more rows than a shortlist may hold.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, get_args

import sqlalchemy as sa

from tracejudge.domain.feedback import Kind
from tracejudge.domain.filters import And, Compare, Filter, Or, clauses, entry_described
from tracejudge.domain.rules import Filters
from tracejudge.store.filter_sql import entries, logic
from tracejudge.store.filter_sql.dialects import Column, Condition
from tracejudge.store.filter_sql.runs import matches
from tracejudge.store.schema import HAS_SHORT_VALUE, SHORT_VALUE, feedback, run_metadata, runs

MAX_SHORTLIST = 5000

_Lookup: TypeAlias = Callable[[Filter], sa.Select[Any] | None]
"""What an index has for a clause, if one can tell: a row more than a shortlist holds, at most."""


def matches_in_projects(
    connection: sa.Connection, project_pks: Sequence[int], *trees: Filter | None
) -> Condition:
    """Among the runs of those projects, the same as `matches`."""
    shortlist = of_runs(connection, project_pks, *trees)
    return matches(*trees) if shortlist is None else sa.and_(shortlist, matches(*trees))


def of_runs(
    connection: sa.Connection, project_pks: Sequence[int], *trees: Filter | None
) -> Condition | None:
    """A few runs that include every match of the trees that `matches` takes, if there are few."""
    for tree, column in zip(trees, (runs.c.pk, runs.c.trace_id, runs.c.trace_id), strict=False):
        found = _shortlist(connection, tree, partial(_look_up_runs, project_pks, column))
        if found is not None:
            return column.in_(found)
    return None


def of_threads(connection: sa.Connection, project_pk: int, filters: Filters) -> set[str] | None:
    """The ids of a few threads that include every match, if there are few."""
    found = _shortlist(connection, filters.thread_tree, partial(_look_up_threads, project_pk))
    if found is None and (few := of_runs(connection, [project_pk], *filters.run_trees)) is not None:
        return set(connection.scalars(sa.select(runs.c.thread_id).where(few))) - {None}
    return found


def _shortlist(connection: sa.Connection, tree: Filter | None, look_up: _Lookup) -> set[Any] | None:
    for clause in clauses(tree):
        if isinstance(clause, Or):
            found: set[Any] = set()
            for term in clause.terms:
                more = _shortlist(connection, term, look_up)
                if more is None or len(found := found | more) > MAX_SHORTLIST:
                    break
            else:
                return found
        elif (query := look_up(clause)) is not None:
            values = connection.scalars(query).all()
            if len(values) <= MAX_SHORTLIST:
                return set(values) - {None}
    return None


def _look_up_runs(
    project_pks: Sequence[int], column: Column, clause: Filter
) -> sa.Select[Any] | None:
    if entry_described(clause) == "feedback":
        key, found = runs.c.id, _feedback(feedback.c.run_id, project_pks, clause)
    elif entry_described(clause) == "metadata" and (digests := entries.digests(clause)):
        key = runs.c.pk
        found = sa.select(run_metadata.c.run_pk).where(run_metadata.c.digest.in_(digests))
    else:
        return _in_named_thread(column, project_pks, clause)
    few = found.limit(MAX_SHORTLIST + 1).subquery()
    return sa.select(column).select_from(few.outerjoin(runs, key == few.c[0]))


def _look_up_threads(project_pk: int, clause: Filter) -> sa.Select[Any] | None:
    if entry_described(clause) == "feedback":
        return _feedback(feedback.c.thread_id, [project_pk], clause).limit(MAX_SHORTLIST + 1)
    return _in_named_thread(runs.c.thread_id, [project_pk], clause)


def _in_named_thread(
    column: Column, project_pks: Sequence[int], clause: Filter
) -> sa.Select[Any] | None:
    if not (isinstance(clause, Compare) and (clause.operator, clause.field) == ("eq", "thread_id")):
        return None
    named = (runs.c.project_pk.in_(project_pks), logic.compare(runs.c.thread_id, clause))
    return sa.select(column).where(*named).limit(MAX_SHORTLIST + 1)


def _feedback(column: Column, project_pks: Sequence[int], clause: Filter) -> sa.Select[Any]:
    query = sa.select(column).where(
        feedback.c.project_pk.in_(project_pks), entries.describes_feedback(feedback, clause)
    )
    # Neither of these rules anything out. Each lets an index be used.
    for term in clause.terms if isinstance(clause, And) else ():
        match term:
            case Compare("eq", "feedback_value", str(value)) if len(value) <= SHORT_VALUE:
                return query.where(sa.text(HAS_SHORT_VALUE))
    return query.where(feedback.c.kind.in_(get_args(Kind)))
