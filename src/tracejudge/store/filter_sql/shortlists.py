"""Listing a whole project, where a rare metadata value or feedback should not cost a full scan.

Testing runs newest first finds a page of common matches at once, but reads every run to find
rare ones. Starting from the metadata or feedback index is the other way round. Neither planner
knows which case it has, so the index is asked for a few more rows than a shortlist may hold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, get_args

import sqlalchemy as sa

from tracejudge.domain.feedback import Kind
from tracejudge.domain.filters import (
    And,
    Compare,
    Filter,
    Or,
    clauses,
    comparisons,
    entry_described,
)
from tracejudge.domain.rules import Filters
from tracejudge.store.filter_sql import entries, logic
from tracejudge.store.filter_sql.dialects import Column, Condition
from tracejudge.store.filter_sql.runs import matches
from tracejudge.store.schema import HAS_SHORT_VALUE, SHORT_VALUE, feedback, run_metadata, runs

MAX_SHORTLIST = 5000
MAX_DATED_THREADS = 25_000
"""A chart's point opens threads by the time of their feedback, which may be far from the newest."""

_Found: TypeAlias = set[Any] | None
"""A column's values in a few rows that include every match. None if there may be many."""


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
    indexes = _Indexes(connection, project_pks, MAX_SHORTLIST)
    for tree, column in zip(trees, (runs.c.pk, runs.c.trace_id, runs.c.trace_id), strict=False):
        if (found := _shortlist(tree, partial(indexes.runs_for, column))) is not None:
            return column.in_(found)
    return None


def of_threads(connection: sa.Connection, project_pk: int, filters: Filters) -> set[str] | None:
    """The ids of a few threads that include every match, if there are few."""
    tree = filters.thread_tree
    is_dated = tree and any(test.field == "feedback_time" for test in comparisons(tree))
    indexes = _Indexes(connection, [project_pk], MAX_DATED_THREADS if is_dated else MAX_SHORTLIST)
    found = _shortlist(tree, indexes.threads_for)
    if found is None and (few := of_runs(connection, [project_pk], *filters.run_trees)) is not None:
        return indexes.values(runs.c.thread_id, few)
    return found


def _shortlist(tree: Filter | None, look_up: Callable[[Filter], _Found]) -> _Found:
    for clause in clauses(tree):
        found = _union(clause, look_up) if isinstance(clause, Or) else look_up(clause)
        if found is not None:
            return found
    return None


def _union(clause: Or, look_up: Callable[[Filter], _Found]) -> _Found:
    found: set[Any] = set()
    for term in clause.terms:
        more = _shortlist(term, look_up)
        if more is None or len(found := found | more) > MAX_SHORTLIST:
            return None
    return found


@dataclass(frozen=True)
class _Indexes:
    connection: sa.Connection
    project_pks: Sequence[int]
    most: int

    def runs_for(self, column: Column, clause: Filter) -> _Found:
        if entry_described(clause) == "feedback":
            if (pks := self._feedback(clause)) is None:
                return None
            return self.values(column, feedback.c.pk.in_(pks), runs.c.id == feedback.c.run_id)
        if entry_described(clause) == "metadata" and (digests := entries.digests(clause)):
            pks = self._few(run_metadata.c.run_pk, run_metadata.c.digest.in_(digests))
            return None if pks is None else self.values(column, runs.c.pk.in_(pks))
        return self._in_named_thread(column, clause)

    def threads_for(self, clause: Filter) -> _Found:
        if entry_described(clause) == "feedback":
            pks = self._feedback(clause)
            return (
                None if pks is None else self.values(feedback.c.thread_id, feedback.c.pk.in_(pks))
            )
        return self._in_named_thread(runs.c.thread_id, clause)

    def values(self, column: Column, *where: Condition) -> set[Any]:
        return set(self.connection.scalars(sa.select(column).where(*where)).all()) - {None}

    def _few(self, column: Column, *where: Condition, order: Sequence[Column] = ()) -> _Found:
        query = sa.select(column).where(*where).order_by(*order).limit(self.most + 1)
        found = self.connection.scalars(query).all()
        return set(found) if len(found) <= self.most else None

    def _in_named_thread(self, column: Column, clause: Filter) -> _Found:
        match clause:
            case Compare("eq", "thread_id"):
                named = logic.compare(runs.c.thread_id, clause)
                return self._few(column, runs.c.project_pk.in_(self.project_pks), named)
        return None

    def _feedback(self, clause: Filter) -> _Found:
        """Only pks, which the indexes hold, so that finding too many reads no row."""
        in_projects = feedback.c.project_pk.in_(self.project_pks)
        fits = entries.describes_feedback(feedback, clause)
        # Without the indexes' order, PostgreSQL may read the table in the hope of early matches.
        order = tuple(feedback.c["project_pk", "key", "kind"])
        return self._few(feedback.c.pk, in_projects, fits, _opens_an_index(clause), order=order)


def _opens_an_index(clause: Filter) -> Condition:
    """True of all feedback that fits the clause, but the database needs to be told."""
    has_kind = feedback.c.kind.in_(get_args(Kind))
    for term in clause.terms if isinstance(clause, And) else ():
        match term:
            case Compare("eq", "feedback_value", str(value)) if len(value) <= SHORT_VALUE:
                return has_kind & sa.text(HAS_SHORT_VALUE)
    return has_kind
