"""Review queues, and the runs and threads that wait in them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import check_key
from tracejudge.domain.labels import Origin
from tracejudge.domain.projects import Name

Key = Annotated[str, AfterValidator(check_key)]
Prose = Annotated[str, Field(max_length=20_000)]


class Category(BaseModel):
    value: float = Field(allow_inf_nan=False)
    label: str | None = None


class Scale(BaseModel):
    """What a rubric's key takes, as one of LangSmith's feedback configs."""

    type: Literal["continuous", "categorical", "freeform"]
    min: float | None = Field(None, allow_inf_nan=False)
    max: float | None = Field(None, allow_inf_nan=False)
    categories: list[Category] | None = Field(None, max_length=1000)
    allows_multiple_categories: bool = False

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.type == "categorical" and not self.categories:
            raise Invalid("A categorical config needs `categories`.")
        values = [category.value for category in self.categories or ()]
        if len(set(values)) < len(values):
            raise Invalid("Each category needs a `value` of its own.")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise Invalid("`min` must be less than `max`.")
        return self


class FeedbackConfig(NamedTuple):
    id: str
    key: str
    scale: Scale
    is_lower_score_better: bool
    modified_at: Micros


class RubricItem(BaseModel):
    """A key that reviewers are asked for. LangSmith's other fields are kept, and not acted on."""

    model_config = ConfigDict(frozen=True, extra="allow")

    feedback_key: Key
    description: Prose | None = None
    value_descriptions: dict[str, str] | None = None
    score_descriptions: dict[str, str] | None = None
    is_required: bool | None = None


class QueueDefinition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name
    description: Prose | None = None
    instructions: Prose | None = None
    """Shown above the questions."""
    rubric: list[RubricItem] = Field(default_factory=list, max_length=200)
    """Asked besides the questions that judges have answered."""
    reviews_per_item: int = Field(1, ge=1, le=20)
    reservation_minutes: int = Field(10, ge=1, le=1440)


class QueueExtras(BaseModel):
    """What only the SDKs set, and `apply` leaves alone."""

    metadata: dict[str, Any] | None = None
    default_dataset: str | None = None
    reviewer_access_mode: Literal["any", "assigned"] = "any"
    roster: list[str] = Field(default_factory=list)
    """Ids of API keys. In the mode `assigned`, each must review every item."""


@dataclass(frozen=True, slots=True)
class Queue:
    pk: int
    id: str
    definition: QueueDefinition
    extras: QueueExtras
    created_at: Micros
    updated_at: Micros

    @property
    def name(self) -> str:
        return self.definition.name

    def is_satisfied_by(self, reviewer_ids: set[str]) -> bool:
        if self.extras.reviewer_access_mode == "assigned" and self.extras.roster:
            return reviewer_ids.issuperset(self.extras.roster)
        return len(reviewer_ids) >= self.definition.reviews_per_item


class NewItem(NamedTuple):
    project_pk: int
    subject: str
    """A run id or a thread id."""
    is_thread: bool = False
    evaluator_pk: int | None = None
    """Whose questions are asked. With none, those of every evaluator that has answered."""
    origin: Origin = "manual"
    rule_id: str | None = None


@dataclass(frozen=True, slots=True)
class Item:
    pk: int
    id: str
    queue_pk: int
    project_pk: int
    subject: str
    is_thread: bool
    evaluator_pk: int
    """0 for every evaluator."""
    origin: Origin
    rule_id: str | None
    revision: int
    """For a thread, the latest that it was added at."""
    start_time: Micros
    added_at: Micros
    reviewed_at: Micros | None
    done_at: Micros | None
    holder: str | None
    held_until: Micros | None


class Progress(NamedTuple):
    waiting: int = 0
    done: int = 0
