"""The sequential test that makes a student step back when it stops agreeing with its judge.

It is Page's CUSUM: evidence that misses are three times as common as the target allows builds up
with each miss, and drains with each agreement, but never below zero. So a long good record does
not hide a recent fall. One sum watches all answers and, for a noul, one watches each true class.
"""

import math
from dataclasses import dataclass, replace

from tracejudge.domain.questions import Noul, Question

SHARE = 0.05
"""Of all states, those that go to the judge whatever the student would say."""

_WORSE = 3
_ALARM = math.log(200)


@dataclass(frozen=True, slots=True)
class Audit:
    """One question's test so far. Plain numbers, so `dataclasses.asdict` can be stored."""

    answered: int = 0
    """Audited states that the student would have answered."""
    agreed: int = 0
    evidence: float = 0.0
    evidence_on_yes: float = 0.0
    evidence_on_no: float = 0.0
    failed: bool = False
    """Once true it stays so: the student must be fitted again."""

    def after(self, question: Question, target: float, student: int | None, judge: int) -> "Audit":
        """With one more audited state. `student` is None where it would have declined."""
        missed = student not in (None, judge)
        step = _step(target, missed)
        audit = self
        if student is not None:
            audit = replace(
                audit,
                answered=self.answered + 1,
                agreed=self.agreed + (not missed),
                evidence=max(0.0, self.evidence + step),
            )
        if isinstance(question, Noul) and judge == 0:
            audit = replace(audit, evidence_on_yes=max(0.0, self.evidence_on_yes + step))
        elif isinstance(question, Noul):
            audit = replace(audit, evidence_on_no=max(0.0, self.evidence_on_no + step))
        worst = max(audit.evidence, audit.evidence_on_yes, audit.evidence_on_no)
        return replace(audit, failed=self.failed or worst >= _ALARM)


def _step(target: float, missed: bool) -> float:
    allowed = 1 - target
    fallen = min(_WORSE * allowed, (1 + allowed) / 2)
    return math.log(fallen / allowed if missed else (1 - fallen) / target)
