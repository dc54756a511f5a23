"""Automations, each known by its name and its project or dataset."""

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Automation
from tracejudge.manifests import writing
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.named_entries import ActionsEntry, AutomationEntry
from tracejudge.rules.automations import editing
from tracejudge.store import backfills, rules

_Step = Step[AutomationEntry, Automation]


class Automations(Kind[AutomationEntry, Automation]):
    section, noun = "automations", "automation"
    deletion_note = "Its log and its deliveries go with it. Examples and review items stay."

    def stored(self) -> dict[str, Automation]:
        return {each.id: each for each in self.scene.inventory.automations}

    def entry_of(self, stored: Automation) -> AutomationEntry:
        actions, names, place = (
            stored.actions,
            self.scene.names,
            self.scene.inventory.place_of(stored),
        )
        named = ActionsEntry.model_construct(
            queue=actions.queue_id and names.of("queues", actions.queue_id),
            dataset=actions.dataset_id and names.of("datasets", actions.dataset_id),
            webhooks=[names.of("destinations", id) for id in actions.destination_ids],
            evaluator=actions.evaluator_id and names.of("evaluators", actions.evaluator_id),
            **actions.model_dump(include=set(ActionsEntry.model_fields)),
        )
        fields: JsonObject = dict(stored.policy) | place.fields
        return AutomationEntry.model_construct(
            name=stored.name, actions=named, paused=not stored.enabled, **fields
        )

    def exported(self, stored: Automation, placeholders: Placeholders) -> JsonObject:
        return self.entry_of(stored).fields() | _backfill(self.scene.inventory.backfilled(stored))

    def compared(
        self, entry: AutomationEntry, stored: Automation | None
    ) -> tuple[JsonObject, JsonObject]:
        before, after = super().compared(entry, stored)
        return before, after | _backfill(self.scene.inventory.backfill_to_start(entry, stored))

    def estimate(self, connection: Connection, step: _Step) -> int | None:
        inventory = self.scene.inventory
        since = inventory.backfill_to_start(step.entry, step.stored)
        if since is None:
            return None
        return inventory.estimate(connection, step.entry, step.stored, since)

    def save(self, connection: Connection, step: _Step, estimate: int) -> str:
        entry, named, names = step.entry, step.entry.actions, self.scene.names
        actions = named.with_ids(
            named.queue and names.id_of("queues", named.queue),
            named.dataset and names.id_of("datasets", named.dataset),
            [names.id_of("destinations", name) for name in named.webhooks],
            named.evaluator and names.id_of("evaluators", named.evaluator),
        )
        name, policy, enabled = entry.name, entry.policy, not entry.paused
        if step.stored:
            saved = editing.change(
                connection, step.stored, name=name, policy=policy, actions=actions, enabled=enabled
            )
        else:
            place = names.place(entry.place)
            saved = editing.create(connection, name, place, policy, actions, enabled=enabled)
        if (since := self.scene.inventory.backfill_to_start(entry, step.stored)) is not None:
            backfills.start(connection, saved.pk, since, estimate)
        return saved.id

    def delete(self, connection: Connection, id: str) -> None:
        rules.delete(connection, id)


def _backfill(since: Micros | None) -> JsonObject:
    return {} if since is None else {"backfill_from": writing.moment_text(since)}
