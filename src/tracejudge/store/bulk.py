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
    if not rows:
        return
    if not is_sqlite(connection):
        statement = _insert_sql(table.name, columns, "%s", 1, skip_existing)
        connection.exec_driver_sql(statement, [tuple(row) for row in rows])
        return
    # `executemany` gives up the GIL for every row and then queues to get it back, so many rows go
    # in each statement. Powers of two keep the statements few enough to stay prepared.
    start = 0
    while left := len(rows) - start:
        count = min(_MOST_ROWS_AT_ONCE, 1 << (left.bit_length() - 1))
        statement = _insert_sql(table.name, columns, "?", count, skip_existing)
        values = tuple(chain.from_iterable(rows[start : start + count]))
        connection.exec_driver_sql(statement, values)
        start += count


@cache
def _insert_sql(
    table: str, columns: tuple[str, ...], mark: str, count: int, skip_existing: bool
) -> str:
    names = ", ".join(f'"{column}"' for column in columns)
    row = f"({', '.join([mark] * len(columns))})"
    ending = " ON CONFLICT DO NOTHING" if skip_existing else ""
    return f"INSERT INTO {table} ({names}) VALUES {', '.join([row] * count)}{ending}"


def next_pks(connection: sa.Connection, table: sa.Table, count: int) -> Iterator[int]:
    """Keys for rows about to be inserted, so that their dependants can be inserted in bulk too."""
    if is_sqlite(connection):
        # Safe because there is one writer.
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        last = connection.exec_driver_sql(query, (table.name,)).scalar() or 0
        return iter(range(last + 1, last + 1 + count))
    query = "SELECT nextval(%s) FROM generate_series(1, %s)"
    return iter(connection.exec_driver_sql(query, (f"{table.name}_pk_seq", count)).scalars().all())
