"""A small table kept in memory, for lookups that come with every request."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from sqlalchemy import Connection

from tracejudge.store.database import Database, Topic

T = TypeVar("T")

MAX_AGE_SECONDS = 2.0
"""How long another process's change can go unseen, if its announcement is lost."""


class Snapshot(Generic[T]):
    def __init__(self, database: Database, load: Callable[[Connection], T], topic: Topic) -> None:
        self._database = database
        self._load = load
        self._changes_heard = 0
        self._loaded: tuple[T, int, float] | None = None
        database.listen(topic, self._hear_change)

    async def get(self) -> T:
        heard, now = self._changes_heard, time.monotonic()
        if self._loaded:
            value, heard_then, loaded_at = self._loaded
            if heard_then == heard and now - loaded_at < MAX_AGE_SECONDS:
                return value
        value = await self._database.read(self._load)
        self._loaded = value, heard, now
        return value

    def _hear_change(self) -> None:
        self._changes_heard += 1
