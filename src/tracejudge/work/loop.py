"""A background loop that runs when woken, and now and then in case it missed something."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tracejudge.domain import clock
from tracejudge.domain.errors import Overloaded

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
"""For a loop that is told of its work: how long an announcement that was lost can delay it."""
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
        self._next_step_by = math.inf

    def wake(self) -> None:
        self._woken.set()

    def wake_in(self, seconds: float) -> None:
        """For a step to say when the next is needed, if that is sooner than usual."""
        self._next_step_by = min(self._next_step_by, time.monotonic() + seconds)

    def wake_at(self, moment: clock.Micros | None) -> None:
        if moment is not None:
            self.wake_in((moment - clock.now()) / clock.SECOND)

    async def run(self) -> None:
        while True:
            self._woken.clear()
            self._next_step_by = math.inf
            began = time.monotonic()
            try:
                if await self._step():
                    continue
            except Exception as error:
                if isinstance(error, Overloaded):
                    cause = error.__cause__ or error
                    log.warning("Background work waits for the database: %s", cause)
                else:
                    log.exception("%s failed, and will be tried again", self._step.__qualname__)
                await asyncio.sleep(PAUSE_AFTER_ERROR)
                continue
            ended = time.monotonic()
            rest = min(max(self._gather, 2 * (ended - began) - BUSY_SECONDS), LONGEST_REST)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self._every, self._next_step_by - ended)):
                    await self._woken.wait()
            await asyncio.sleep(ended + rest - time.monotonic())
