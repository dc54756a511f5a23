"""SQLite: one thread makes every write, and commits together whatever is waiting."""

import asyncio
import logging
import queue
import sqlite3
import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa
from filelock import FileLock, Timeout

from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.store import migrations, schema
from tracejudge.store.database import READERS, Database, Operation
from tracejudge.store.leases import LEASE

log = logging.getLogger(__name__)

Write: TypeAlias = tuple[Operation, Future[Any]]

MAX_GROUP = 32
PURGE_TRIES = 50

# Columns with few distinct values, and so many rows for each.
_COARSE_COLUMNS = {
    "project_pk", "rule_pk", "queue_pk", "dataset_id", "key", "kind", "status", "priority",
}  # fmt: skip


def lock_for(path: Path) -> AbstractContextManager[object]:
    """One process at a time may write the file. The lock is held from this call on."""
    try:
        return FileLock(path.with_suffix(".lock"), thread_local=False).acquire(blocking=False)
    except Timeout:
        raise Conflict(f"Another tracejudge process is using {path.parent}.") from None


class SQLiteDatabase(Database):
    def __init__(self, path: Path, lease: int = LEASE) -> None:
        self._lock = ExitStack()
        self._lock.enter_context(lock_for(path))
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            pool_size=READERS + 1,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={"isolation_level": None, "cached_statements": 128},
        )
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine, lease)
        try:
            self._connection = engine.connect()
        except sa.exc.DBAPIError as error:
            self._lock.close()
            raise Invalid(f"Cannot open {path}: {error.orig}.") from None
        self._connection.exec_driver_sql("PRAGMA cache_size = -32000")
        self._writes: queue.SimpleQueue[Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_forever, name="writer", daemon=True)
        self._writer.start()
        try:
            self._submit(migrations.upgrade).result()
            self._submit(_fix_query_plans).result()
        except sa.exc.OperationalError as error:
            self.close()
            raise Invalid(f"Cannot write to {path}: {error.orig}.") from None
        except BaseException:
            self.close()
            raise

    @property
    def is_shared(self) -> bool:
        return False

    async def purge_log(self) -> None:
        for _ in range(PURGE_TRIES):
            if await asyncio.wrap_future(self._submit(_truncate_log)):
                return
            await asyncio.sleep(0.2)
        log.warning("A long read kept deleted text in the write-ahead log, until it is reused.")

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._connection.close()
        super().close()
        self._lock.close()

    def _submit(self, operation: Operation) -> Future[Any]:
        future: Future[Any] = Future()
        self._writes.put((operation, future))
        return future

    def _write_forever(self) -> None:
        group: list[Write] = []
        for operation, future in iter(self._writes.get, None):
            if future.set_running_or_notify_cancel():
                if operation is _truncate_log:  # which no transaction may be open for
                    future.set_result(_truncate_log(self._connection))
                else:
                    group.append((operation, future))
            if self._writes.empty() or len(group) == MAX_GROUP:
                self._commit(group)
                group = []
        self._commit(group)

    def _commit(self, group: list[Write]) -> None:
        connection = self._connection
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            results = [operation(connection) for operation, _ in group]
            connection.commit()
        except Exception as error:
            connection.rollback()
            if len(group) == 1:
                group[0][1].set_exception(error)
            else:
                # Cheaper than a savepoint around each, since failures are rare.
                for write in group:
                    self._commit([write])
        else:
            for (_, future), result in zip(group, results, strict=True):
                future.set_result(result)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        """
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
        PRAGMA secure_delete = ON;
        PRAGMA temp_store = MEMORY;
        PRAGMA wal_autocheckpoint = 8000;
        PRAGMA journal_size_limit = 67108864;
        """
    )


def _truncate_log(connection: sa.Connection) -> bool:
    """Returns whether it could. Ingest is waiting, so it hardly waits for readers itself."""
    connection.exec_driver_sql("PRAGMA busy_timeout = 50")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
    except sa.exc.DBAPIError:
        return False
    finally:
        connection.exec_driver_sql("PRAGMA busy_timeout = 5000")


def _fix_query_plans(connection: sa.Connection) -> None:
    """Give the planner the statistics of a large installation, in place of measured ones.

    With none, it takes `project_pk = ?` to be as selective as an id and scans whole projects.
    Measured ones are wrong for queues, which are usually empty. Fixed ones also mean that
    production gets the plans that were tested.
    """
    connection.exec_driver_sql("ANALYZE sqlite_master")
    connection.exec_driver_sql("DELETE FROM sqlite_stat1")
    for table in schema.metadata.sorted_tables:
        for index in table.indexes:
            rows = [10_000_000]
            for column in index.columns:
                rows.append(max(1, rows[-1] // (10 if column.name in _COARSE_COLUMNS else 10**6)))
            connection.exec_driver_sql(
                "INSERT INTO sqlite_stat1 VALUES (?, ?, ?)",
                (table.name, index.name, " ".join(map(str, rows))),
            )
    connection.exec_driver_sql("ANALYZE sqlite_master")
