"""Claims evaluations for all of a process's judges and automations, with one suspect among them.

A suspect that kills the process counts as a crash against everything in it. Two suspects that
were always tried side by side, in whatever lanes, would be set aside together.
"""

import asyncio
from collections.abc import Collection, Sequence

from tracejudge.store.database import Database
from tracejudge.store.judging import queue
from tracejudge.store.judging.queue import Demand, R, Shares
from tracejudge.store.leases import Lease, Priority, lease_of


class Claims:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Lock()
        self._suspect: Lease | None = None

    async def take(self, demands: Sequence[Demand[R]]) -> list[Shares[R]]:
        async with self._turn:
            granted = await self._database.write(
                queue.claim, demands, takes_a_suspect=self._suspect is None
            )
            firsts = (claimed[0] for shares in granted for _, claimed in shares)
            suspects = (lease_of(first) for first in firsts if first.priority == Priority.SUSPECT)
            self._suspect = next(suspects, self._suspect)
        return granted

    def let_go(self, settled: Collection[Lease]) -> None:
        """Only once that is stored: until then, a crash still counts against them."""
        if self._suspect in settled:
            self._suspect = None
