"""Runs each kind of timer's job when it is due, once however many processes there are."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from tracejudge.domain import clock
from tracejudge.store import schema, timers
from tracejudge.store.database import Database
from tracejudge.store.leases import Lease, lease_of
from tracejudge.work.holder import Holder
from tracejudge.work.loop import Loop

log = logging.getLogger(__name__)

Job: TypeAlias = Callable[[list[str]], Awaitable[Mapping[str, clock.Micros]]]
"""Takes the keys that are due, and returns when to run again for those that are not done.

After a crash it may be given the same keys again.
"""


class Timers:
    def __init__(self, database: Database, jobs: Mapping[str, Job]) -> None:
        self._database = database
        self._jobs = jobs
        self._running: set[str] = set()
        self._holder = Holder(database, schema.timers)
        self._tasks = asyncio.TaskGroup()
        self._loop = Loop(self._start_due_jobs, every=0.5)
        database.listen("timers", self._loop.wake)

    async def run(self) -> None:
        await self._holder.recover_at_start()
        try:
            async with self._tasks:
                self._tasks.create_task(self._holder.run())
                await self._loop.run()
        finally:
            await self._holder.give_back()

    async def _start_due_jobs(self) -> None:
        if idle := [kind for kind in self._jobs if kind not in self._running]:
            for kind in await self._database.read(timers.kinds_due, idle):
                self._running.add(kind)
                self._tasks.create_task(self._run_job(kind))

    async def _run_job(self, kind: str) -> None:
        held: list[Lease] = []
        try:
            claimed = await self._database.write(timers.claim, kind)
            self._holder.hold(held := [lease_of(timer) for timer in claimed])
            again = await self._jobs[kind]([timer.key for timer in claimed])
            await self._database.write(timers.finish, claimed, again)
            self._loop.wake()
        except Exception:
            log.exception("The %s job failed. It will run again when its lease ends.", kind)
        self._holder.drop(held)
        self._running.discard(kind)
