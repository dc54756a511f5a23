"""PostgreSQL: each write has a transaction of its own, which is run again if it loses a race."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from tracejudge.domain.errors import Invalid
from tracejudge.store import bulk, migrations
from tracejudge.store.database import READERS, Database, Operation

WRITERS = 4
MAX_TRIES = 8
# Unique violation, serialisation failure, deadlock: a second try sees what the winner wrote.
_LOST_A_RACE = {"23505", "40001", "40P01"}


def engine_for(url: str) -> sa.Engine:
    try:
        address = sa.make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if not address or not address.drivername.startswith("postgres"):
        raise Invalid(
            "The database URL must look like postgresql://user@host/name. For SQLite, give none."
        )
    address = address.set(
        drivername="postgresql+psycopg", query={"connect_timeout": "10", **address.query}
    )
    try:
        engine = sa.create_engine(
            address, pool_size=READERS + WRITERS, pool_use_lifo=True, hide_parameters=True
        )
    except ImportError:
        raise Invalid("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
    sa.event.listen(engine, "connect", _configure)
    return engine


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        engine = engine_for(url)
        super().__init__(engine)
        self._writers = ThreadPoolExecutor(WRITERS, thread_name_prefix="writer")
        try:
            self._transact(_upgrade_alone)
        except DBAPIError as error:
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
