"""What becomes of a claimed evaluation: it ends, or goes back to the queue with a reason."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tracejudge.domain import clock
from tracejudge.domain.answers import Failure, Verdict
from tracejudge.domain.evaluations import Evaluation, Status, to_feedback
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.rules import Rule
from tracejudge.domain.runs import Run
from tracejudge.judges import protocol
from tracejudge.store.judging.results import Result, Spend
from tracejudge.store.leases import Priority

RETRY_FOR = clock.DAY
LONGEST_BACKOFF_SECONDS = 900
LONGEST_STEP_ASIDE = clock.MINUTE


@dataclass(slots=True)
class Claim:
    rule: Rule
    evaluation: Evaluation
    state: str | None = None
    runs: Sequence[Run] = ()

    def dropped(self) -> Result:
        return Result(self.rule, self.evaluation, None)

    def put_back(
        self, cause: str | None, reason: str | None, due_at: clock.Micros, **columns: Any
    ) -> Result:
        columns |= {"cause": cause, "reason": reason, "due_at": due_at}
        return Result(self.rule, self.evaluation, columns)

    def untried(self) -> Result:
        return self.put_back(self.evaluation.cause, self.evaluation.reason, clock.now())

    def ended(
        self, status: Status, cause: str | None, reason: str | None, **columns: Any
    ) -> Result:
        columns |= {"status": status, "cause": cause, "reason": reason, "state": self.state}
        columns |= {"due_at": None, "finished_at": clock.now()}
        return Result(self.rule, self.evaluation, columns, self.runs)

    def feedback(self, verdict: Verdict) -> list[Feedback]:
        run_id = self.runs[-1].id
        return to_feedback(self.rule, self.evaluation, run_id, verdict.answers, clock.now())

    def judged(self, verdict: Verdict, duration: clock.Micros | None) -> Result:
        """`duration` is the judge's, so None if a student answered everything."""
        answers = self.feedback(verdict)
        failures = [
            f"{key}: {result.reason}"
            for key, result in verdict.results.items()
            if isinstance(result, Failure)
        ]
        result = self.ended(
            "done" if not failures else "partial" if answers else "failed",
            "unanswered" if failures else None,
            "\n".join(failures) or None,
            attempts=self.evaluation.attempts + 1,
            duration=duration,
            input_tokens=verdict.input_tokens,
            cost_usd=verdict.cost_usd,
        )
        result.answers = answers
        result.spend = Spend(1, verdict.input_tokens, verdict.cost_usd)
        return result

    def not_judged(self, error: protocol.JudgeError, *, others_succeed: bool = False) -> Result:
        reason, now = str(error), clock.now()
        match error:
            case protocol.Skipped():
                return self.ended("skipped", "unfit_state", reason)
            case protocol.Refused():
                return self.ended("failed", "refused", reason)
            case protocol.Crashed():
                crashes = self.evaluation.crashes + 1
                return self.put_back(
                    "crash", reason, now, crashes=crashes, priority=int(Priority.SUSPECT)
                )
            case protocol.NotReady():
                return self.put_back("not_ready", reason, now)
            case protocol.Denied() if others_succeed and self.evaluation.cause == "denied":
                return self.ended("failed", "refused", reason)  # a firewall, say, not the key
            case protocol.Denied():
                return self._step_aside("denied", reason, now)
            case protocol.RateLimited():
                return self._step_aside("rate_limited", reason, now, error.retry_after or 0)
        return self._after_passing_fault(reason, now)

    def _step_aside(self, cause: str, reason: str, now: clock.Micros, wait: float = 0) -> Result:
        """The lane does the waiting. But this run may be the cause, so another goes first next."""
        if (since := self.evaluation.failing_since) is None:
            return self.put_back(cause, reason, now, failing_since=now)
        delay = max(min(4 * (now - since), LONGEST_STEP_ASIDE), clock.from_seconds(2 * wait))
        return self.put_back(cause, reason, now + min(delay, clock.HOUR))

    def _after_passing_fault(self, reason: str, now: clock.Micros) -> Result:
        attempts = self.evaluation.attempts + 1
        since = (self.evaluation.attempts and self.evaluation.failing_since) or now
        if now - since >= RETRY_FOR:
            reason = f"{reason} Tried {attempts} times over a day."
            return self.ended("failed", "unavailable", reason, attempts=attempts)
        delay = min(2 ** (attempts - 1), LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        due_at = now + clock.from_seconds(delay)
        return self.put_back("unavailable", reason, due_at, attempts=attempts, failing_since=since)
