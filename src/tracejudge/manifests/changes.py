"""A plan as a person reviews it: one change for each thing, with its lines before and after."""

import difflib
from collections.abc import Iterator, Mapping, Sequence

from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.evaluator_plan import EvaluatorStep
from tracejudge.manifests.planning import Plan
from tracejudge.manifests.problems import Path
from tracejudge.manifests.report import Action, Change
from tracejudge.manifests.sections import Section

_CONTEXT_LINES = 3
_MOST_SUGGESTIONS = 20
_VERBS = {"rule": "judge", "automation": "act on"}


def changes_in(
    plan: Plan, notices: Mapping[str, Sequence[str]], estimates: Mapping[Path, int]
) -> Iterator[Change]:
    """`notices` is by evaluator key, and `estimates` of backfills by place in the file."""
    for section in plan.sections:
        kind = section.kind
        for id, entry in section.deleted.items():
            place = entry.place and entry.place.fields
            notes = [kind.deletion_note, *_left_watching(plan, id)]
            yield Change("delete", kind.noun, entry.name, place, notes=notes)
    for evaluator in plan.evaluators.deleted:
        yield Change("delete", "evaluator", evaluator.name)
    for number, (noun, name) in enumerate(plan.new_places):
        others = (place.name for place in plan.stored.places if place.kind == noun)
        hint = did_you_mean(name, others) if number < _MOST_SUGGESTIONS else ""
        yield Change("create", noun, name, notes=[hint] if hint else [])
    for section in plan.targets:
        yield from _section_changes(section, estimates)
    for label, step in plan.evaluators.steps.items():
        if step.is_change:
            yield _evaluator_change(plan, step, notices.get(label, ()))
    for section in plan.watchers:
        yield from _section_changes(section, estimates)


def _left_watching(plan: Plan, rule_id: str) -> Iterator[str]:
    for alert in plan.stored.alerts:
        if alert.definition.rule_id == rule_id and plan.leaves_alone(alert.id):
            yield f"The alert '{alert.definition.name}' watches it, and is not in the file."


def _section_changes(section: Section, estimates: Mapping[Path, int]) -> Iterator[Change]:
    for index, step in section.steps.items():
        entry, estimate = step.entry, estimates.get((section.kind.section, index))
        notes = []
        if estimate is not None:
            units, verb = "Threads" if entry.threads else "Runs", _VERBS[section.kind.noun]
            notes.append(f"{units} for the backfill to {verb}: {estimate:,}.")
        action: Action = "update" if step.stored else "create"
        place, diff = entry.place and entry.place.fields, _diff(step.before, step.after)
        yield Change(action, section.kind.noun, entry.name, place, diff, notes)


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
            f"It also applies to the {'automation' if rule.automation_id else 'rule'} "
            f"'{rule.name}', which is not in the file."
            for rule in (*plan.stored.rules, *plan.stored.companions)
            if rule.evaluator.id == step.stored.id
            and plan.leaves_alone(rule.automation_id or rule.id)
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


def _diff(before: JsonObject, after: JsonObject) -> list[str]:
    old, new = (
        writing.to_yaml(fields).splitlines() if fields else [] for fields in (before, after)
    )
    hunks = list(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""))[3:]
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in hunks]
