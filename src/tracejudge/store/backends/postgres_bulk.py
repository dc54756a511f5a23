"""PostgreSQL's quick ways to take many rows. They go straight to the driver."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError


def copy(connection: sa.Connection, target: str, rows: Sequence[Sequence[Any]]) -> None:
    with _cursor(connection) as cursor, cursor.copy(f"COPY {target} FROM STDIN".encode()) as stream:
        for row in rows:
            stream.write_row(row)


def execute(connection: sa.Connection, statement: str, values: Sequence[Any]) -> None:
    """The placeholders are PostgreSQL's own, since rewriting thousands of them would be slow."""
    with _cursor(connection) as cursor:
        cursor.execute(statement.encode(), values)


@contextmanager
def _cursor(connection: sa.Connection) -> Iterator[psycopg.RawCursor[Any]]:
    driver: Any = connection.connection.driver_connection
    try:
        with psycopg.RawCursor(driver) as cursor:
            yield cursor
    except psycopg.Error as error:
        is_lost = driver.closed
        if is_lost:
            connection.invalidate(error)
        raise DBAPIError.instance(
            None, None, error, psycopg.Error, connection_invalidated=is_lost
        ) from None
