"""The background work of connections. Each far account is served by whoever holds its lease."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from tracejudge.connectors.far import REPLY_LIMIT, Far
from tracejudge.connectors.feedback_reader import FeedbackReader
from tracejudge.connectors.pacing import AttachSettings, Paces
from tracejudge.connectors.run_reader import RunReader
from tracejudge.connectors.writer import Memory, Writer
from tracejudge.domain import clock
from tracejudge.domain.connections import Direction, Link
from tracejudge.domain.errors import UserError
from tracejudge.outbound.client import Client
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.connections import connections, followed, written_answers
from tracejudge.store.leases import Lease
from tracejudge.store.schema.connections import far_accounts
from tracejudge.work.holder import Holder
from tracejudge.work.loop import Loop

log = logging.getLogger(__name__)

LONGEST_PAUSE_IN_POLLS = 30
TIDY_EVERY = 6 * clock.HOUR


class Follower:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = workspace.database
        self._settings = AttachSettings()
        self._holder = Holder(self._database, far_accounts)
        self._accounts: set[_Account] = set()
        self._loop = Loop(self._claim, every=5.0, gather=0.4)
        self._database.listen("connections", self._wake)

    async def run(self) -> None:
        await self._holder.work(self._loop.run)

    def _wake(self) -> None:
        self._loop.wake()
        for account in self._accounts:
            account.writing.wake()

    async def _claim(self) -> None:
        if await self._database.read(connections.has_unserved):
            for lease in await self._holder.claim(self._database.write(connections.claim), iter):
                self._holder.start(self._serve(lease))

    async def _serve(self, lease: Lease) -> None:
        self._accounts.add(account := _Account(self._workspace, self._settings, lease))
        try:
            async with aclosing(account):
                await account.run()
            await self._database.write(connections.release, lease)
        except Exception:
            log.exception("Serving connections failed. It will resume when the lease ends.")
        self._accounts.discard(account)
        self._holder.drop([lease])


@dataclass
class _Standing:
    """What is kept in memory of one connection. Losing it costs a few calls."""

    updated_at: clock.Micros
    far: Far | None = None
    memory: Memory = field(default_factory=Memory)
    failures: dict[str, tuple[int, float]] = field(default_factory=dict)
    """By direction: how many in a row, and when to try again."""
    looked_at: clock.Micros = 0
    tidied_at: clock.Micros = 0


class _Account:
    """The connections to one far workspace, which take turns within its rate limits."""

    def __init__(self, workspace: Workspace, settings: AttachSettings, lease: Lease) -> None:
        self._database = workspace.database
        self._vault = workspace.vault
        self._poll = settings.poll
        self._lease = lease
        self._client = Client(REPLY_LIMIT)
        self._paces = Paces(settings.rate)
        self._standings: dict[int, _Standing] = {}
        self._over = asyncio.Event()
        every = min(2.0, settings.poll_seconds / 2)
        self._reading = (
            Loop(lambda: self._each("read_error", self._read_runs), every=every),
            Loop(lambda: self._each("feedback_error", self._read_feedback), every=every),
        )
        self.writing = Loop(lambda: self._each("write_error", self._write), every=2.0, gather=0.1)

    async def run(self) -> None:
        """Until the lease is lost, or no connection is left."""
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop.run()) for loop in (*self._reading, self.writing)]
            await self._over.wait()
            for task in tasks:
                task.cancel()

    async def aclose(self) -> None:
        await self._client.close()

    async def _each(
        self, direction: Direction, step: Callable[[Link, _Standing], Awaitable[bool]]
    ) -> bool:
        """One step for each connection. Returns whether any had work."""
        links = await self._database.read(connections.served_under, self._lease)
        if not links:
            self._over.set()
        active = (link for link in links if not link.options.paused)
        return any([await self._attempt(link, direction, step) for link in active])

    async def _attempt(
        self, link: Link, direction: Direction, step: Callable[[Link, _Standing], Awaitable[bool]]
    ) -> bool:
        standing = self._standings.get(link.pk)
        if not standing or standing.updated_at < link.updated_at:
            standing = self._standings[link.pk] = _Standing(link.updated_at)
        failures, retry_at = standing.failures.get(direction, (0, 0.0))
        if time.monotonic() < retry_at or standing.updated_at != link.updated_at:
            return False
        try:
            if not await step(link, standing):
                return False
            error = None
        except UserError as fault:
            error = str(fault)
        except Exception:
            log.exception("The connection %s failed", link.id)
            error = "This is a fault in tracejudge. The server's log has the details."
        pause = min(2**failures / 2, LONGEST_PAUSE_IN_POLLS) * self._poll / clock.SECOND
        again = (min(failures + 1, 10), time.monotonic() + pause)
        standing.failures[direction] = again if error else (0, 0.0)
        if error != getattr(link, direction):
            with suppress(UserError):
                await self._database.write(connections.note_error, link, direction, error)
        return error is None

    async def _far(self, link: Link, standing: _Standing) -> Far:
        if not standing.far:
            key = self._vault.unseal(link.sealed_key)
            standing.far = await Far.at(self._client, self._paces, link.url, key, link.workspace_id)
        return standing.far

    async def _read_runs(self, link: Link, standing: _Standing) -> bool:
        now = clock.now()
        if not (stretch := link.run_sweep.next(now, self._poll)):
            return False
        reader = RunReader(self._database, await self._far(link, standing), link, self._poll)
        await reader.read(stretch)
        if now >= standing.looked_at + self._poll:
            await reader.look_at_open_runs()
            standing.looked_at = clock.now()
        if now >= standing.tidied_at + TIDY_EVERY:
            standing.tidied_at = now
            await self._tidy(link)
        return True

    async def _read_feedback(self, link: Link, standing: _Standing) -> bool:
        if not (stretch := link.feedback_sweep.next(clock.now(), self._poll, link.run_sweep)):
            return False
        far = await self._far(link, standing)
        await FeedbackReader(self._database, far, link, self._poll).read(stretch)
        return True

    async def _write(self, link: Link, standing: _Standing) -> bool:
        if not link.options.write_back:
            return False
        far = await self._far(link, standing)
        return await Writer(self._database, far, link, standing.memory).write_some()

    async def _tidy(self, link: Link) -> None:
        database = self._database
        while digests := await database.read(followed.outlived, link):
            for chunk in bulk.chunks(digests):
                await database.write(followed.forget, link, chunk)
        while pks := await database.read(written_answers.outlived, link):
            for chunk in bulk.chunks(pks):
                await database.write(written_answers.settle, {}, chunk)
