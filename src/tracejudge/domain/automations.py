"""What an automation does with each run or thread that it selects, and how each step went."""

from typing import Literal, Self, TypeAlias

import msgspec
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tracejudge.domain.destinations import Ids
from tracejudge.domain.errors import Invalid

MAX_DESTINATIONS = 20

Kind: TypeAlias = Literal["queue", "dataset", "webhook", "evaluator", "retention"]


class Step(msgspec.Struct, frozen=True):
    kind: Kind
    target_id: str = ""
    """The queue, dataset, destination or evaluator."""


class Outcome(msgspec.Struct, frozen=True):
    step: Step
    succeeded: bool
    message: str
    """It holds nothing of the trace, so it can outlive a turn that is erased."""
    made_id: str | None = None
    """The example or the delivery."""


class Actions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    queue_id: str | None = None
    dataset_id: str | None = None
    prefer_correction: bool = False
    """An example's outputs are the run's latest correction, where it has one."""
    destination_ids: Ids = Field(default=(), max_length=MAX_DESTINATIONS)
    include_text: bool = True
    """Whether webhooks carry anything that the trace or its feedback says."""
    evaluator_id: str | None = None
    extend_retention: bool = False
    queue_extends_retention: bool = True
    dataset_extends_retention: bool = False
    webhook_extends_retention: bool = False

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.steps:
            raise Invalid(
                "An automation needs an action: a review queue, a dataset, a webhook, an "
                "evaluator or extended retention."
            )
        return self

    @property
    def steps(self) -> list[Step]:
        """In LangSmith's order."""
        targets: list[tuple[Kind, str | None]] = [
            ("queue", self.queue_id),
            ("dataset", self.dataset_id),
        ]
        targets += [("webhook", id) for id in self.destination_ids]
        targets += [("evaluator", self.evaluator_id)]
        steps = [Step(kind, id) for kind, id in targets if id]
        return [*steps, Step("retention")] if self._keeps_traces else steps

    @property
    def _keeps_traces(self) -> bool:
        return bool(
            self.extend_retention
            or (self.queue_id and self.queue_extends_retention)
            or (self.dataset_id and self.dataset_extends_retention)
            or (self.destination_ids and self.webhook_extends_retention)
        )


def write_outcomes(outcomes: list[Outcome]) -> str:
    return msgspec.json.encode(outcomes).decode()


def read_outcomes(state: str | None) -> list[Outcome]:
    """An automation's log entry keeps them where an evaluator's keeps the state."""
    return msgspec.json.decode(state, type=list[Outcome]) if state else []
