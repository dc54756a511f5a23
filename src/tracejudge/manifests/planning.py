"""What it would take to bring the server in line with a file. Nothing here reads or writes."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.rules import Rule
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.entries import RuleEntry
from tracejudge.manifests.inventory import Inventory, NamedPlace
from tracejudge.manifests.loading import Source
from tracejudge.manifests.matching import match
from tracejudge.manifests.problems import MOST_PROBLEMS, Path, Problem
from tracejudge.rules import editing


@dataclass(frozen=True)
class EvaluatorStep:
    name: str
    definition: Definition
    stored: Evaluator | None
    needs_saving: bool
    """It is new, or its definition differs from the stored one."""

    @property
    def is_renamed(self) -> bool:
        return self.stored is not None and self.stored.name != self.name

    @property
    def is_change(self) -> bool:
        return self.needs_saving or self.is_renamed


@dataclass(frozen=True)
class RuleStep:
    entry: RuleEntry
    place: NamedPlace
    stored: Rule | None
    backfill_from: clock.Micros | None
    """Set if a backfill is to start."""

    @property
    def is_edited(self) -> bool:
        entry, rule = self.entry, self.stored
        wanted = entry.display_name, entry.policy, not entry.paused
        return rule is not None and (rule.name, rule.policy, rule.enabled) != wanted

    @property
    def is_change(self) -> bool:
        return not self.stored or self.is_edited or self.backfill_from is not None


class Plan:
    """It must not be carried out if it has `problems`."""

    def __init__(
        self, source: Source, stored: Inventory, variables: Mapping[str, str], *, prune: bool
    ) -> None:
        self.stored = stored
        self.problems: list[Problem] = []
        self.evaluators: dict[str, EvaluatorStep] = {}
        """By their key in the file. Those that its rules only refer to are here too."""
        self.rules: dict[int, RuleStep] = {}
        """By their index in the file."""
        self._source = source
        self._plan_evaluators(variables)
        self._plan_rules()

        # Only the kinds of thing that the file has a section for are pruned.
        pruned = source.manifest.model_fields_set if prune else set()
        named = {step.stored.id for step in self.rules.values() if step.stored}
        absent = [rule for rule in stored.rules if rule.id not in named]
        self.deleted_rules, self.other_rules = (absent, []) if "rules" in pruned else ([], absent)
        self._check_other_rules()

        named = {step.stored.id for step in self.evaluators.values() if step.stored}
        used = {rule.evaluator.id for rule in self.other_rules}
        self.deleted_evaluators: list[Evaluator] = []
        self.other_evaluators: list[Evaluator] = []
        for evaluator in stored.evaluators:
            if evaluator.id not in named:
                goes = "evaluators" in pruned and evaluator.id not in used
                (self.deleted_evaluators if goes else self.other_evaluators).append(evaluator)

    @property
    def is_empty(self) -> bool:
        steps: list[EvaluatorStep | RuleStep] = [*self.evaluators.values(), *self.rules.values()]
        deletions = self.deleted_rules or self.deleted_evaluators
        return not deletions and not any(step.is_change for step in steps)

    @property
    def new_places(self) -> list[NamedPlace]:
        places = dict.fromkeys(step.place for step in self.rules.values())
        return [place for place in places if place not in self.stored.places]

    @contextmanager
    def checking(self, *path: str | int) -> Iterator[None]:
        """Notes an Invalid as a problem at that place in the file, and goes on."""
        try:
            yield
        except Invalid as error:
            self._note(path, str(error))

    def _note(self, path: Path, message: str) -> None:
        self.problems.append(self._source.document.problem(path, message))

    def _plan_evaluators(self, variables: Mapping[str, str]) -> None:
        entries = self._source.manifest.evaluators or {}
        by_id = {evaluator.id: evaluator for evaluator in self.stored.evaluators}
        wanted = {label: (entry.id, entry.name or label) for label, entry in entries.items()}
        matched, ambiguous = match(wanted, {id: each.name for id, each in by_id.items()})
        for label, ids in ambiguous.items():
            self._note(("evaluators", label), _which_one("evaluator", ids))
        for label, entry in entries.items():
            id = matched.get(label, "")
            before, definition = self.stored.definitions.get(id), entry.definition
            with self.checking("evaluators", label, "judge", "headers"):
                judge = headers.filled(entry.judge, before.judge if before else None, variables)
                definition = definition.model_copy(update={"judge": judge})
            is_same = before is not None and _spelling(before) == _spelling(definition)
            name = entry.name or label
            self.evaluators[label] = EvaluatorStep(name, definition, by_id.get(id), not is_same)

    def _evaluator_for(self, label: str) -> EvaluatorStep:
        if label not in self.evaluators:
            in_file = {step.stored.id for step in self.evaluators.values() if step.stored}
            others = [each for each in self.stored.evaluators if each.id not in in_file]
            found = [each for each in others if each.name == label]
            if len(found) > 1:
                raise Invalid(
                    f"The server has {len(found)} evaluators with this name. Define the one that "
                    "you mean in this file, with its `id`, as `tracejudge export` shows it."
                )
            if not found:
                names = [*self.evaluators, *(each.name for each in others)]
                hint = did_you_mean(label, names) if len(self.problems) < MOST_PROBLEMS else ""
                raise Invalid(f"There is no evaluator named '{label[:100]}'. {hint}".strip())
            definition = self.stored.definitions[found[0].id]
            self.evaluators[label] = EvaluatorStep(label, definition, found[0], False)
        return self.evaluators[label]

    def _plan_rules(self) -> None:
        entries = self._source.manifest.rules or []
        by_id = {rule.id: rule for rule in self.stored.rules}
        # A rule's place, evaluator and unit never change, so they are part of what it is known by.
        natures = {
            rule.id: (self.stored.place_of(rule), rule.evaluator.id, rule.policy.threads)
            for rule in self.stored.rules
        }
        wanted: dict[int, tuple[str | None, Hashable]] = {}
        for index, entry in enumerate(entries):
            with self.checking("rules", index, "evaluator"):
                step = self._evaluator_for(entry.evaluator)
                nature = _place(entry), step.stored and step.stored.id, entry.threads
                id = entry.id if natures.get(entry.id or "") == nature else None
                wanted[index] = id, (entry.display_name, nature)
                editing.check_fit(step.definition, entry.policy, on_dataset=bool(entry.dataset))
        matched, ambiguous = match(wanted, {id: (by_id[id].name, natures[id]) for id in by_id})
        for index in wanted:
            entry, rule = entries[index], by_id.get(matched.get(index, ""))
            if index in ambiguous:
                self._note(("rules", index), _which_one("rule", ambiguous[index]))
                continue
            since = None
            with self.checking("rules", index, "backfill_from"):
                since = self._backfill_to_start(entry, rule)
            self.rules[index] = RuleStep(entry, _place(entry), rule, since)

    def _backfill_to_start(self, entry: RuleEntry, rule: Rule | None) -> clock.Micros | None:
        if entry.backfill_from is None:
            return None
        since = clock.from_datetime(entry.backfill_from)
        earlier = self.stored.backfills[rule.pk] if rule else []
        # One that somebody cancelled stays cancelled.
        if any(b.since == since or (b.since < since and b.status != "cancelled") for b in earlier):
            return None
        if any(backfill.status == "running" for backfill in earlier):
            raise Invalid("This rule has a backfill running. Cancel it, or wait for it to end.")
        return since

    def _check_other_rules(self) -> None:
        """Rules that the file leaves alone must not be duplicated by it, nor broken."""
        new: dict[Hashable, int] = {}
        revised = {}
        for index, step in self.rules.items():
            if not step.stored:
                new |= {step.entry.id: index, (step.entry.display_name, step.place): index}
        for label, evaluator in self.evaluators.items():
            if evaluator.stored and evaluator.needs_saving:
                revised[evaluator.stored.id] = label
        for rule in self.other_rules:
            successor = new.get(rule.id, new.get((rule.name, self.stored.place_of(rule))))
            if successor is not None:
                self._note(("rules", successor), _CANNOT_CHANGE)
            elif rule.evaluator.id in revised:
                label = revised[rule.evaluator.id]
                definition = self.evaluators[label].definition
                try:
                    editing.check_fit(definition, rule.policy, on_dataset=bool(rule.dataset_id))
                except Invalid as error:
                    message = f"For the server's rule '{rule.name}': {error}"
                    self._note(("evaluators", label, "state"), message)


_CANNOT_CHANGE = (
    "The server has this rule with another evaluator, place or `threads`, which a rule cannot "
    "change. Give this one a new name, or replace the old one with --prune."
)


def _place(entry: RuleEntry) -> NamedPlace:
    if entry.project:
        return NamedPlace("project", entry.project)
    return NamedPlace("dataset", entry.dataset or "")


def _spelling(definition: Definition) -> str:
    """Definitions that a file spells alike are the same. The order of questions counts."""
    return repr(
        writing.evaluator_fields(definition, dict(sorted(definition.judge.headers.items())))
    )


def _which_one(kind: str, ids: list[str]) -> str:
    return (
        f"It is not clear which of the server's {kind}s with this name is meant. Give the `id` of "
        f"one: {', '.join(ids[:10])}. `tracejudge export` shows them."
    )
