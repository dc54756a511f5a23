"""A background loop that runs when woken, and now and then in case it missed something."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 1.0
# A slow step means that the process is saturated. Resting in proportion leaves room for ingest.
BUSY_SECONDS = 0.15
LONGEST_REST = 0.4


class Loop:
    def __init__(
        self, step: Callable[[], Awaitable[bool | None]], *, every: float, gather: float = 0.0
    ) -> None:
        """`step` returns True to be run again at once.

        `gather` is the least time from one step to the next woken one. Under load, it turns many
        small steps into a few large ones.
        """
        self._step = step
        self._every = every
        self._gather = gather
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            began = time.monotonic()
            try:
                if await self._step():
                    continue
            except Exception:
                log.exception("%s failed, and will be tried again", self._step.__qualname__)
                await asyncio.sleep(PAUSE_AFTER_ERROR)
                continue
            took = time.monotonic() - began
            await asyncio.sleep(min(max(self._gather, 2 * took - BUSY_SECONDS), LONGEST_REST))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._every):
                    await self._woken.wait()
