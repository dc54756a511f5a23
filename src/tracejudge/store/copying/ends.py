"""The two ends of a copy. Rows pass between the drivers themselves, as plain tuples."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa

from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.store import bulk
from tracejudge.store.backends.postgres import engine_for
from tracejudge.store.metadata import storable

Row: TypeAlias = tuple[Any, ...]
Columns: TypeAlias = tuple[str, ...]


class End(ABC):
    connection: sa.Connection

    def __init__(self, name: str, engine: sa.Engine, is_new: bool) -> None:
        self.name = name
        self._engine = engine
        self._is_new = is_new

    @contextmanager
    def connected(self) -> Iterator[None]:
        try:
            with self._engine.connect() as self.connection:
                self._begin()
                yield
        finally:
            self._engine.dispose()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        driver_error = self._engine.dialect.loaded_dbapi.Error
        try:
            yield
        except (sa.exc.DBAPIError, driver_error) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, driver_error):
                raise  # the other end's
            # The first line, since the next ones quote the row.
            reason = str(cause).partition("\n")[0]
            raise Invalid(
                f"Cannot {'write' if self._is_new else 'read'} {self.name}: {reason}"
            ) from None

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def rows(self, table: str, columns: Columns) -> Iterable[Row]: ...

    @abstractmethod
    def insert(self, table: str, columns: Columns, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def last_keys(self) -> dict[str, int]:
        """The highest key that each numbered table has ever given out."""

    @abstractmethod
    def set_last_keys(self, keys: Mapping[str, int]) -> None: ...

    @abstractmethod
    def without_triggers(self, tables: Iterable[str]) -> AbstractContextManager[None]: ...


class SQLiteEnd(End):
    def __init__(self, path: Path, is_new: bool) -> None:
        # Closing last would fold a log into the file. Read-only would leave a new log behind.
        mode = "rwc" if is_new else "ro" if Path(f"{path}-wal").exists() else "rw"
        query = {"uri": "true", "mode": mode}
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=path.absolute().as_uri(), query=query),
            hide_parameters=True,
            connect_args={"isolation_level": None},
        )
        super().__init__(str(path), engine, is_new)

    def _begin(self) -> None:
        if self._is_new:  # whoever asked for the file syncs it, once it is whole
            self.connection.exec_driver_sql("PRAGMA synchronous = OFF")
        self.connection.exec_driver_sql("BEGIN")

    def copy_pages(self, target: "SQLiteEnd") -> None:
        target.connection.rollback()
        try:
            self._driver.backup(target._driver)
        except sqlite3.Error as error:
            raise Invalid(f"Cannot copy {self.name} to {target.name}: {error}") from None
        target.connection.exec_driver_sql("PRAGMA journal_mode = DELETE")

    def rows(self, table: str, columns: Columns) -> Iterable[Row]:
        found: Iterable[Row] = self._driver.execute(f"SELECT {_listed(columns)} FROM {table}")
        return found

    def insert(self, table: str, columns: Columns, rows: Sequence[Row]) -> None:
        marks = ", ".join("?" * len(columns))
        self._driver.executemany(f"INSERT INTO {table} ({_listed(columns)}) VALUES ({marks})", rows)

    def last_keys(self) -> dict[str, int]:
        return dict(self._driver.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"))

    def set_last_keys(self, keys: Mapping[str, int]) -> None:
        self._driver.execute("DELETE FROM sqlite_sequence")
        self._driver.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", keys.items())

    @contextmanager
    def without_triggers(self, tables: Iterable[str]) -> Iterator[None]:
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY rowid"
        triggers = dict(self._driver.execute(query))
        for name in triggers:
            self._driver.execute(f"DROP TRIGGER {name}")
        yield
        for statement in triggers.values():
            self._driver.execute(statement)


class PostgresEnd(End):
    def __init__(self, url: str, is_new: bool) -> None:
        engine = engine_for(url)
        super().__init__(f"the PostgreSQL database '{engine.url.database}'", engine, is_new)

    def _begin(self) -> None:
        run = self.connection.exec_driver_sql
        if not self._is_new:
            run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        run("SET LOCAL statement_timeout = 0")
        run("SET LOCAL idle_in_transaction_session_timeout = 0")
        if self._is_new:
            bulk.take_turns(self.connection, "migrations")  # a server that starts now waits
            if tables := sa.inspect(self.connection).get_table_names():
                raise Conflict(
                    f"There are tables in {self.name} already, such as {min(tables)}. "
                    "Make a new database, and start nothing on it until the copy has ended."
                )

    def rows(self, table: str, columns: Columns) -> Iterator[Row]:
        with self._driver.cursor(binary=True) as cursor:
            yield from cursor.stream(f"SELECT {_listed(columns)} FROM {table}")

    def insert(self, table: str, columns: Columns, rows: Sequence[Row]) -> None:
        # A COPY for each batch, or the driver would buffer all that PostgreSQL is behind by.
        statement = f"COPY {table} ({_listed(columns)}) FROM STDIN"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row([storable(v) if type(v) is str else v for v in row])

    def last_keys(self) -> dict[str, int]:
        query = """
            SELECT sequencename, last_value FROM pg_sequences
            WHERE schemaname = current_schema() AND last_value IS NOT NULL
        """
        return {name.removesuffix("_pk_seq"): last for name, last in self._driver.execute(query)}

    def set_last_keys(self, keys: Mapping[str, int]) -> None:
        for table, last in keys.items():
            self._driver.execute(
                "SELECT setval(pg_get_serial_sequence(%s, 'pk'), %s)", (table, last)
            )

    @contextmanager
    def without_triggers(self, tables: Iterable[str]) -> Iterator[None]:
        for table in tables:
            self._driver.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        yield
        for table in tables:
            self._driver.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")
            # Or the first queries would be planned for empty tables.
            self._driver.execute(f"ANALYZE {table}")


def _listed(columns: Columns) -> str:
    return ", ".join(f'"{column}"' for column in columns)
