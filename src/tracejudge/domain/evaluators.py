"""An evaluator: a judge, a state template and questions. Each edit makes a new version."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tracejudge.domain.clock import Micros, to_datetime
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import check_key
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.learning import CorrectionInUse, Escalation, StudentSetting
from tracejudge.domain.questions import Questions
from tracejudge.domain.state import StateTemplate

MAX_QUESTIONS = 1000

_LEARNING = ("student", "escalation", "corrections")
_SECOND = "escalation:"  # no header's name has a colon


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    judge: JudgeSpec = Field(default_factory=JudgeSpec)
    state: StateTemplate = Field(default_factory=StateTemplate)
    questions: Questions = Field(min_length=1, max_length=MAX_QUESTIONS)
    """By feedback key."""
    student: StudentSetting | None = None
    escalation: Escalation | None = None
    corrections: dict[str, CorrectionInUse] = {}
    """By feedback key. Fits belong to one installation, so these are never in a manifest."""

    @field_validator("questions")
    @classmethod
    def _names_are_keys(cls, questions: Questions) -> Questions:
        for name in questions:
            if check_key(name) != name.strip():
                raise Invalid(f"The question name {name!r} starts or ends with a space.")
        return questions

    @property
    def second_judge(self) -> JudgeSpec | None:
        return self.escalation.judge if self.escalation else None

    @property
    def judges(self) -> list[JudgeSpec]:
        return [self.judge, *filter(None, [self.second_judge])]

    def basis(self, key: str) -> str:
        """A digest of all that decides the judge's answer to one question."""
        parts = (
            self.judge.model_dump_json(
                include={"model", "provider", "base_url", "context_tokens"}, exclude_none=True
            ),
            self.state.model_dump_json(exclude_defaults=True),
            self.questions[key].model_dump_json(exclude_none=True),
        )
        return blake2b("\n".join(parts).encode(), digest_size=12).hexdigest()

    def following(self, current: "Definition | None") -> Self:
        """This as an edit of `current`, which keeps the learning that the edit does not mention.

        A correction stays only while its question, judge and state are those it was fitted for.
        """
        unsaid = [name for name in _LEARNING if name not in self.model_fields_set]
        edit = self.model_copy(update={n: getattr(current, n) for n in unsaid} if current else {})
        standing = {
            key: used
            for key, used in edit.corrections.items()
            if current and key in edit.questions and used.basis == edit.basis(key)
        }
        return edit.model_copy(update={"corrections": standing})

    @property
    def headers(self) -> dict[str, str]:
        """Both judges', in the form that is sealed."""
        second = self.second_judge.headers if self.second_judge else {}
        return self.judge.headers | {_SECOND + name: value for name, value in second.items()}

    def with_headers(self, headers: Mapping[str, str]) -> Self:
        first = {name: value for name, value in headers.items() if not name.startswith(_SECOND)}
        update: dict[str, object] = {"judge": self.judge.model_copy(update={"headers": first})}
        if self.escalation and self.second_judge:
            own = {n.removeprefix(_SECOND): v for n, v in headers.items() if n not in first}
            second = self.second_judge.model_copy(update={"headers": own})
            update["escalation"] = self.escalation.model_copy(update={"judge": second})
        return self.model_copy(update=update)


@dataclass(frozen=True, slots=True)
class Evaluator:
    """An evaluator as it is at one version."""

    pk: int
    id: str
    name: str
    version: int
    version_pk: int
    definition: Definition
    """Without the judges' headers, which are kept in `sealed_headers`."""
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
