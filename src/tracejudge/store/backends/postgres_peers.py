"""One connection on which a process hears of its peers' commits, and watches for a stalled peer."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, get_args

import psycopg

from tracejudge.store.database import Topic

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 1.0
GATHER_SECONDS = 0.02

# A peer that is frozen or cut off keeps its locks. PostgreSQL's own time-outs do not end a session
# that is waiting in the middle of a COPY or a pipeline, so the other processes do.
_END_STALLED = """
    SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = %s
    AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => %s)
    AND xact_start IS NOT NULL
    AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
"""


class Peers:
    def __init__(
        self, address: dict[str, Any], hear: Callable[[Collection[Topic]], None], patience: float
    ) -> None:
        """`patience` is how many seconds a transaction that holds locks may keep silent."""
        self._address = address
        self._hear = hear
        self._patience = patience
        self._untold: set[Topic] = set()
        self._stirred = asyncio.Event()

    def tell(self, topics: Collection[Topic]) -> None:
        """Sent apart from their transaction: a NOTIFY inside would make all commits take turns."""
        # A process selects what it wrote, and the others join in when they poll and find a backlog.
        if shared := set(topics) - {"changes"}:
            self._untold |= shared
            self._stirred.set()

    async def run(self) -> None:
        while True:
            # The loops that poll report an outage, and make up for whatever is missed during one.
            with suppress(psycopg.Error):
                connecting = psycopg.AsyncConnection.connect(**self._address, autocommit=True)
                async with await connecting as connection:
                    await self._keep_in_touch(connection)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _keep_in_touch(self, connection: psycopg.AsyncConnection) -> None:
        await connection.execute("LISTEN tracejudge")
        self._hear(get_args(Topic))
        clock, check_at = asyncio.get_running_loop().time, 0.0
        while True:
            self._stirred.clear()
            if clock() >= check_at:
                await self._end_stalled(connection)
                check_at = clock() + self._patience / 2
            if self._untold:
                news, self._untold = " ".join(self._untold), set()
                await connection.execute("SELECT pg_notify('tracejudge', %s)", [news])
            self._hear(await _heard(connection))
            await asyncio.sleep(GATHER_SECONDS)
            await self._wait(connection.fileno(), check_at)

    async def _wait(self, socket: int, until: float) -> None:
        """The driver's own wait for a notification would wake ten times a second."""
        loop = asyncio.get_running_loop()
        loop.add_reader(socket, self._stirred.set)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(until):
                    await self._stirred.wait()
        finally:
            loop.remove_reader(socket)

    async def _end_stalled(self, connection: psycopg.AsyncConnection) -> None:
        values = self._address["application_name"], self._patience
        for pid, _ in await (await connection.execute(_END_STALLED, values)).fetchall():
            log.warning("Ended PostgreSQL session %s: its process stalled, holding locks.", pid)


async def _heard(connection: psycopg.AsyncConnection) -> list[Topic]:
    words = {
        word
        async for notice in connection.notifies(timeout=0)
        if notice.pid != connection.info.backend_pid
        for word in notice.payload.split()
    }
    return [topic for topic in get_args(Topic) if topic in words]
