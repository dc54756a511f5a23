"""Lanes for when other processes take from the same queue."""

import math
import time
import uuid
from collections.abc import Callable

from tracejudge.domain import clock
from tracejudge.domain.evaluations import Evaluation
from tracejudge.judges.protocol import Judge, JudgeError, RateLimited
from tracejudge.rules.lane import Lane
from tracejudge.store.judging.shares import Request, Share

KEPT_UNUSED_SECONDS = 2.0
FEWEST_AT_A_STEP = 4
HESITATION_SECONDS = 0.1
RECENT_SECONDS = 1.0


class SharedLane(Lane):
    """To an endpoint. Its calls at once, and a pause that it asks for, hold for the whole fleet."""

    def __init__(self, judge: Judge, ask_for_share: Callable[[], None]) -> None:
        super().__init__(judge)
        self.slots.resize(0)
        self.is_listed = False
        """Whether the database may hold a share for it."""
        self._ask_for_share = ask_for_share
        self._holder = uuid.uuid4().hex
        self._share_ends = math.inf
        self._wanted_until = 0.0
        self._told_to_wait_until: clock.Micros = 0

    @property
    def is_paused(self) -> bool:
        return super().is_paused or time.monotonic() > self._share_ends

    @property
    def has_work(self) -> bool:
        return self._has_own_work or time.monotonic() < self._wanted_until

    @property
    def _has_own_work(self) -> bool:
        return bool(self._claimed or self.slots.taken or self.slots.waiting)

    def want(self) -> None:
        self._wanted_until = time.monotonic() + KEPT_UNUSED_SECONDS
        if not self.is_listed:
            self._ask_for_share()

    def note_error(self, error: JudgeError) -> None:
        super().note_error(error)
        if isinstance(error, RateLimited):
            left = self._paused_until - time.monotonic()
            self._told_to_wait_until = clock.now() + clock.from_seconds(left)
            self._ask_for_share()

    def request(self) -> Request:
        if not (has_work := self.has_work):
            self.slots.resize(0)
        info, held = self.judge.info, max(self.slots.size, self.slots.taken)
        self.is_listed = True
        return Request(
            info.identity, self._holder, info.capacity, held,
            has_work, self._has_own_work, self._told_to_wait_until,
        )  # fmt: skip

    def receive(self, request: Request, share: Share, ends: float) -> None:
        self.is_listed = request.has_work or request.held > 0
        self._share_ends = ends if share.slots else math.inf
        self.slots.resize(share.slots)
        if share.paused_until > max(self._told_to_wait_until, now := clock.now()):
            self._last_error = f"{self.judge.info.name} has asked for a pause."
            self._pause((share.paused_until - now) / clock.SECOND)


class LocalLane(Lane):
    """To a model in this process. It leaves its peers their part, as a full lane may take minutes.

    So it fills by steps, and while it is busy it lets new work lie a moment for an idle peer.
    """

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        self._offered_at = self._taken_at = -math.inf
        self._claimed_before = 0

    def offer(self) -> int:
        now = time.monotonic()
        if now - self._offered_at > RECENT_SECONDS:
            self._offered_at = now  # what was offered before has gone, to this lane or another
        if self._claimed and now - self._offered_at < HESITATION_SECONDS:
            return 0
        is_at_work = self._claimed or now - self._taken_at < RECENT_SECONDS
        level = self._claimed_before if is_at_work else 0
        return min(self.room, level - self._claimed + max(FEWEST_AT_A_STEP, level // 4))

    def take(self, claimed: list[Evaluation]) -> None:
        super().take(claimed)
        self._claimed_before = self._claimed
        self._offered_at, self._taken_at = -math.inf, time.monotonic()
