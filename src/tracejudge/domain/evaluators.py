"""An evaluator: a judge, a state template and questions. Each edit makes a new version."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tracejudge.domain.clock import Micros, to_datetime
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import check_key
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Questions
from tracejudge.domain.state import StateTemplate

MAX_QUESTIONS = 1000


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    judge: JudgeSpec = Field(default_factory=JudgeSpec)
    state: StateTemplate = Field(default_factory=StateTemplate)
    questions: Questions = Field(min_length=1, max_length=MAX_QUESTIONS)
    """By feedback key."""

    @field_validator("questions")
    @classmethod
    def _names_are_keys(cls, questions: Questions) -> Questions:
        for name in questions:
            if check_key(name) != name.strip():
                raise Invalid(f"The question name {name!r} starts or ends with a space.")
        return questions


@dataclass(frozen=True, slots=True)
class Evaluator:
    """An evaluator as it is at one version."""

    pk: int
    id: str
    name: str
    version: int
    version_pk: int
    definition: Definition
    """Without the judge's headers, which are kept in `sealed_headers`."""
    sealed_headers: str | None
    saved_at: Micros


def model_change(first_seen: Mapping[str, Micros]) -> str | None:
    """A warning, if one version's answers have come from more than one model."""
    if len(first_seen) < 2:
        return None
    *earlier, latest = first_seen
    return (
        f"{latest} first answered on {to_datetime(first_seen[latest]):%Y-%m-%d}, after "
        f"{', '.join(earlier)}. Answers from different models may not be comparable."
    )
