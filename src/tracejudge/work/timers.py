"""Runs each kind of timer's job when it is due, once however many processes there are."""

import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import TypeAlias

from tracejudge.domain import clock
from tracejudge.store import schema, timers
from tracejudge.store.bulk import AnyRow
from tracejudge.store.database import Database
from tracejudge.store.leases import lease_of
from tracejudge.work.holder import Holder
from tracejudge.work.loop import POLL_SECONDS, Loop

log = logging.getLogger(__name__)

Job: TypeAlias = Callable[[list[str]], Awaitable[Mapping[str, clock.Micros]]]
"""Takes the keys that are due, and returns when to run again for those that are not done.

After a crash it may be given the same keys again.
"""


class Timers:
    def __init__(
        self, database: Database, jobs: Mapping[str, Job], *, apart: Collection[str] = ()
    ) -> None:
        """Each key of the kinds in `apart` is a job of its own, which waits for no other key."""
        self._database = database
        self._jobs = jobs
        self._apart = apart
        self._running: set[str] = set()
        self._holder = Holder(database, schema.timers)
        self._loop = Loop(self._start_due_jobs, every=POLL_SECONDS, gather=0.01)
        database.listen("timers", self._loop.wake)

    async def run(self) -> None:
        await self._holder.work(self._loop.run)

    async def _start_due_jobs(self) -> None:
        for kind, due_at in (await self._database.read(timers.next_due, (*self._jobs,))).items():
            if due_at > clock.now():
                self._loop.wake_at(due_at)
            elif kind not in self._running:
                self._running.add(kind)
                self._holder.start(self._run_kind(kind))

    async def _run_kind(self, kind: str) -> None:
        try:
            claimed = await self._holder.claim(self._database.write(timers.claim, kind), iter)
        except Exception:
            log.exception("The %s timers could not be claimed.", kind)
            claimed = []
        if kind in self._apart:
            for timer in claimed:
                self._holder.start(self._run_job(kind, [timer]))
        elif claimed:
            await self._run_job(kind, claimed)
        self._running.discard(kind)
        if claimed:
            self._loop.wake()  # more of its kind may have come due meanwhile

    async def _run_job(self, kind: str, claimed: Sequence[AnyRow]) -> None:
        try:
            again = await self._jobs[kind]([timer.key for timer in claimed])
            await self._database.write(timers.finish, claimed, again)
            self._loop.wake()
        except Exception:
            log.exception("The %s job failed. It will run again when its lease ends.", kind)
        self._holder.drop(map(lease_of, claimed))
