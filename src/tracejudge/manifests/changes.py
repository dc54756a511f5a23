"""A plan as a person reviews it: one change for each thing, with its lines before and after."""

import difflib
from collections.abc import Iterator, Mapping, Sequence

from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Rule
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.planning import Plan
from tracejudge.manifests.problems import Path
from tracejudge.manifests.report import Action, Change
from tracejudge.manifests.sections import Section
from tracejudge.manifests.steps import EvaluatorStep, RuleStep

_CONTEXT_LINES = 3
_MOST_SUGGESTIONS = 20


def changes_in(
    plan: Plan, notices: Mapping[str, Sequence[str]], estimates: Mapping[Path, int]
) -> Iterator[Change]:
    """`notices` is by evaluator key, and `estimates` of backfills by place in the file."""
    for section in plan.sections:
        kind = section.kind
        for entry in section.deleted.values():
            place = entry.place and entry.place.fields
            yield Change("delete", kind.noun, entry.name, place, notes=[kind.deletion_note])
    for rule in plan.deleted_rules:
        note = "Its log and its queued work go with it. Its feedback stays."
        yield Change("delete", "rule", rule.name, plan.stored.place_of(rule).fields, notes=[note])
    for evaluator in plan.deleted_evaluators:
        yield Change("delete", "evaluator", evaluator.name)
    for number, (noun, name) in enumerate(plan.new_places):
        others = (place.name for place in plan.stored.places if place.kind == noun)
        hint = did_you_mean(name, others) if number < _MOST_SUGGESTIONS else ""
        yield Change("create", noun, name, notes=[hint] if hint else [])
    for section in plan.targets:
        yield from _section_changes(section, estimates)
    for label, step in plan.evaluators.items():
        if step.is_change:
            yield _evaluator_change(plan, step, notices.get(label, ()))
    for index, rule_step in plan.rules.items():
        if rule_step.is_change:
            yield _rule_change(rule_step, estimates.get(("rules", index), 0))
    for section in plan.watchers:
        yield from _section_changes(section, estimates)


def _section_changes(section: Section, estimates: Mapping[Path, int]) -> Iterator[Change]:
    for index, step in section.steps.items():
        entry, estimate = step.entry, estimates.get((section.kind.section, index))
        notes = [] if estimate is None else [_backfill_note(entry.threads, "act on", estimate)]
        action: Action = "update" if step.stored else "create"
        place, diff = entry.place and entry.place.fields, _diff(step.before, step.after)
        yield Change(action, section.kind.noun, entry.name, place, diff, notes)


def _backfill_note(threads: bool, verb: str, estimate: int) -> str:
    return f"{'Threads' if threads else 'Runs'} for the backfill to {verb}: {estimate:,}."


def _evaluator_change(plan: Plan, step: EvaluatorStep, notices: Sequence[str]) -> Change:
    queues = plan.names.all("queues")
    if not step.stored:
        diff = _diff({}, shown(step.definition, step.definition, queues))
        return Change("create", "evaluator", step.name, None, diff, notices)
    stored = plan.stored.definitions[step.stored.id]
    before, after = shown(stored, stored, queues), shown(step.definition, stored, queues)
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
    return _diff(shown(before, before), shown(after, before))


def shown(
    definition: Definition, stored: Definition, queue_names: Mapping[str, str] = {}
) -> JsonObject:
    """With its corrections, which no file has, but which a version can gain or lose."""
    hidden = headers.hidden(definition.headers, stored.headers)
    fields = writing.evaluator_fields(definition, hidden, queue_names)
    fits = {key: f"fit {used.fit_id}" for key, used in definition.corrections.items()}
    return fields | ({"corrections": fits} if fits else {})


def _rule_change(step: RuleStep, estimate: int) -> Change:
    entry, notes = step.entry, []
    after = {"evaluator": entry.evaluator}
    before = after | _rule_fields(step.stored) if step.stored else {}
    after |= writing.policy_fields(entry.policy, paused=entry.paused)
    if step.stored and step.stored.name != entry.display_name:
        before, after = {"name": step.stored.name} | before, {"name": entry.display_name} | after
    if step.backfill_from is not None:
        after["backfill_from"] = writing.moment_text(step.backfill_from)
        notes.append(_backfill_note(entry.threads, "judge", estimate))
    action: Action = "update" if step.stored else "create"
    diff = _diff(before, after)
    return Change(action, "rule", entry.display_name, entry.place.fields, diff, notes)


def _rule_fields(rule: Rule) -> JsonObject:
    return writing.policy_fields(rule.policy, paused=not rule.enabled)


def _diff(before: JsonObject, after: JsonObject) -> list[str]:
    old, new = (
        writing.to_yaml(fields).splitlines() if fields else [] for fields in (before, after)
    )
    hunks = list(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""))[3:]
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in hunks]
