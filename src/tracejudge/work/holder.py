"""Keeps this process's leases on one queue alive, and takes back those of dead workers."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from tracejudge.domain import clock
from tracejudge.store import leases
from tracejudge.store.database import Database
from tracejudge.store.leases import Lease, lease_of
from tracejudge.work.loop import Loop

T = TypeVar("T")
Part: TypeAlias = Callable[[], Coroutine[Any, Any, None]]


class Holder:
    def __init__(self, database: Database, table: sa.Table) -> None:
        self._database = database
        self._table = table
        self._held: set[Lease] = set()
        self._claims: set[asyncio.Task[Any]] = set()
        self._tasks = asyncio.TaskGroup()

    async def work(self, *parts: Part, settle: Callable[[], Awaitable[None]] | None = None) -> None:
        """Runs `parts` until cancelled. `settle` then records what had finished by that time."""
        if not self._database.is_shared:  # with no other process, every lease is a dead one
            await self._database.write(leases.recover, self._table, clock.now() + clock.DAY)
        renewer = Loop(self._renew, every=self._database.lease_seconds / 4)
        try:
            async with self._tasks:
                for part in (renewer.run, *parts):
                    self.start(part())
        finally:
            if settle:
                await settle()
            await self.give_back()

    def start(self, job: Coroutine[Any, Any, None]) -> None:
        """It ends before its leases are given back."""
        self._tasks.create_task(job)

    async def claim(self, write: Awaitable[T], rows_in: Callable[[T], Iterable[object]]) -> T:
        """Holds the rows that `write` claims. It can commit after a stop cancels the caller."""

        async def hold() -> T:
            claimed = await write
            self._held.update(map(lease_of, rows_in(claimed)))
            return claimed

        self._claims.add(task := asyncio.create_task(hold()))
        task.add_done_callback(self._claims.discard)
        return await asyncio.shield(task)

    def drop(self, settled: Iterable[Lease]) -> None:
        self._held.difference_update(settled)

    async def give_back(self) -> None:
        """On a clean stop, unfinished work returns to the queue with nothing held against it."""
        await asyncio.gather(*self._claims, return_exceptions=True)
        if self._held:
            await self._database.write(leases.give_back, self._table, list(self._held))

    async def _renew(self) -> None:
        if self._held:
            await self._database.write(leases.renew, self._table, list(self._held))
        if await self._database.read(leases.any_ended, self._table):
            await self._database.write(leases.recover, self._table, clock.now())
