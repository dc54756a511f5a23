"""Which of a project's runs or threads a page shows: newest first, or in the order of a score."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.filters import And, Compare, clauses
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Filters
from tracejudge.store import filter_sql, paging
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.bulk import AnySelect
from tracejudge.store.filter_sql import logic, shortlists
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.schema import feedback, runs
from tracejudge.store.tracing import threads

FEW_RUNS = 5000
"""Up to this many are quicker to sort than to meet by chance in the index of scores."""

_CURSOR = re.compile(r"(-?\d{1,18})_(\d{1,18})(?:_(-?\d[\d.]*(?:e[-+]?\d+)?))?")


class Sort(NamedTuple):
    column: Column
    ascending: bool = False


@dataclass(frozen=True, kw_only=True)
class Listing:
    project: Project
    of_threads: bool = False
    """A thread is listed as its last turn, and is in the time range if that turn is."""
    roots_only: bool = False
    filters: Filters = field(default_factory=Filters)
    start: Micros | None = None
    end: Micros | None = None
    sort: Sort | None = None
    """By each one's latest entry in that column. Those with no score follow, newest first."""


class Cursor(NamedTuple):
    """A place in a listing. It is a feedback entry's if it has a score, and otherwise a run's."""

    time: Micros
    pk: int
    score: float | None = None

    def __str__(self) -> str:
        return "_".join(repr(part) for part in self if part is not None)

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        try:
            if found := _CURSOR.fullmatch(text):
                return cls(int(found[1]), int(found[2]), float(found[3]) if found[3] else None)
        except ValueError:
            pass
        raise Invalid("The address has a page position that this server did not give.")


class Place(NamedTuple):
    run_pk: int
    cursor: Cursor


def places(
    connection: Connection,
    listing: Listing,
    limit: int,
    after: Cursor | None = None,
    *,
    backwards: bool = False,
) -> list[Place]:
    """The next `limit` past a cursor, nearest first."""
    query = _Query(connection, listing)
    is_scored = after is None or after.score is not None
    found: list[Place] = []
    if listing.sort and is_scored:
        found = query.by_score(listing.sort, limit, after, backwards)
    if len(found) < limit and not (listing.sort and is_scored and backwards):
        found += query.by_time(limit - len(found), None if is_scored else after, backwards)
        if len(found) < limit and listing.sort and backwards:
            found += query.by_score(listing.sort, limit - len(found), None, backwards)
    return found


class _Query:
    def __init__(self, connection: Connection, listing: Listing) -> None:
        self._connection, self._listing = connection, listing
        self._run = run = threads.last if listing.of_threads else runs
        project_pk, filters = listing.project.pk, listing.filters
        self._in_range = [run.c.project_pk == project_pk]
        if listing.start is not None:
            self._in_range.append(run.c.start_time >= listing.start)
        if listing.end is not None:
            self._in_range.append(run.c.start_time < listing.end)
        self._shortlist: Condition | None
        if listing.of_threads:
            few = shortlists.of_threads(connection, project_pk, filters)
            self._shortlist = None if few is None else run.c.thread_id.in_(few)
            tests = [threads.is_last_turn(finished=False), threads.matches(filters)]
        else:
            self._shortlist = shortlists.of_runs(connection, [project_pk], *filters.run_trees)
            tests = [runs.c.posted, filter_sql.matches(*filters.run_trees)]
            tests += [runs.c.is_root] if listing.roots_only else []
        shortlisted = [] if self._shortlist is None else [self._shortlist]
        self._matching = sa.select(run.c.pk).where(*self._in_range, *shortlisted, *tests)

    def by_time(self, limit: int, after: Cursor | None, backwards: bool) -> list[Place]:
        query, keys = self._matching, [self._run.c.start_time, self._run.c.pk]
        if sort := self._listing.sort:
            is_latest = feedback.c.pk == self._latest(sort.column)
            query = query.where(~sa.exists().where(is_latest, *self._ranks(sort.column)))
        query = paging.past(
            query.add_columns(*keys), keys, after and after[:2], ascending=backwards
        )
        return self._read(query, limit)

    def by_score(
        self, sort: Sort, limit: int, after: Cursor | None, backwards: bool
    ) -> list[Place]:
        time, pk, score = feedback.c["subject_start", "pk", "score"]
        query = self._matching.add_columns(time, pk, score)
        latest = self._latest(sort.column)
        if self._has_few():
            is_latest = [pk == latest]
        else:
            # The same, but said so that both databases start from the index of scores.
            in_project = feedback.c.project_pk == self._listing.project.pk
            is_latest = [in_project, *self._is_about_run(feedback, sort.column), pk >= latest]
        query = query.join_from(self._run, feedback, sa.and_(*is_latest, *self._ranks(sort.column)))
        beyond = after and (after.score, after.time, after.pk)
        query = paging.past(query, [score, time, pk], beyond, ascending=sort.ascending != backwards)
        return self._read(query, limit)

    def _read(self, query: AnySelect, limit: int) -> list[Place]:
        rows = self._connection.execute(query.limit(limit)).all()
        return [Place(row[0], Cursor(*row[1:])) for row in rows]

    def _has_few(self) -> bool:
        one_too_many = sa.select(self._run.c.pk).where(*self._in_range).offset(FEW_RUNS).limit(1)
        return self._shortlist is not None or self._connection.scalar(one_too_many) is None

    def _is_about_run(self, entry: sa.FromClause, column: Column) -> list[Condition]:
        run = self._run.c
        if self._listing.of_threads:
            about = [entry.c.project_pk == run.project_pk, entry.c.thread_id == run.thread_id]
        else:
            about = [entry.c.run_id == run.id]
        return [*about, entry.c.key == column.key, entry.c.kind == column.kind, ~entry.c.superseded]

    def _latest(self, column: Column) -> sa.ScalarSelect[int]:
        """The pk of the entry that the run's cell shows."""
        entry = feedback.alias()
        latest = sa.select(sa.func.max(entry.c.pk)).where(*self._is_about_run(entry, column))
        return latest.correlate(self._run).scalar_subquery()

    def _ranks(self, column: Column) -> list[Condition]:
        """Whether a row of `feedback` gives its run a place among those with a score."""
        is_placed = feedback.c.subject_start.is_not(None)
        return [feedback.c.score.is_not(None), is_placed, *self._score_bounds(column)]

    def _score_bounds(self, column: Column) -> list[Condition]:
        """What the filter asks of the judge's score, so that the walk starts where matches do."""
        filters = self._listing.filters
        tree = filters.thread_tree if self._listing.of_threads else filters.run_trees[0]
        return [
            logic.compare(feedback.c.score, term)
            for clause in clauses(tree if column.kind == "judge" else None)
            if isinstance(clause, And) and Compare("eq", "feedback_key", column.key) in clause.terms
            if _is_about_judge(clause)
            for term in clause.terms
            if isinstance(term, Compare) and term.field == "feedback_score"
        ]


def _is_about_judge(clause: And) -> bool:
    return all(
        term == Compare("eq", "feedback_kind", "judge")
        or (isinstance(term, Compare) and term.field in ("feedback_key", "feedback_score"))
        for term in clause.terms
    )


def has_runs(connection: Connection, project_pk: int) -> bool:
    some = sa.exists().where(runs.c.project_pk == project_pk, runs.c.posted)
    return bool(connection.scalar(some.select()))
