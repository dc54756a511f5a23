"""What the server has, as a file that `apply` finds nothing to change in."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Rule
from tracejudge.manifests import inventory, writing
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.inventory import Inventory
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
    namesakes = Counter((rule.name, stored.place_of(rule)) for rule in stored.rules)
    sections = {
        "evaluators": _evaluators(scene, labels, placeholders),
        "rules": [
            _rule(stored, rule, labels, namesakes[rule.name, stored.place_of(rule)] > 1)
            for rule in stored.rules
        ],
    }
    visible = (kind for kind in (*TARGETS, *WATCHERS) if is_editor or not kind.is_for_admins)
    listed = {kind.section: _entries(kind(scene), placeholders) for kind in visible}
    return sections | {section: entries for section, entries in listed.items() if entries}


def _entries(kind: Kind[Any, Any], placeholders: Placeholders) -> list[JsonObject]:
    stored = kind.stored()
    entries = {id: kind.entry_of(each) for id, each in stored.items()}
    namesakes = Counter((entry.name, entry.place) for entry in entries.values())
    return [
        {"name": entry.name}
        | ({"id": id} if namesakes[entry.name, entry.place] > 1 else {})
        | (entry.place.fields if entry.place else {})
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
            label = _first_free((f"{label[:100]} ({n})" for n in count(2)), taken)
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


def _rule(stored: Inventory, rule: Rule, labels: dict[str, str], needs_id: bool) -> JsonObject:
    label, place = labels[rule.evaluator.id], stored.place_of(rule)
    since = stored.backfilled(rule)
    fields = {
        "name": None if rule.name == label else rule.name,
        "id": rule.id if needs_id else None,
        "evaluator": label,
        place.kind: place.name,
        **writing.policy_fields(rule.policy, paused=not rule.enabled),
        "backfill_from": None if since is None else writing.moment_text(since),
    }
    return writing.without_nulls(fields)


def _first_free(candidates: Iterable[str], taken: Collection[str]) -> str:
    return next(candidate for candidate in candidates if candidate not in taken)
