"""How an evaluator names its judge, and what a judge can be asked."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Choice, Questions, Score

Provider: TypeAlias = Literal[
    "typesafe",
    "typesafe_compatible",
    "openai_decisions",
    "azure_openai_decisions",
    "openai_logprobs",
]


class JudgeSpec(BaseModel):
    """A judge by name, or an endpoint spelt out. A saved endpoint is one of these with a name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None
    """`local`, `semif`, `jev-*`, `semif-qwen3.5-4b`, a saved endpoint, or an endpoint's own model.

    With no model, provider or base URL, the judge is `local`.
    """
    provider: Provider | None = None
    base_url: str | None = None
    secret_name: str | None = None
    """The workspace secret that holds the key, if not the provider's usual one."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    timeout_seconds: float | None = Field(default=None, gt=0, le=600)
    # An endpoint's own limits, where they are tighter than its provider's.
    max_questions: int | None = Field(default=None, ge=1)
    max_options: int | None = Field(default=None, ge=2, le=255)
    context_tokens: int | None = Field(default=None, ge=512)
    max_in_flight: int | None = Field(default=None, ge=1, le=1024)
    usd_per_million_tokens: float | None = Field(default=None, ge=0, le=1000)
    """The price of input, where it is not the provider's usual one."""

    @field_validator("secret_name")
    @classmethod
    def _is_a_name(cls, text: str | None) -> str | None:
        """A key that is pasted in place of its secret's name would be shown to every reader."""
        if text and not text.isidentifier():
            raise Invalid("Give the secret's name, such as MY_JUDGE_KEY, and not the key itself.")
        return text


@dataclass(frozen=True, slots=True)
class Limits:
    questions: int | None = None
    options: int = 255
    levels: int = 10

    def check(self, questions: Questions, judge: str) -> None:
        if not questions:
            raise Invalid("Ask at least one question.")
        if self.questions is not None and len(questions) > self.questions:
            raise Invalid(
                f"There are {len(questions)} questions, but {judge} takes at most "
                f"{self.questions}: '{list(questions)[self.questions]}' is the first too many."
            )
        for name, question in questions.items():
            if isinstance(question, Choice):
                noun, most = "options", self.options
            elif isinstance(question, Score):
                noun, most = "levels", self.levels
            else:
                continue
            if not 2 <= (count := len(question.criteria)) <= most:
                raise Invalid(
                    f"Question '{name}': {judge} takes 2 to {most} {noun}, and this has {count}."
                )
