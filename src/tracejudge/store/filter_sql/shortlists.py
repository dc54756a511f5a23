"""Listing a whole project, where a rare metadata value or feedback should not cost a full scan.

Testing runs newest first finds a page of common matches at once, but reads every run to find
rare ones. Starting from the metadata or feedback index is the other way round. Neither planner
knows which case it has, so the index is asked for a few more rows than a shortlist may hold.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from tracejudge.domain.filters import Filter, Or, clauses, entry_described
from tracejudge.store.filter_sql import entries
from tracejudge.store.filter_sql.dialects import Column, Condition
from tracejudge.store.filter_sql.runs import matches
from tracejudge.store.schema import feedback, run_metadata, runs

MAX_SHORTLIST = 2000


def matches_in_projects(
    connection: sa.Connection,
    project_pks: Sequence[int],
    filter: Filter | None,
    trace_filter: Filter | None = None,
    tree_filter: Filter | None = None,
) -> Condition:
    """Among the runs of those projects, the same as `matches`."""
    condition = matches(filter, trace_filter, tree_filter)
    scopes = ((filter, runs.c.pk), (trace_filter, runs.c.trace_id), (tree_filter, runs.c.trace_id))
    for tree, column in scopes:
        if (found := _shortlist(connection, project_pks, tree, column)) is not None:
            return sa.and_(column.in_(found), condition)
    return condition


def _shortlist(
    connection: sa.Connection, project_pks: Sequence[int], tree: Filter | None, column: Column
) -> set[Any] | None:
    """The column's values in a few runs that include every match, or None if there are many."""
    for clause in clauses(tree):
        if isinstance(clause, Or):
            found: set[Any] = set()
            for term in clause.terms:
                more = _shortlist(connection, project_pks, term, column)
                if more is None or len(found := found | more) > MAX_SHORTLIST:
                    break
            else:
                return found
        elif (candidates := _candidates(project_pks, clause)) is not None:
            few = candidates.limit(MAX_SHORTLIST + 1).subquery()
            key = runs.c.id if "run_id" in few.c else runs.c.pk
            query = sa.select(column).select_from(few.outerjoin(runs, key == few.c[0]))
            if len(values := connection.scalars(query).all()) <= MAX_SHORTLIST:
                return set(values) - {None}
    return None


def _candidates(project_pks: Sequence[int], clause: Filter) -> sa.Select[Any] | None:
    if entry_described(clause) == "feedback":
        return sa.select(feedback.c.run_id).where(
            feedback.c.project_pk.in_(project_pks), entries.describes_feedback(feedback, clause)
        )
    if entry_described(clause) == "metadata" and (digests := entries.digests(clause)):
        return sa.select(run_metadata.c.run_pk).where(run_metadata.c.digest.in_(digests))
    return None
