"""The database as the rest of the program sees it: run a function in a transaction, off the loop.

Every query in this package is a plain function whose first argument is a connection.
"""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, OperationalError

from tracejudge.domain import clock
from tracejudge.domain.errors import Overloaded, TooLarge
from tracejudge.store.leases import LEASE

P = ParamSpec("P")
T = TypeVar("T")

Topic: TypeAlias = Literal[
    "changes", "evaluations", "automations", "deliveries", "timers", "keys", "judges",
    "connections", "lanes",
]  # fmt: skip
Operation: TypeAlias = Callable[[Connection], Any]

READERS = 6
_TOO_COMPLEX = re.compile("parser stack overflow|too many SQL variables|tree is too large")


def announce(connection: Connection, topic: Topic) -> None:
    """Tell every process's listeners, once the transaction has committed. Some may not hear."""
    connection.info.setdefault("topics", set()).add(topic)


class Database(ABC):
    def __init__(self, engine: Engine, lease: clock.Micros = LEASE, readers: int = READERS) -> None:
        engine.update_execution_options(lease=lease)
        self.lease_seconds = lease / clock.SECOND
        self._engine = engine
        self._readers = ThreadPoolExecutor(readers, thread_name_prefix="reader")
        self._listeners: defaultdict[Topic, list[Callable[[], object]]] = defaultdict(list)

    @property
    @abstractmethod
    def is_shared(self) -> bool:
        """Whether other processes may be at work on it too."""

    @abstractmethod
    def _submit(self, operation: Operation) -> Future[Any]:
        """Run `operation` in a transaction, and resolve once that has committed."""

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run(*, may_reconnect: bool = True) -> T:
            try:
                with self._engine.connect() as connection:
                    return query(connection, *args, **kwargs)
            except DBAPIError as error:
                if not (may_reconnect and error.connection_invalidated):
                    raise
            return run(may_reconnect=False)

        return await _result_of(self._readers.submit(run))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return once the change is durable. It may be rolled back and run again on the way."""
        loop = asyncio.get_running_loop()
        topics: set[Topic] = set()

        def run(connection: Connection) -> T:
            connection.info["topics"] = topics
            return change(connection, *args, **kwargs)

        committed: Future[T] = self._submit(run)
        # Listeners hear of the commit even if the caller is cancelled meanwhile.
        committed.add_done_callback(partial(self._after_write, loop, topics))
        return await _result_of(committed)

    async def purge_log(self) -> None:  # noqa: B027
        """After a deletion, drop the copies that a write-ahead log of our own still holds."""

    async def keep_in_touch(self) -> None:  # noqa: B027
        """While this runs, announcements pass between the processes that share the database."""

    def listen(self, topic: Topic, listener: Callable[[], object]) -> None:
        self._listeners[topic].append(listener)

    def close(self) -> None:
        self._readers.shutdown()
        self._engine.dispose()

    def _after_write(
        self, loop: asyncio.AbstractEventLoop, topics: set[Topic], _: Future[Any]
    ) -> None:
        if topics:
            loop.call_soon_threadsafe(self._publish, topics)

    def _publish(self, topics: Collection[Topic]) -> None:
        self._tell_listeners(topics)

    def _tell_listeners(self, topics: Collection[Topic]) -> None:
        for topic in topics:
            for listener in self._listeners[topic]:
                listener()


async def _result_of(future: Future[T]) -> T:
    try:
        return await asyncio.wrap_future(future)
    except DBAPIError as error:
        if not (isinstance(error, OperationalError) or error.connection_invalidated):
            raise
        if _TOO_COMPLEX.search(str(error.orig)):
            raise TooLarge(
                f"The filter is too complex for the database ({error.orig}). Nest it less deeply."
            ) from None
        cause = str(error.orig).partition("\n")[0]  # the rest may quote a row
        raise Overloaded(f"The database is not available: {cause}") from error
