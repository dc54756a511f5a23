"""A semaphore whose size can change."""

import asyncio


class Slots:
    def __init__(self, size: int) -> None:
        self.size = size
        self.taken = 0
        self.waiting = 0
        self._permits = asyncio.Semaphore(size)
        self._owed = 0
        """Permits from when it was larger. Each is destroyed by whoever next draws one."""

    def resize(self, size: int) -> None:
        """Slots that are taken stay so, but no more are given out until they fit."""
        self._owed += self.size - size
        self.size = size
        while self._owed < 0:
            self._owed += 1
            self._permits.release()

    async def __aenter__(self) -> None:
        self.waiting += 1
        try:
            await self._permits.acquire()
            while self._owed:
                self._owed -= 1
                await self._permits.acquire()
        finally:
            self.waiting -= 1
        self.taken += 1

    async def __aexit__(self, *_: object) -> None:
        self.taken -= 1
        self._permits.release()
