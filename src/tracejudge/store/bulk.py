"""Statements that the two databases spell differently, and fast inserts of many rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
AnyRow: TypeAlias = sa.Row[*tuple[Any, ...]]
AnySelect: TypeAlias = sa.Select[*tuple[Any, ...]]

CHUNK = 1000
"""How many ids go into one `IN` list, and how many rows into one step of a long job."""

_MOST_ROWS_AT_ONCE = 256
_FEWEST_ROWS_TO_COPY = 3


def chunks(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def take_turns(connection: sa.Connection, name: str) -> None:
    """Wait for other transactions that gave this name. SQLite's writes take turns anyway."""
    if not is_sqlite(connection):
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if is_sqlite(connection) else postgresql.insert(table)


def insert_rows(
    connection: sa.Connection,
    table: sa.Table,
    columns: tuple[str, ...],
    rows: Sequence[Sequence[Any]],
    *,
    skip_existing: bool = False,
) -> None:
    names = ", ".join(f'"{column}"' for column in columns)
    target = f"{table.name} ({names})"
    if is_sqlite(connection):
        for statement, values in _inserts(target, rows, skip_existing, numbered=False):
            connection.exec_driver_sql(statement, values)
        return
    from tracejudge.store.backends import postgres_bulk  # which needs the driver

    if len(rows) >= _FEWEST_ROWS_TO_COPY and not skip_existing:
        postgres_bulk.copy(connection, target, rows)
    else:
        for statement, values in _inserts(target, rows, skip_existing, numbered=True):
            postgres_bulk.execute(connection, statement, values)


def _inserts(
    target: str, rows: Sequence[Sequence[Any]], skip_existing: bool, *, numbered: bool
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    # `executemany` gives up the GIL for every row and then queues to get it back, so many rows go
    # in each statement. Powers of two keep the statements few enough to stay prepared.
    start = 0
    while left := len(rows) - start:
        count = min(_MOST_ROWS_AT_ONCE, 1 << (left.bit_length() - 1))
        statement = _insert_sql(target, len(rows[0]), count, skip_existing, numbered)
        yield statement, tuple(chain.from_iterable(rows[start : start + count]))
        start += count


@cache
def _insert_sql(target: str, width: int, count: int, skip_existing: bool, numbered: bool) -> str:
    marks = (f"${number}" if numbered else "?" for number in range(1, width * count + 1))
    values = ", ".join(f"({', '.join(row)})" for row in chunks(marks, width))
    ending = " ON CONFLICT DO NOTHING" if skip_existing else ""
    return f"INSERT INTO {target} VALUES {values}{ending}"


def next_pks(connection: sa.Connection, table: sa.Table, count: int) -> Iterator[int]:
    """Keys for rows about to be inserted, so that their dependants can be inserted in bulk too."""
    if is_sqlite(connection):
        # Safe because there is one writer.
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        last = connection.exec_driver_sql(query, (table.name,)).scalar() or 0
        return iter(range(last + 1, last + 1 + count))
    query = "SELECT nextval(%s) FROM generate_series(1, %s)"
    return iter(connection.exec_driver_sql(query, (f"{table.name}_pk_seq", count)).scalars().all())
