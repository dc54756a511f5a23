"""Copying a whole database, of either kind and in any format, into a new one of either kind.

A place is a SQLite file or a PostgreSQL URL. The tables are read from the databases and not from
`store.schema`, so a database that an earlier release is still serving can be copied as it is.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.store import migrations
from tracejudge.store.copying.ends import End, PostgresEnd, Row, SQLiteEnd

Place: TypeAlias = Path | str
Progress: TypeAlias = Callable[[str, int], object]
"""Told of a table, and how many more of its rows have been copied."""

BATCH_BYTES = 8 * 2**20
_ROW_BYTES = 500


def reading(place: Place) -> AbstractContextManager[End]:
    """The database as it is at this moment, whatever is written to it meanwhile."""
    return _opened(place, is_new=False)


@contextmanager
def copy(source: End, place: Place, progress: Progress) -> Iterator[Connection]:
    """Yields the copy, in the source's format. It is committed when the block ends."""
    version, _ = migrations.formats(source.connection)
    if version is None:
        raise Invalid(f"{source.name} holds no tracejudge installation.")
    with _opened(place, is_new=True) as target:
        if isinstance(source, SQLiteEnd) and isinstance(target, SQLiteEnd):
            source.copy_pages(target)
        else:
            migrations.upgrade(target.connection, version)
            _copy_rows(source, target, progress)
        yield target.connection
        target.connection.commit()


@contextmanager
def _opened(place: Place, *, is_new: bool) -> Iterator[End]:
    end = SQLiteEnd(place, is_new) if isinstance(place, Path) else PostgresEnd(place, is_new)
    with end.explaining_errors(), end.connected():
        yield end


def _copy_rows(source: End, target: End, progress: Progress) -> None:
    tables = _tables(target.connection)
    # They would mark every block of the charts as stale, and the source's own marks are coming.
    with target.without_triggers(tables):
        for table, columns in tables.items():
            for batch in _batches(source.rows(table, columns)):
                target.insert(table, columns, batch)
                progress(table, len(batch))
    # Deleted rows had higher keys than those that are left, and a key is never used twice.
    target.set_last_keys(source.last_keys())


def _tables(connection: Connection) -> dict[str, tuple[str, ...]]:
    """Their columns, with each table after those that it refers to."""
    inspector = sa.inspect(connection)
    columns = inspector.get_multi_columns()
    return {
        table: tuple(column["name"] for column in columns[None, table])
        for table, _ in inspector.get_sorted_table_and_fkc_names()
        if table and table != "alembic_version"
    }


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """By size, since one row may be a hundred bytes or a hundred megabytes."""
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += _ROW_BYTES + sum(len(value) for value in row if isinstance(value, str | bytes))
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
