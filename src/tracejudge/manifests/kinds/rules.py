"""Rules and automations, each known by its name and its project or dataset."""

from abc import abstractmethod
from typing import TypeVar

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.manifests import writing
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.named_entries import ActionsEntry, AutomationEntry, RuleEntry, Selection
from tracejudge.rules import backfill, editing
from tracejudge.rules.automations import editing as automations
from tracejudge.store.judging import backfills, evaluators, rules

Entry = TypeVar("Entry", bound=Selection)
Stored = TypeVar("Stored", bound=AnyRule)


class _Selecting(Kind[Entry, Stored]):
    """What the two share: a place, a policy and a backfill."""

    @abstractmethod
    def write(self, connection: Connection, entry: Entry, stored: Stored | None) -> Stored: ...

    def skips_logged(self, entry: Entry) -> bool:
        """Whether a backfill will pass over what is in the log already."""
        return True

    def selection_of(self, stored: Stored) -> JsonObject:
        place = self.scene.inventory.place_of(stored).fields
        return dict(stored.policy) | place | {"name": stored.name, "paused": not stored.enabled}

    def exported(self, stored: Stored, placeholders: Placeholders) -> JsonObject:
        earlier = self.scene.inventory.backfills[stored.pk]
        since = min((each.since for each in earlier if each.status != "cancelled"), default=None)
        return self.entry_of(stored).fields() | _backfill_field(since)

    def compared(self, entry: Entry, stored: Stored | None) -> tuple[JsonObject, JsonObject]:
        before, after = super().compared(entry, stored)
        return before, after | _backfill_field(self._backfill_to_start(entry, stored))

    def estimate(self, connection: Connection, step: Step[Entry, Stored]) -> int | None:
        entry = step.entry
        if (since := self._backfill_to_start(entry, step.stored)) is None:
            return None
        place = self.scene.inventory.places.get(entry.place)
        rule = step.stored if self.skips_logged(entry) else None
        past = place and backfill.plan(connection, place, entry.policy, since, rule)
        return past.estimated if past else 0

    def save(self, connection: Connection, step: Step[Entry, Stored], estimate: int) -> str:
        saved = self.write(connection, step.entry, step.stored)
        if (since := self._backfill_to_start(step.entry, step.stored)) is not None:
            backfills.start(connection, saved.pk, since, estimate)
        return saved.id

    def delete(self, connection: Connection, id: str) -> None:
        rules.delete(connection, id)

    def _backfill_to_start(self, entry: Entry, stored: Stored | None) -> Micros | None:
        if entry.backfill_from is None:
            return None
        since = clock.from_datetime(entry.backfill_from)
        earlier = self.scene.inventory.backfills[stored.pk] if stored else []
        # One that somebody cancelled stays cancelled.
        if any(b.since == since or (b.since < since and b.status != "cancelled") for b in earlier):
            return None
        if any(each.status == "running" for each in earlier):
            raise Invalid("This rule has a backfill running. Cancel it, or wait for it to end.")
        return since


class Rules(_Selecting[RuleEntry, Rule]):
    section, noun = "rules", "rule"
    deletion_note = "Its log and its queued work go with it. Its feedback stays."

    def stored(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self.scene.inventory.rules}

    def entry_of(self, stored: Rule) -> RuleEntry:
        evaluator = self.scene.names.of("evaluators", stored.evaluator.id)
        return RuleEntry.model_construct(evaluator=evaluator, **self.selection_of(stored))

    def skips_logged(self, entry: RuleEntry) -> bool:
        return entry.evaluator not in self.scene.revised

    def write(self, connection: Connection, entry: RuleEntry, stored: Rule | None) -> Rule:
        name, policy, enabled = entry.name, entry.policy, not entry.paused
        if stored:
            return editing.change(connection, stored, name=name, policy=policy, enabled=enabled)
        names = self.scene.names
        place = names.place(entry.place)
        evaluator = evaluators.get(connection, names.id_of("evaluators", entry.evaluator))
        return editing.attach(connection, name, place, evaluator, policy, enabled=enabled)


class Automations(_Selecting[AutomationEntry, Automation]):
    section, noun = "automations", "automation"
    deletion_note = "Its log and its deliveries go with it. Examples and review items stay."

    def stored(self) -> dict[str, Automation]:
        return {each.id: each for each in self.scene.inventory.automations}

    def entry_of(self, stored: Automation) -> AutomationEntry:
        actions, names = stored.actions, self.scene.names
        named = ActionsEntry.model_construct(
            queue=actions.queue_id and names.of("queues", actions.queue_id),
            dataset=actions.dataset_id and names.of("datasets", actions.dataset_id),
            webhooks=[names.of("destinations", id) for id in actions.destination_ids],
            evaluator=actions.evaluator_id and names.of("evaluators", actions.evaluator_id),
            **actions.model_dump(include=set(ActionsEntry.model_fields)),
        )
        return AutomationEntry.model_construct(actions=named, **self.selection_of(stored))

    def write(
        self, connection: Connection, entry: AutomationEntry, stored: Automation | None
    ) -> Automation:
        named, names = entry.actions, self.scene.names
        actions = named.with_ids(
            named.queue and names.id_of("queues", named.queue),
            named.dataset and names.id_of("datasets", named.dataset),
            [names.id_of("destinations", name) for name in named.webhooks],
            named.evaluator and names.id_of("evaluators", named.evaluator),
        )
        name, policy, enabled = entry.name, entry.policy, not entry.paused
        if stored:
            return automations.change(
                connection, stored, name=name, policy=policy, actions=actions, enabled=enabled
            )
        place = names.place(entry.place)
        return automations.create(connection, name, place, policy, actions, enabled=enabled)


def _backfill_field(since: Micros | None) -> JsonObject:
    return {} if since is None else {"backfill_from": writing.moment_text(since)}
