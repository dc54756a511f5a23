"""How often LangSmith may be called."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from tracejudge.domain import clock

Kind: TypeAlias = Literal["query", "write", "other"]

LIMITS: dict[Kind, tuple[int, float]] = {
    "query": (10, 10.0),  # of runs, over 7 days at most; for the whole workspace
    "write": (5000, 60.0),  # of feedback
    "other": (2000, 60.0),
}
"""The hosted service's, as so many calls in so many seconds."""

OUR_SHARE = 0.8
"""The rest is left to the workspace's other users."""
LONGEST_HOLD = 3600.0
LONGEST_WAIT = 15.0


class AttachSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRACEJUDGE_ATTACH_", env_ignore_empty=True)

    poll_seconds: float = Field(default=10, gt=0, le=60)
    rate: float = Field(default=1, gt=0, allow_inf_nan=False)
    """A multiple of the hosted limits, for a server that has others."""

    @property
    def poll(self) -> clock.Micros:
        return clock.from_seconds(self.poll_seconds)


@dataclass
class Pace:
    """Calls are spaced evenly, so a restart or a change of process cannot make a burst."""

    gap: float
    _free_at: float = 0.0

    @classmethod
    def of(cls, kind: Kind, rate: float = 1) -> "Pace":
        calls, seconds = LIMITS[kind]
        return cls(seconds / (calls * OUR_SHARE * rate))

    def take(self, now: float) -> float:
        """Returns 0 if a call may be made now, and otherwise the seconds until asking again."""
        if now < self._free_at:
            return self._free_at - now
        # A caller that woke a little late keeps its place, or coarse timers would lower the rate.
        self._free_at = max(self._free_at, now - min(4 * self.gap, 0.05)) + self.gap
        return 0.0

    def hold(self, now: float, seconds: float) -> None:
        self._free_at = max(self._free_at, now + min(seconds, LONGEST_HOLD))


class Paces:
    def __init__(self, rate: float) -> None:
        self._paces = {kind: Pace.of(kind, rate) for kind in LIMITS}
        self._queues = {kind: asyncio.Lock() for kind in LIMITS}

    async def turn(self, kind: Kind) -> bool:
        """False, at once, while the far side has asked for a long wait."""
        pace = self._paces[kind]
        async with self._queues[kind]:
            while seconds := pace.take(time.monotonic()):
                if seconds > pace.gap + LONGEST_WAIT:
                    return False
                await asyncio.sleep(seconds)
        return True

    def hold(self, kind: Kind, seconds: float) -> None:
        self._paces[kind].hold(time.monotonic(), seconds)
