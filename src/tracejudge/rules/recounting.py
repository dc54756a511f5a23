"""Recounts the charts' stale blocks, so that readers have few to count for themselves."""

import asyncio
import random
import time

from tracejudge.store.charts import blocks
from tracejudge.store.charts.blocks import Block
from tracejudge.store.database import Database
from tracejudge.work.loop import Loop

EVERY_SECONDS = 4.0


class Recounter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: dict[Block, int] = {}

    async def run(self) -> None:
        await Loop(self.step, every=EVERY_SECONDS).run()

    async def step(self) -> None:
        """A block that is still being written to waits, since its counts would not last."""
        before, self._seen = self._seen, await self._database.read(blocks.stale)
        quiet = [block for block, _ in before.items() & self._seen.items()]
        random.shuffle(quiet)  # so that processes seldom count the same block
        for block in quiet:
            began = time.monotonic()
            await self._recount(block)
            await asyncio.sleep((time.monotonic() - began) / 2)

    async def _recount(self, block: Block) -> None:
        if not await self._database.read(blocks.marks_on, block):
            return
        from tracejudge.store.charts import counting  # and with it NumPy

        recounted = await self._database.read(counting.recount, block)
        await self._database.write(counting.store, recounted)
