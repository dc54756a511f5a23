"""What an evaluator can put around its judge: a student, corrections, and escalation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tracejudge.domain.answers import Answer
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec

TERMS_NOTICE = (
    "A student is trained on the judge's answers. Some providers' terms forbid that, so check "
    "yours before you turn it on."
)

_CONFIG = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class StudentSetting(BaseModel):
    """A small model that learns from the judge, and answers in its place where it is sure."""

    model_config = _CONFIG

    target: float = Field(default=0.95, ge=0.5, lt=1)
    """The share of its answers that must agree with the judge's."""


class Escalation(BaseModel):
    """Where doubtful answers go: to a second judge, or to a review queue."""

    model_config = _CONFIG

    below: float = Field(gt=0, le=1)
    """An answer with less confidence than this is doubtful. A noul's confidence is |2p - 1|."""
    judge: JudgeSpec | None = None
    queue_id: str | None = None

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if (self.judge is None) == (self.queue_id is None):
            raise Invalid("Escalate to a second judge or to a review queue, and not both.")
        return self

    def doubts(self, answer: Answer) -> bool:
        return answer.stated_confidence < self.below


class CorrectionInUse(BaseModel):
    model_config = _CONFIG

    fit_id: str
    basis: str
    """What it was fitted for: see `Definition.basis`."""
    stands_in: bool = False
    """It also answers where the judge fails."""


class Audited(NamedTuple):
    """One question of an audited state. Outcomes are indices."""

    key: str
    student: int | None
    """None where it would have declined."""
    judge: int
    since: Micros | None
    """The step back that this student was fitted after, if there was one."""


@dataclass(frozen=True, slots=True)
class Tally:
    """What a student has done and saved, over one state or many."""

    judge_calls: int = 0
    cost_usd: float = 0.0
    calls_saved: int = 0
    answers: int = 0
    student_answers: int = 0
    audit_calls: int = 0
    """Calls that were made only as audits. They show what a saved call would have cost."""
    audit_cost_usd: float = 0.0

    @property
    def saved_usd(self) -> float:
        """At the mean cost of the audits, or of all calls until there has been one."""
        if self.audit_calls:
            return self.calls_saved * self.audit_cost_usd / self.audit_calls
        return self.calls_saved * self.cost_usd / max(self.judge_calls, 1)
