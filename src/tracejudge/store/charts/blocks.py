"""Runs and feedback are counted in blocks of consecutive keys. This is the list of stale ones.

Triggers mark a block in the transaction that changes one of its rows, so no writer can forget to.
A block costs the same to recount however heavy the traffic is, which a span of time would not.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.store.schema import chart_counts as counts
from tracejudge.store.schema import chart_marks as marks
from tracejudge.store.schema import runs

SIZE = 8192
"""The triggers have this number too."""

UNSPLIT = 0
"""In place of a split's key. On a mark, it means that the counts for every split are stale."""

Source: TypeAlias = Literal["runs", "feedback"]

_BLOCK = ("project_pk", "source", "block")


class Block(NamedTuple):
    project_pk: int
    source: Source
    number: int

    def owns(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.and_(*(table.c[name] == part for name, part in zip(_BLOCK, self, strict=True)))


def stale(connection: Connection) -> dict[Block, int]:
    """Each stale block, with a number that changes whenever it is written to."""
    query = sa.select(*marks.c[_BLOCK], sa.func.max(marks.c.pk)).group_by(*marks.c[_BLOCK])
    return {Block(*block): latest for *block, latest in connection.execute(query).all()}


def stale_in(connection: Connection, project_pk: int, split_pk: int) -> set[Block]:
    query = sa.select(*marks.c[_BLOCK]).where(
        marks.c.project_pk == project_pk, marks.c.split_pk.in_([UNSPLIT, split_pk])
    )
    return {Block(*block) for block in connection.execute(query.distinct()).all()}


def marks_on(connection: Connection, block: Block) -> set[int]:
    return set(connection.scalars(sa.select(marks.c.pk).where(block.owns(marks))).all())


def clear(connection: Connection, block: Block, seen: Collection[int]) -> bool:
    """Remove the block's marks, unless they are no longer just those that were `seen`."""
    query = sa.select(marks.c.pk).where(block.owns(marks)).order_by(marks.c.pk).with_for_update()
    if not seen or set(connection.scalars(query).all()) != set(seen):
        return False
    by_key = marks.delete().where(marks.c.pk == sa.bindparam("mark"))
    connection.execute(by_key, [{"mark": pk} for pk in seen])
    return True


def mark_all(connection: Connection, project_pk: int, split_pk: int) -> None:
    """Have the whole project recounted. Meanwhile, only the counts for this split are stale."""
    known = sa.union(
        *(sa.select(*t.c[_BLOCK]).where(t.c.project_pk == project_pk) for t in (counts, marks))
    ).subquery()
    rows = sa.select(known, sa.literal(split_pk), sa.literal(clock.now(), sa.BigInteger))
    connection.execute(marks.insert().from_select([*_BLOCK, "split_pk", "stamp"], rows))


def drop_stale_counts(connection: Connection) -> None:
    """Counts name feedback and metadata values, which must not outlast a deletion."""
    changed = sa.select(*marks.c[_BLOCK]).where(marks.c.split_pk == UNSPLIT)
    connection.execute(counts.delete().where(sa.tuple_(*counts.c[_BLOCK]).in_(changed)))


def earliest(connection: Connection, project_pk: int) -> clock.Micros | None:
    """Where the project's charts begin. Answers can be older than any run that is left."""
    first_run = sa.select(sa.func.min(runs.c.start_time)).filter_by(project_pk=project_pk)
    first_count = sa.select(sa.func.min(counts.c.first_minute) * clock.MINUTE).filter_by(
        project_pk=project_pk, split_pk=UNSPLIT
    )
    found = [connection.scalar(query) for query in (first_run, first_count)]
    return min((moment for moment in found if moment is not None), default=None)
