"""The server's evaluators and rules as a file that `apply` finds nothing to change in."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count

from sqlalchemy import Connection

from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Rule
from tracejudge.manifests import headers, inventory, writing
from tracejudge.manifests.inventory import Inventory
from tracejudge.rules.workspace import Workspace


def export(connection: Connection, workspace: Workspace) -> JsonObject:
    """Ids are written only where a name is not enough."""
    stored = inventory.take(connection, workspace)
    labels = _labels(stored.evaluators)
    namesakes = Counter((rule.name, stored.place_of(rule)) for rule in stored.rules)
    return {
        "evaluators": _evaluators(stored, labels),
        "rules": [
            _rule(stored, rule, labels, namesakes[rule.name, stored.place_of(rule)] > 1)
            for rule in stored.rules
        ],
    }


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


def _evaluators(stored: Inventory, labels: dict[str, str]) -> JsonObject:
    namesakes = Counter(evaluator.name for evaluator in stored.evaluators)
    entries = {}
    variables: set[str] = set()
    for evaluator in stored.evaluators:
        label, definition = labels[evaluator.id], stored.definitions[evaluator.id]
        placeholders = {}
        for header in definition.judge.headers:
            stem = headers.variable_for(label, header) or "HEADER"
            variable = _first_free((f"{stem}_{n}" if n > 1 else stem for n in count(1)), variables)
            variables.add(variable)
            placeholders[header] = f"${{{variable}}}"
        identity = {"name": evaluator.name, "id": evaluator.id}
        fields = writing.evaluator_fields(definition, placeholders)
        entries[label] = identity | fields if namesakes[evaluator.name] > 1 else fields
    return entries


def _rule(stored: Inventory, rule: Rule, labels: dict[str, str], needs_id: bool) -> JsonObject:
    label, place = labels[rule.evaluator.id], stored.place_of(rule)
    dates = [each.since for each in stored.backfills[rule.pk] if each.status != "cancelled"]
    fields = {
        "name": None if rule.name == label else rule.name,
        "id": rule.id if needs_id else None,
        "evaluator": label,
        place.kind: place.name,
        **writing.policy_fields(rule.policy, paused=not rule.enabled),
        "backfill_from": writing.moment_text(min(dates)) if dates else None,
    }
    return writing.without_nulls(fields)


def _first_free(candidates: Iterable[str], taken: Collection[str]) -> str:
    return next(candidate for candidate in candidates if candidate not in taken)
