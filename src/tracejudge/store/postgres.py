"""PostgreSQL: each write has a transaction of its own, which is run again if it loses a race."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from tracejudge.domain.errors import Invalid
from tracejudge.store import bulk, migrations
from tracejudge.store.database import READERS, Database, Operation

WRITERS = 4
MAX_TRIES = 8
# Unique violation, serialisation failure, deadlock: a second try sees what the winner wrote.
_LOST_A_RACE = {"23505", "40001", "40P01"}


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        try:
            engine = sa.create_engine(
                sa.make_url(url).set(drivername="postgresql+psycopg"),
                pool_size=READERS + WRITERS,
                pool_use_lifo=True,
                hide_parameters=True,
            )
        except ArgumentError:
            raise Invalid("The database URL must look like postgresql://user@host/name.") from None
        except ImportError:
            raise Invalid(
                "PostgreSQL needs the postgres extra: pip install '.[postgres]'"
            ) from None
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine)
        self._writers = ThreadPoolExecutor(WRITERS, thread_name_prefix="writer")
        try:
            self._transact(_upgrade_alone)
        except OperationalError as error:
            raise Invalid(f"Cannot open the database: {error.orig}") from None

    @property
    def is_shared(self) -> bool:
        return True

    def close(self) -> None:
        self._writers.shutdown()
        super().close()

    def _submit(self, operation: Operation) -> Future[Any]:
        return self._writers.submit(self._transact, operation)

    def _transact(self, operation: Operation, tries_left: int = MAX_TRIES) -> Any:
        try:
            with self._engine.begin() as connection:
                return operation(connection)
        except DBAPIError as error:
            if tries_left == 1 or getattr(error.orig, "sqlstate", None) not in _LOST_A_RACE:
                raise
        return self._transact(operation, tries_left - 1)


def _configure(connection: Any, _: object) -> None:
    # Compiling a filter to machine code takes longer than running it.
    connection.execute("SET jit = off")
    connection.commit()


def _upgrade_alone(connection: sa.Connection) -> None:
    bulk.take_turns(connection, "migrations")
    migrations.upgrade(connection)
