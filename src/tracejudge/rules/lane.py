"""How hard to press one judge. Each has its own lane, so a slow one holds up only its own rules."""

import math
import time

from tracejudge.domain.answers import Verdict
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.questions import Content, Questions
from tracejudge.domain.rules import Hold
from tracejudge.judges import protocol
from tracejudge.judges.protocol import Judge, JudgeError
from tracejudge.monitoring import metrics
from tracejudge.rules.slots import Slots

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 3600.0
FAULTS_BEFORE_PAUSE = 5
FULL_SECONDS_BEFORE_BEHIND = 10.0
NEWS_SECONDS = 10.0
# Work is claimed ahead, so that a state is ready when a slot frees. A claim waits behind other
# writes, and a quick judge gets through several states meanwhile.
QUICK_SECONDS = 0.25
CLAIMS_PER_SLOT = 2
CLAIMS_PER_QUICK_SLOT = 4


class Lane:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._claimed = 0
        self.hold: Hold | None = None
        self.has_answered = False
        self.slots = Slots(judge.info.capacity)
        self._claims_per_slot = CLAIMS_PER_SLOT
        self._window = CLAIMS_PER_SLOT * judge.info.capacity
        self._paused_until = 0.0
        self._pauses_in_a_row = 0
        self._faults_in_a_row = 0
        self._last_error = ""
        self._full_since: float | None = None
        self._heard_at = -math.inf

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @property
    def room(self) -> int:
        window = min(self._window, self._claims_per_slot * self.slots.size)
        return 0 if self.is_paused else max(0, window - self._claimed)

    @property
    def room_beside_backfill(self) -> int:
        """Live work waits behind whatever has been claimed, so a backfill gets no further ahead."""
        return max(0, CLAIMS_PER_SLOT * self.slots.size - self._claimed)

    @property
    def has_news(self) -> bool:
        """Whether it knows how the judge is now. If not, another process may know better."""
        heard_at = max(self._heard_at, self._paused_until) if self.hold else self._heard_at
        return time.monotonic() - heard_at < NEWS_SECONDS

    @property
    def is_well(self) -> bool:
        return self.has_answered and not self.hold

    @property
    def delay(self) -> str | None:
        """Why new work would not be answered soon, if that is so."""
        if self.hold or self.is_paused:
            return self.hold.reason if self.hold else self._last_error
        if self._full_since and time.monotonic() - self._full_since > FULL_SECONDS_BEFORE_BEHIND:
            return f"{self.judge.info.name} has more work than it keeps up with."
        return None

    def want(self) -> None:
        """Work for the judge is coming."""

    def offer(self) -> int:
        """Work is due. Returns how much of it to claim.

        Heavy ingest makes claims few, and they must not make up for that in size.
        """
        return min(self.room, CLAIMS_PER_SLOT * self.slots.size)

    def take(self, claimed: list[Evaluation]) -> None:
        self._claimed += len(claimed)
        self._full_since = None if self.room else self._full_since or time.monotonic()

    def release(self) -> None:
        self._claimed -= 1
        if not self._claimed:
            self._full_since = None

    async def ask(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        """For a caller that holds one of the slots. The lane learns from how it went."""
        call, began = self.judge.judge(state, questions, fresh=fresh), time.monotonic()
        try:
            verdict = await metrics.judged(self.judge.info.name, call)
        except JudgeError as error:
            self.note_error(error)
            raise
        self._note_answer(time.monotonic() - began)
        return verdict

    def _note_answer(self, seconds: float) -> None:
        self.hold, self.has_answered, self._heard_at = None, True, time.monotonic()
        self._faults_in_a_row = 0
        is_quick = seconds < QUICK_SECONDS
        self._claims_per_slot = CLAIMS_PER_QUICK_SLOT if is_quick else CLAIMS_PER_SLOT
        if not self.is_paused:
            self._pauses_in_a_row = 0
            self._window = min(self._window + 1, self._claims_per_slot * self.judge.info.capacity)

    def note_error(self, error: JudgeError) -> None:
        self._last_error = str(error)
        match error:
            case protocol.RateLimited():
                self._pause(error.retry_after)
            case protocol.NotReady():
                self.hold = Hold("not_ready", str(error))
                self._pause()
            case protocol.Denied():
                self.hold = Hold("denied", str(error))
                self._pause()
            case protocol.Unavailable():
                self._faults_in_a_row += 1
                if self._faults_in_a_row >= FAULTS_BEFORE_PAUSE:
                    self.hold = Hold("unavailable", str(error))
                    self._pause()

    def try_again_now(self) -> None:
        """A secret or an endpoint has changed, which may be just what the judge was missing."""
        if self.hold:
            self._paused_until, self._pauses_in_a_row = 0.0, 0

    def _pause(self, retry_after: float | None = None) -> None:
        """Afterwards one state goes first, and each answer makes room for one more."""
        if self.is_paused and retry_after is None:
            return  # the calls that were in flight together fail together
        seconds = min(
            FIRST_PAUSE_SECONDS * 2 ** min(self._pauses_in_a_row, 16), LONGEST_PAUSE_SECONDS
        )
        if retry_after is not None:
            seconds = min(max(retry_after, FIRST_PAUSE_SECONDS), LONGEST_RETRY_AFTER_SECONDS)
        self._pauses_in_a_row += not self.is_paused
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        self._window = 1
