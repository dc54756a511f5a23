"""What an evaluator can put around its judge: a student, corrections, and escalation."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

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


class CorrectionInUse(BaseModel):
    model_config = _CONFIG

    fit_id: str
    basis: str
    """What it was fitted for: see `Definition.basis`."""
