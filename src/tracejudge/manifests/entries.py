"""The file's format. These models check a file, and are the source of its JSON Schema."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.feedback import check_key
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.rules import Policy
from tracejudge.domain.state import StateTemplate
from tracejudge.domain.written_questions import Text, WrittenQuestion
from tracejudge.manifests.values import Mask, Messages, Moment, Name, short_for

_CONFIG = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)


class EvaluatorEntry(BaseModel):
    """A judge, what it reads, and what it is asked."""

    model_config = _CONFIG

    name: Name | None = None
    """Its name on the server, if that is not its key in this file."""
    id: str | None = None
    """Picks one of several evaluators with the same name, or one to rename."""
    template: str | None = None
    """A bundled template to start from. The other keys override it."""
    judge: Annotated[JudgeSpec, short_for("model", JudgeSpec)] = Field(default_factory=JudgeSpec)
    """A model's name, or an endpoint spelt out. `local` if left out."""
    state_format: Literal["mustache", "f-string"] = "mustache"
    variables: dict[str, str] = {}
    """The path that each of the state's variables stands for."""
    state: Messages = []
    """What the judge reads: a template, or a list of `role: template`. By default a transcript."""
    mask: Mask = False
    """Hide email addresses, phone numbers and card numbers from the judge: all, or those listed."""
    questions: dict[
        Annotated[str, AfterValidator(check_key)],
        Annotated[WrittenQuestion, short_for("instructions", WrittenQuestion | None)],
    ]
    """By feedback key. Text alone is a yes-or-no question. `null` drops one of the template's."""

    @field_validator("state")
    @classmethod
    def _is_template(cls, state: Messages, info: ValidationInfo) -> Messages:
        """Checked here too, so that a fault in another field does not hide one in the state."""
        if {"state_format", "variables"} <= info.data.keys():
            _state_template(state, info.data["state_format"], info.data["variables"])
        return state

    @model_validator(mode="after")
    def _is_definition(self) -> Self:
        _ = self.definition
        return self

    @cached_property
    def definition(self) -> Definition:
        """Its headers are as they were written: see `headers.filled`."""
        return Definition(
            judge=self.judge,
            state=_state_template(self.state, self.state_format, self.variables, self.mask),
            questions={name: entry.question() for name, entry in self.questions.items()},
        )


def _state_template(
    state: Messages,
    state_format: Literal["mustache", "f-string"],
    variables: dict[str, str],
    mask: Mask = False,
) -> StateTemplate:
    prompt = [pair for message in state for pair in message.items()]
    return StateTemplate(
        prompt=prompt, template_format=state_format, variable_mapping=variables, mask=mask
    )


class RuleEntry(Policy):
    """Which runs or threads an evaluator judges."""

    model_config = _CONFIG

    evaluator: Text
    """A key under `evaluators`, or the name of an evaluator that the server has."""
    project: Name | None = None
    """The project's name. It is created if there is none."""
    dataset: Name | None = None
    """In place of a project: the dataset whose experiments are judged."""
    name: Name | None = None
    """The evaluator's, if left out."""
    id: str | None = None
    """Picks one of several rules with the same name and place, or one to rename."""
    backfill_from: Moment | None = None
    """Also judge, once, what has started since this date or time. UTC unless it says otherwise."""
    paused: bool = False

    @field_validator("filter", mode="before")
    @classmethod
    def _is_deliberate(cls, written: Any) -> Any:
        if written is None:
            raise Invalid('Write `filter: ""` for every run, or leave it out for root runs.')
        return written

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.project is None) == (self.dataset is None):
            raise Invalid("A rule needs a `project` or a `dataset`, and not both.")
        return self

    @property
    def policy(self) -> Policy:
        return Policy.model_construct(**self.model_dump(include=set(Policy.model_fields)))

    @property
    def display_name(self) -> str:
        return self.name or self.evaluator


class Manifest(BaseModel):
    """Evaluators and rules for `tracejudge apply`."""

    model_config = _CONFIG | ConfigDict(title="tracejudge manifest")

    evaluators: dict[Name, EvaluatorEntry] | None = None
    """By name."""
    rules: list[RuleEntry] | None = None
    """Each is known by its name and its project or dataset."""
