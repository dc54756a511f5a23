"""The entries for destinations, queues, automations and alerts, which refer to others by name."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from tracejudge.domain import alerts
from tracejudge.domain.alert_conditions import Condition
from tracejudge.domain.automations import MAX_DESTINATIONS, Actions
from tracejudge.domain.destinations import Kind, Severity
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.review import QueueDefinition
from tracejudge.domain.rules import Policy
from tracejudge.domain.written_questions import Text
from tracejudge.manifests import writing
from tracejudge.manifests.problems import Path
from tracejudge.manifests.values import CONFIG, Moment, Name, NamedPlace, Texts


class Reference(NamedTuple):
    section: str
    name: str
    path: Path
    """Within the entry."""


class NamedEntry(BaseModel):
    model_config = CONFIG

    name: Name
    id: str | None = None
    """Picks one to rename, or one of several with the same name."""

    @property
    def place(self) -> NamedPlace | None:
        """With its name, this is what it is known by."""
        return None

    def references(self) -> Iterator[Reference]:
        return iter(())

    def fields(self) -> JsonObject:
        """As a file spells it, less its name and place."""
        identity = {"name", "id", "project", "dataset"}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=identity)


class Selection(Policy):
    """What rules and automations have in common."""

    model_config = CONFIG

    project: Name | None = None
    """The project's name. It is created if there is none."""
    dataset: Name | None = None
    """In place of a project: the dataset whose experiments it works on."""
    backfill_from: Moment | None = None
    """Also take, once, what has started since this date or time. UTC unless it says otherwise."""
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
    def place(self) -> NamedPlace:
        if self.project:
            return NamedPlace("project", self.project)
        return NamedPlace("dataset", self.dataset or "")


class DestinationEntry(NamedEntry):
    """An outgoing address. Write each secret as `${NAME}`, or leave it out to keep it."""

    kind: Kind = "webhook"
    url: Text | None = None
    headers: dict[str, str] | None = None
    signing_secret: Text | None = None
    routing_key: Text | None = None
    severity: Severity = "error"
    recipients: Texts = Field(default_factory=list)


class QueueEntry(QueueDefinition, NamedEntry):
    """A review queue."""

    model_config = CONFIG


class ActionsEntry(BaseModel):
    model_config = CONFIG

    queue: Name | None = None
    dataset: Name | None = None
    """It is created if there is none."""
    prefer_correction: bool = False
    webhooks: Texts = Field(default_factory=list, max_length=MAX_DESTINATIONS)
    """The names of destinations."""
    include_text: bool = True
    evaluator: Text | None = None
    extend_retention: bool = False
    queue_extends_retention: bool = True
    dataset_extends_retention: bool = False
    webhook_extends_retention: bool = False

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        targets = self.queue, self.dataset, self.webhooks, self.evaluator
        self.with_ids(*targets)
        return self

    def with_ids(
        self, queue: str | None, dataset: str | None, webhooks: list[str], evaluator: str | None
    ) -> Actions:
        return Actions(
            queue_id=queue,
            dataset_id=dataset,
            destination_ids=tuple(webhooks),
            evaluator_id=evaluator,
            **self.model_dump(include=set(Actions.model_fields)),
        )


class AutomationEntry(Selection, NamedEntry):
    """Which runs or threads are acted on, and how."""

    actions: ActionsEntry

    def references(self) -> Iterator[Reference]:
        targets = {"queues": "queue", "datasets": "dataset", "evaluators": "evaluator"}
        for section, key in targets.items():
            if name := getattr(self.actions, key):
                yield Reference(section, name, ("actions", key))
        for index, name in enumerate(self.actions.webhooks):
            yield Reference("destinations", name, ("actions", "webhooks", index))

    def fields(self) -> JsonObject:
        actions = self.actions.model_dump(exclude_defaults=True)
        return writing.policy_fields(self.policy, paused=self.paused) | {"actions": actions}


class AlertEntry(Condition, NamedEntry):
    """A condition on a sliding window, and who is told."""

    model_config = CONFIG

    project: Name
    """The project's name. It is created if there is none."""
    description: str = Field(default="", max_length=2000)
    rule: Text | None = None
    """The rule whose health is watched, by name. If left out, all of the project's."""
    rule_id: SkipJsonSchema[None] = None
    destinations: Texts = Field(default_factory=list, max_length=alerts.MAX_DESTINATIONS)
    """By name."""
    paused: bool = False

    @field_validator("rule_id", mode="before")
    @classmethod
    def _is_named(cls, _: Any) -> None:
        raise Invalid("Use `rule`, with the rule's name.")

    @model_validator(mode="after")
    def _rule_is_for_health(self) -> Self:
        if not self.is_of_evaluator:
            self._refuse("rule", because="is for an evaluator's failures, lag or silence")
        return self

    @property
    def place(self) -> NamedPlace:
        return NamedPlace("project", self.project)

    def references(self) -> Iterator[Reference]:
        for index, name in enumerate(self.destinations):
            yield Reference("destinations", name, ("destinations", index))
