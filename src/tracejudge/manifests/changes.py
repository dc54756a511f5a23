"""A plan as a person reviews it: one change for each thing, with its lines before and after."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Rule
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.inventory import NamedPlace
from tracejudge.manifests.planning import EvaluatorStep, Plan, RuleStep

Action: TypeAlias = Literal["create", "update", "delete"]

_CONTEXT_LINES = 3
_MOST_SUGGESTIONS = 20


@dataclass(frozen=True)
class Change:
    action: Action
    kind: Literal["project", "dataset", "evaluator", "rule"]
    name: str
    place: dict[str, str] | None = None
    """For a rule: `{"project": name}` or `{"dataset": name}`."""
    diff: Sequence[str] = ()
    """Lines of YAML, each after "+ ", "- " or two spaces."""
    notes: Sequence[str] = ()


def changes_in(
    plan: Plan, notices: Mapping[str, Sequence[str]], estimates: Mapping[int, int]
) -> Iterator[Change]:
    """`notices` is by evaluator key, and `estimates` of backfills by rule index."""
    for rule in plan.deleted_rules:
        note = "Its log and its queued work go with it. Its feedback stays."
        yield Change("delete", "rule", rule.name, _where(plan.stored.place_of(rule)), notes=[note])
    for evaluator in plan.deleted_evaluators:
        yield Change("delete", "evaluator", evaluator.name)
    for number, (kind, name) in enumerate(plan.new_places):
        others = (place.name for place in plan.stored.places if place.kind == kind)
        hint = did_you_mean(name, others) if number < _MOST_SUGGESTIONS else ""
        yield Change("create", kind, name, notes=[hint] if hint else [])
    for label, step in plan.evaluators.items():
        if step.is_change:
            yield _evaluator_change(plan, step, notices.get(label, ()))
    for index, rule_step in plan.rules.items():
        if rule_step.is_change:
            yield _rule_change(rule_step, estimates.get(index, 0))


def _evaluator_change(plan: Plan, step: EvaluatorStep, notices: Sequence[str]) -> Change:
    if not step.stored:
        diff = _diff({}, _shown(step.definition, step.definition))
        return Change("create", "evaluator", step.name, None, diff, notices)
    stored = plan.stored.definitions[step.stored.id]
    before, after = _shown(stored, stored), _shown(step.definition, stored)
    if step.is_renamed:
        before, after = {"name": step.stored.name} | before, {"name": step.name} | after
    notes = list(notices)
    if step.needs_saving:
        notes.append(f"The edit is version {step.stored.version + 1}.")
        notes += (
            f"It also applies to the rule '{rule.name}', which is not in the file."
            for rule in plan.other_rules
            if rule.evaluator.id == step.stored.id
        )
    return Change("update", "evaluator", step.name, None, _diff(before, after), notes)


def difference(before: Definition, after: Definition) -> list[str]:
    """Between two versions of an evaluator, in the form of `Change.diff`."""
    return _diff(_shown(before, before), _shown(after, before))


def _shown(definition: Definition, stored: Definition) -> JsonObject:
    hidden = headers.hidden(definition.judge.headers, stored.judge.headers)
    return writing.evaluator_fields(definition, hidden)


def _rule_change(step: RuleStep, estimate: int) -> Change:
    entry, notes = step.entry, []
    after = {"evaluator": entry.evaluator}
    before = after | _rule_fields(step.stored) if step.stored else {}
    after |= writing.policy_fields(entry.policy, paused=entry.paused)
    if step.stored and step.stored.name != entry.display_name:
        before, after = {"name": step.stored.name} | before, {"name": entry.display_name} | after
    if step.backfill_from is not None:
        after["backfill_from"] = writing.moment_text(step.backfill_from)
        unit = "Threads" if entry.threads else "Runs"
        notes.append(f"{unit} for the backfill to judge: {estimate:,}.")
    action: Action = "update" if step.stored else "create"
    diff = _diff(before, after)
    return Change(action, "rule", entry.display_name, _where(step.place), diff, notes)


def _rule_fields(rule: Rule) -> JsonObject:
    return writing.policy_fields(rule.policy, paused=not rule.enabled)


def _where(place: NamedPlace) -> dict[str, str]:
    return {place.kind: place.name}


def _diff(before: JsonObject, after: JsonObject) -> list[str]:
    old, new = (
        writing.to_yaml(fields).splitlines() if fields else [] for fields in (before, after)
    )
    hunks = list(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""))[3:]
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in hunks]
