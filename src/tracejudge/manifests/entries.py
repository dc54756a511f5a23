"""The file's format. These models check a file, and are the source of its JSON Schema."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tracejudge.domain.evaluators import Definition
from tracejudge.domain.feedback import check_key
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.learning import Escalation, StudentSetting
from tracejudge.domain.state import StateTemplate
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.manifests.named_entries import (
    AlertEntry,
    AutomationEntry,
    DestinationEntry,
    QueueEntry,
    RuleEntry,
)
from tracejudge.manifests.values import CONFIG, Mask, Messages, Name, short_for, switchable


class EscalationEntry(BaseModel):
    """Where doubtful answers go."""

    model_config = CONFIG

    below: float = Field(gt=0, le=1)
    """An answer with less confidence than this is doubtful."""
    judge: Annotated[JudgeSpec | None, short_for("model", JudgeSpec)] = None
    """A second judge."""
    queue: Name | None = None
    """In its place, a review queue's name."""

    @model_validator(mode="after")
    def _is_escalation(self) -> Self:
        Escalation(below=self.below, judge=self.judge, queue_id=self.queue)
        return self


class EvaluatorEntry(BaseModel):
    """A judge, what it reads, and what it is asked."""

    model_config = CONFIG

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
    student: Annotated[StudentSetting | None, switchable(StudentSetting, {})] = None
    """A small model that answers in the judge's place. If left out, it stays as it is."""
    escalation: Annotated[EscalationEntry | None, switchable(EscalationEntry)] = None
    """`false` turns it off. If left out, it stays as it is."""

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
        """Without what only a plan can settle: header values, and the learning settings."""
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


class Manifest(BaseModel):
    """What `tracejudge apply` makes the server match."""

    model_config = CONFIG | ConfigDict(title="tracejudge manifest")

    evaluators: dict[Name, EvaluatorEntry] | None = None
    """By name."""
    rules: list[RuleEntry] | None = None
    """Each is known by its name and its project or dataset."""
    destinations: list[DestinationEntry] | None = None
    queues: list[QueueEntry] | None = None
    automations: list[AutomationEntry] | None = None
    alerts: list[AlertEntry] | None = None
