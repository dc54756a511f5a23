"""The entries of a file's lists, which refer to each other by name."""

from collections.abc import Hashable, Iterator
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
        return None

    @property
    def nature(self) -> Hashable:
        """What can never be edited. With its name, this is what it is known by."""
        return self.place

    def references(self) -> Iterator[Reference]:
        return iter(())

    def heading(self, id: str | None) -> JsonObject:
        """The keys that an export begins it with, where they are not None."""
        return {"name": self.name, "id": id, **(self.place.fields if self.place else {})}

    def fields(self) -> JsonObject:
        """As a file spells it, less its name and place."""
        identity = {"name", "id", "project", "dataset"}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=identity)


class Selection(Policy, NamedEntry):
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

    def fields(self) -> JsonObject:
        return writing.policy_fields(self.policy, paused=self.paused)


class RuleEntry(Selection):
    """Which runs or threads an evaluator judges."""

    evaluator: Text
    """A key under `evaluators`, or the name of an evaluator that the server has."""
    name: Name = Field(default_factory=str)
    """The evaluator's, if left out."""

    @model_validator(mode="before")
    @classmethod
    def _named_for_evaluator(cls, written: Any) -> Any:
        match written:
            case {"evaluator": str(label)} if label and written.get("name") is None:
                return written | {"name": label}
        return written

    @property
    def nature(self) -> Hashable:
        return self.place, self.evaluator, self.threads

    def references(self) -> Iterator[Reference]:
        yield Reference("evaluators", self.evaluator, ("evaluator",))

    def heading(self, id: str | None) -> JsonObject:
        name = None if self.name == self.evaluator else self.name
        return {"name": name, "id": id, "evaluator": self.evaluator, **self.place.fields}

    def fields(self) -> JsonObject:
        return {"evaluator": self.evaluator} | super().fields()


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


class AutomationEntry(Selection):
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
        return super().fields() | {"actions": self.actions.model_dump(exclude_defaults=True)}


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
