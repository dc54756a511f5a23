"""PostgreSQL: each write has a transaction of its own, which is run again if it loses a race."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.store import bulk, migrations
from tracejudge.store.database import READERS, Database, Operation, Topic
from tracejudge.store.leases import LEASE

APPLICATION = "tracejudge"
CONNECTIONS = 10
WRITERS = 4
MAX_TRIES = 8
# Unique violation, serialisation failure, deadlock: a second try sees what the winner wrote.
_LOST_A_RACE = {"23505", "40001", "40P01"}
# A server that has vanished is noticed in half a minute, where the system would take hours.
_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}


def engine_for(url: str, **options: Any) -> sa.Engine:
    try:
        address = sa.make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if not address or not address.drivername.startswith("postgres"):
        raise Invalid(
            "The database URL must look like postgresql://user@host/name. For SQLite, give none."
        )
    address = address.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **address.query})
    try:
        engine = sa.create_engine(address, pool_use_lifo=True, hide_parameters=True, **options)
    except ImportError:
        raise Invalid("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
    sa.event.listen(engine, "connect", _configure)
    return engine


class PostgresDatabase(Database):
    def __init__(
        self, url: str, lease: clock.Micros = LEASE, connections: int = CONNECTIONS
    ) -> None:
        """It opens `connections` at most, one of them to keep in touch with its peers."""
        pooled = connections - 1
        engine = engine_for(
            url,
            pool_size=pooled,
            max_overflow=0,
            pool_timeout=None,
            # A plan that is kept from when a table was small would scan it once it is large.
            connect_args={"application_name": APPLICATION, "prepare_threshold": None},
        )
        from tracejudge.store.backends.postgres_peers import Peers  # which needs the driver

        # Neither reads nor writes can take every connection.
        super().__init__(engine, lease, min(READERS, pooled - 1))
        self._writers = ThreadPoolExecutor(min(WRITERS, pooled - 1), thread_name_prefix="writer")
        _, address = engine.dialect.create_connect_args(engine.url)
        self._peers = Peers(
            {**address, "application_name": APPLICATION},
            self._tell_listeners,
            patience=self.lease_seconds / 2,
        )
        try:
            self._transact(_upgrade_alone)
        except DBAPIError as error:
            raise Invalid(f"Cannot open the database: {error.orig}") from None

    @property
    def is_shared(self) -> bool:
        return True

    async def keep_in_touch(self) -> None:
        await self._peers.run()

    def close(self) -> None:
        self._writers.shutdown()
        super().close()

    def _publish(self, topics: Collection[Topic]) -> None:
        super()._publish(topics)
        self._peers.tell(topics)

    def _submit(self, operation: Operation) -> Future[Any]:
        return self._writers.submit(self._transact, operation)

    def _transact(self, operation: Operation, tries_left: int = MAX_TRIES) -> Any:
        # A connection that is lost during the commit is not tried again: the commit may have held.
        with self._engine.connect() as connection, connection.begin() as transaction:
            try:
                return operation(connection)
            except DBAPIError as error:
                lost_a_race = getattr(error.orig, "sqlstate", None) in _LOST_A_RACE
                if tries_left == 1 or not (lost_a_race or error.connection_invalidated):
                    raise
                transaction.rollback()
        return self._transact(operation, tries_left - 1)


def _configure(connection: Any, _: object) -> None:
    # Compiling a filter to machine code takes longer than running it.
    connection.execute("SET jit = off")
    connection.commit()


def _upgrade_alone(connection: sa.Connection) -> None:
    bulk.take_turns(connection, "migrations")
    migrations.upgrade(connection)
