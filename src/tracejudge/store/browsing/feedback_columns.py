"""The feedback keys that a project has, found in a few index seeks however many entries it has."""

from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.feedback import Kind
from tracejudge.store.bulk import AnySelect
from tracejudge.store.schema import HAS_SHORT_VALUE, feedback


class Column(NamedTuple):
    """One key as one kind of speaker gives it. Kinds are never blended."""

    kind: Kind
    key: str


def of_project(
    connection: Connection, pk: int, *, on_threads: bool, limit: int | None = None
) -> list[Column]:
    """In the order of their keys."""
    first, within, beyond = _walk(on_threads)
    found: list[Column] = []
    row = connection.execute(first, {"pk": pk}).first()
    while row and len(found) != limit:
        found.append(Column(*row))
        at = {"pk": pk, **row._asdict()}
        row = connection.execute(within, at).first() or connection.execute(beyond, at).first()
    return sorted(found, key=lambda column: (column.key, column.kind))


@cache
def _walk(on_threads: bool) -> tuple[AnySelect, AnySelect, AnySelect]:
    """The first column; the next with the same major part; the first with the next major part."""
    key, kind = feedback.c.key, feedback.c.kind
    first = sa.select(kind, key).where(feedback.c.project_pk == sa.bindparam("pk")).limit(1)
    if on_threads:
        first = first.where(feedback.c.thread_id.is_not(None))
    # Each order is that of one index alone, which leaves the planner no worse choice.
    major, minor = (kind, key) if on_threads else (key, kind)
    first = first.order_by(major, minor)
    at_major, at_minor = (sa.bindparam(part.name, type_=part.type) for part in (major, minor))
    return first, first.where(major == at_major, minor > at_minor), first.where(major > at_major)


def has_scores(connection: Connection, pk: int, column: Column) -> bool:
    score = feedback.c.score
    return connection.scalar(_least(score, pk, column).where(score.is_not(None))) is not None


def has_values(connection: Connection, pk: int, column: Column) -> bool:
    """An entry with no score is taken to have a value, since long ones are not indexed."""
    score, value = feedback.c.score, feedback.c.value
    queries = (
        _least(value, pk, column).where(value.is_not(None), sa.text(HAS_SHORT_VALUE)),
        _least(score, pk, column).where(score.is_(None)).order_by(feedback.c.subject_start),
    )
    return any(connection.execute(query).first() for query in queries)


def _least(part: sa.ColumnElement[Any], pk: int, column: Column) -> sa.Select[Any]:
    """For an EXISTS, PostgreSQL would read the whole table in the hope of an early match."""
    named = (feedback.c.key == column.key, feedback.c.kind == column.kind)
    return sa.select(part).where(feedback.c.project_pk == pk, *named).order_by(part).limit(1)
