"""What becomes of a claimed evaluation: it ends, or goes back to the queue with a reason."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.evaluations import Evaluation, Status, to_feedback
from tracejudge.domain.rules import Rule
from tracejudge.domain.runs import Run
from tracejudge.judges import protocol
from tracejudge.store.leases import Priority
from tracejudge.store.results import Result

RETRY_FOR = clock.DAY
LONGEST_BACKOFF_SECONDS = 900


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

    def judged(self, verdict: Verdict, duration: clock.Micros) -> Result:
        now, run_id = clock.now(), self.runs[-1].id
        answers = [
            to_feedback(self.rule, self.evaluation, run_id, key, result, now)
            for key, result in verdict.results.items()
            if isinstance(result, Answer)
        ]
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
        return result

    def not_judged(self, error: protocol.JudgeError) -> Result:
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
            # In these three the fault is not this run's. The judge's lane does the waiting.
            case protocol.RateLimited():
                return self.put_back("rate_limited", reason, now)
            case protocol.NotReady():
                return self.put_back("not_ready", reason, now)
            case protocol.Denied():
                return self.put_back("denied", reason, now)
        return self._after_passing_fault(reason, now)

    def _after_passing_fault(self, reason: str, now: clock.Micros) -> Result:
        attempts = self.evaluation.attempts + 1
        since = self.evaluation.failing_since or now
        if now - since >= RETRY_FOR:
            reason = f"{reason} Tried {attempts} times over a day."
            return self.ended("failed", "unavailable", reason, attempts=attempts)
        delay = min(2 ** (attempts - 1), LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        due_at = now + clock.from_seconds(delay)
        return self.put_back("unavailable", reason, due_at, attempts=attempts, failing_since=since)
