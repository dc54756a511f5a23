"""Looking at a database without changing it, whether or not a server is at work on it."""

from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store import schema
from tracejudge.store.database import Database, Operation
from tracejudge.store.postgres import engine_for


class ReadOnlyDatabase(Database):
    def __init__(self, place: Path | str) -> None:
        """`place` is a SQLite file or a PostgreSQL URL."""
        engine: sa.Engine
        if isinstance(place, str):
            engine = engine_for(place).execution_options(postgresql_readonly=True)
        else:
            # A reader would leave a log and its index behind where there were none.
            has_log = Path(f"{place}-wal").exists()
            query = {"uri": "true"} | ({"mode": "ro"} if has_log else {"immutable": "1"})
            url = sa.URL.create("sqlite", database=place.absolute().as_uri(), query=query)
            engine = sa.create_engine(url, hide_parameters=True)
        super().__init__(engine)

    @property
    def is_shared(self) -> bool:
        return True

    def _submit(self, operation: Operation) -> Future[Any]:
        raise PermissionError("The database was opened only to be read.")


def damage(connection: Connection) -> str | None:
    """The first fault in a SQLite file. This reads all of it."""
    verdict: str = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
    return None if verdict == "ok" else verdict.splitlines()[-1]


def sealed_values(connection: Connection) -> dict[str, list[str]]:
    """Whatever is encrypted, by table. The database may be in an earlier format."""
    return {table: list(connection.scalars(query)) for table, query in _sealed(connection)}


def _sealed(connection: Connection) -> Iterator[tuple[str, sa.Select[Any]]]:
    present = sa.inspect(connection).get_table_names()
    for table in schema.metadata.sorted_tables:
        columns = [column for column in table.c if column.name.startswith("sealed_")]
        if columns and table.name in present:
            values = sa.union_all(*(sa.select(c).where(c.is_not(None)) for c in columns))
            yield table.name, sa.select(values.subquery())
