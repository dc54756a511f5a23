"""The three types of question, in System One's format."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

Content: TypeAlias = str | dict[str, Any] | list[Any]
"""What a state, an instruction or a description may be."""

Combine: TypeAlias = Literal["any", "all", "mean", "last"]


class _Question(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    instructions: Content | None = None
    combine: Combine | None = None
    """How the answers for the windows of a long state become one. Ours, not System One's."""


class Noul(_Question):
    """Yes or no, answered with the probability of yes."""

    type: Literal["noul"] = "noul"
    criteria: dict[Literal["true", "false"], Content | None] | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.instructions and not any(self.outcomes.values()):
            raise ValueError("a noul needs instructions, or a meaning for true or false")
        return self

    @property
    def outcomes(self) -> dict[str, Content | None]:
        meanings = self.criteria or {}
        return {"true": meanings.get("true"), "false": meanings.get("false")}


class Choice(_Question):
    """One of several named options, each with an optional description."""

    type: Literal["choice"] = "choice"
    criteria: dict[Annotated[str, Field(min_length=1)], Content | None]

    @property
    def outcomes(self) -> dict[str, Content | None]:
        return self.criteria


class Score(_Question):
    """A place on ordered levels, counted from 0."""

    type: Literal["score"] = "score"
    criteria: list[Content]

    @property
    def outcomes(self) -> dict[str, Content | None]:
        return {str(level): meaning for level, meaning in enumerate(self.criteria)}


Question: TypeAlias = Annotated[Noul | Choice | Score, Field(discriminator="type")]
Questions: TypeAlias = dict[str, Question]
