"""Alerts, each known by its name and its project."""

from sqlalchemy import Connection

from tracejudge.alerts import editing
from tracejudge.domain.alerts import Alert, Definition
from tracejudge.domain.errors import Invalid
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.named_entries import AlertEntry
from tracejudge.store.judging import rules


class Alerts(Kind[AlertEntry, Alert]):
    section, noun = "alerts", "alert"
    deletion_note = "Its history goes with it. If it is firing, its receivers hear that it is over."

    def stored(self) -> dict[str, Alert]:
        return {alert.id: alert for alert in self.scene.inventory.alerts}

    def entry_of(self, stored: Alert) -> AlertEntry:
        definition, names = stored.definition, self.scene.names
        return AlertEntry.model_construct(
            name=definition.name,
            project=stored.project_name,
            description=definition.description,
            rule=definition.rule_id and names.of("rules", definition.rule_id),
            destinations=[names.of("destinations", id) for id in definition.destinations],
            paused=not definition.enabled,
            **definition.condition.model_dump(exclude={"rule_id"}),
        )

    def save(self, connection: Connection, step: Step[AlertEntry, Alert], estimate: int) -> str:
        entry, names = step.entry, self.scene.names
        project_id = names.id_of("projects", entry.project)
        definition = Definition(
            rule_id=entry.rule and _rule_id(connection, project_id, entry.rule),
            destinations=tuple(names.id_of("destinations", name) for name in entry.destinations),
            enabled=not entry.paused,
            **entry.model_dump(
                include=Definition.model_fields.keys() - {"rule_id", "destinations"}
            ),
        )
        if step.stored:
            return editing.update(connection, step.id, definition).id
        return editing.create(connection, project_id, definition).id

    def delete(self, connection: Connection, id: str) -> None:
        editing.delete(connection, self.scene.workspace.links, id)


def _rule_id(connection: Connection, project_id: str, name: str) -> str:
    known = rules.search(connection, project_id=project_id)
    found = [rule.id for rule in known if name in (rule.name, rule.id)]
    if not found:
        hint = did_you_mean(name, [rule.name for rule in known])
        raise Invalid(f"The project has no rule named '{name[:100]}'. {hint}".strip())
    if len(found) > 1:
        raise Invalid(f"Several rules have this name. Give the id of one: {', '.join(found[:10])}.")
    return found[0]
