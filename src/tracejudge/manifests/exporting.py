"""What the server has, as a file that `apply` finds nothing to change in."""

from collections import Counter
from itertools import count
from typing import Any

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.jsontext import JsonObject
from tracejudge.manifests import inventory, writing
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.kinds import TARGETS, WATCHERS
from tracejudge.manifests.kinds.base import Kind, Scene
from tracejudge.manifests.names import Names
from tracejudge.rules.workspace import Workspace


def export(connection: Connection, workspace: Workspace, *, is_editor: bool = True) -> JsonObject:
    """Ids are written only where a name is not enough. Only editors see destinations."""
    stored = inventory.take(connection, workspace)
    scene, placeholders = Scene(workspace, stored, Names(stored)), Placeholders()
    labels = _labels(stored.evaluators)
    for id, label in labels.items():
        scene.names.give("evaluators", id, label)
    sections: JsonObject = {"evaluators": _evaluators(scene, labels, placeholders), "rules": []}
    for kind in (*TARGETS, *WATCHERS):
        is_visible = is_editor or not kind.is_for_admins
        if is_visible and (entries := _entries(kind(scene), placeholders)):
            sections[kind.section] = entries
    return sections


def _entries(kind: Kind[Any, Any], placeholders: Placeholders) -> list[JsonObject]:
    stored = kind.stored()
    entries = {id: kind.entry_of(each) for id, each in stored.items()}
    namesakes = Counter((entry.name, entry.place) for entry in entries.values())
    return [
        writing.without_nulls(entry.heading(id if namesakes[entry.name, entry.place] > 1 else None))
        | kind.exported(stored[id], placeholders)
        for id, entry in entries.items()
    ]


def _labels(evaluators: list[Evaluator]) -> dict[str, str]:
    """Each evaluator's key in the file, by id: its name, numbered if an older one has it too."""
    taken = {evaluator.name for evaluator in evaluators}
    labels, seen = {}, set()
    for evaluator in evaluators:
        label = evaluator.name
        if label in seen:
            numbered = (f"{label[:100]} ({n})" for n in count(2))
            label = next(each for each in numbered if each not in taken)
        seen.add(label)
        taken.add(label)
        labels[evaluator.id] = label
    return labels


def _evaluators(scene: Scene, labels: dict[str, str], placeholders: Placeholders) -> JsonObject:
    stored = scene.inventory
    namesakes = Counter(evaluator.name for evaluator in stored.evaluators)
    entries = {}
    for evaluator in stored.evaluators:
        label, definition = labels[evaluator.id], stored.definitions[evaluator.id]
        variables = {header: placeholders.new(label, header) for header in definition.headers}
        identity = {"name": evaluator.name, "id": evaluator.id}
        fields = writing.evaluator_fields(definition, variables, scene.names.all("queues"))
        entries[label] = identity | fields if namesakes[evaluator.name] > 1 else fields
    return entries
