"""What it would take to bring the server in line with a file. Nothing here reads or writes."""

from collections.abc import Hashable, Mapping

from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.learning import Escalation
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.entries import EvaluatorEntry
from tracejudge.manifests.kinds import TARGETS, WATCHERS
from tracejudge.manifests.kinds.base import Scene
from tracejudge.manifests.loading import Source
from tracejudge.manifests.matching import match, which_one
from tracejudge.manifests.problems import MOST_PROBLEMS, Problems
from tracejudge.manifests.sections import Section
from tracejudge.manifests.steps import EvaluatorStep, RuleStep
from tracejudge.manifests.values import NamedPlace
from tracejudge.rules import editing


class Plan:
    """It must not be carried out if it has `problems`."""

    def __init__(self, source: Source, scene: Scene, *, prune: bool) -> None:
        self.stored, self.names = scene.inventory, scene.names
        self.problems = Problems(source.document.problem)
        self.evaluators: dict[str, EvaluatorStep] = {}
        """By their key in the file. Those that the file only refers to are here too."""
        self.rules: dict[int, RuleStep] = {}
        """By their index in the file."""
        self._source = source
        # Only the kinds of thing that the file has a section for are pruned.
        pruned = source.manifest.model_fields_set if prune else set()

        self.targets = [Section(k(scene), source, self.problems, prune=prune) for k in TARGETS]
        self._plan_evaluators(scene.variables)
        self._plan_rules()
        named = {step.stored.id for step in self.rules.values() if step.stored}
        absent = [rule for rule in self.stored.rules if rule.id not in named]
        self.deleted_rules, self.other_rules = (absent, []) if "rules" in pruned else ([], absent)
        self._check_other_rules()
        self._name_evaluators_and_rules()
        self.watchers = [Section(k(scene), source, self.problems, prune=prune) for k in WATCHERS]
        self._check_references()

        self.deleted_evaluators: list[Evaluator] = []
        self.other_evaluators: list[Evaluator] = []
        self._prune_unused(are_evaluators_pruned="evaluators" in pruned)

    @property
    def sections(self) -> list[Section]:
        return self.targets + self.watchers

    @property
    def is_empty(self) -> bool:
        steps: list[EvaluatorStep | RuleStep] = [*self.evaluators.values(), *self.rules.values()]
        deletions = self.deleted_rules or self.deleted_evaluators
        others = any(section.steps or section.deleted for section in self.sections)
        return not (deletions or others or any(step.is_change for step in steps))

    @property
    def new_places(self) -> list[NamedPlace]:
        places = [step.entry.place for step in self.rules.values()]
        for entry in (step.entry for each in self.watchers for step in each.steps.values()):
            targets = (to.name for to in entry.references() if to.section == "datasets")
            places += [entry.place, *(NamedPlace("dataset", name) for name in targets)]
        return [place for place in dict.fromkeys(places) if place not in self.stored.places]

    def _name_evaluators_and_rules(self) -> None:
        for index, entry in enumerate(self._source.manifest.automations or ()):
            if entry.actions.evaluator:
                with self.problems.checking("automations", index, "actions", "evaluator"):
                    self._evaluator_for(entry.actions.evaluator)
        for label, step in self.evaluators.items():
            if step.stored:
                self.names.give("evaluators", step.stored.id, label)
        for rule in self.deleted_rules:
            self.names.forget("rules", rule.id)
        for each in self.rules.values():
            if each.stored and each.stored.name != each.entry.display_name:
                self.names.give("rules", each.stored.id, each.entry.display_name)

    def _check_references(self) -> None:
        targets = {section.kind.section for section in self.targets}
        for section in self.watchers:
            for index, step in section.steps.items():
                for to in (to for to in step.entry.references() if to.section in targets):
                    with self.problems.checking(section.kind.section, index, *to.path):
                        suggest = len(self.problems) < MOST_PROBLEMS
                        self.names.id_of(to.section, to.name, suggest=suggest)

    def _prune_unused(self, *, are_evaluators_pruned: bool) -> None:
        for section in self.watchers:
            section.prune(used=())
        used = {(to.section, to.name) for section in self.watchers for to in section.references()}
        used |= {("evaluators", rule.evaluator.id) for rule in self.other_rules}
        named = {step.stored.id for step in self.evaluators.values() if step.stored}
        for evaluator in (each for each in self.stored.evaluators if each.id not in named):
            goes = are_evaluators_pruned and ("evaluators", evaluator.id) not in used
            (self.deleted_evaluators if goes else self.other_evaluators).append(evaluator)
        staying = [step.definition for step in self.evaluators.values()]
        for definition in staying + [each.definition for each in self.other_evaluators]:
            if (escalation := definition.escalation) and escalation.queue_id:
                used.add(("queues", self.names.of("queues", escalation.queue_id)))
        for section in self.targets:
            section.prune(used)

    def _plan_evaluators(self, variables: Mapping[str, str]) -> None:
        entries = self._source.manifest.evaluators or {}
        by_id = {evaluator.id: evaluator for evaluator in self.stored.evaluators}
        wanted = {label: (entry.id, entry.name or label) for label, entry in entries.items()}
        matched, ambiguous = match(wanted, {id: each.name for id, each in by_id.items()})
        for label, ids in ambiguous.items():
            self.problems.note(("evaluators", label), which_one("evaluator", ids))
        for label, entry in entries.items():
            id = matched.get(label, "")
            before = self.stored.definitions.get(id)
            definition = self._definition(label, entry, before, variables)
            is_same = before is not None and _spelling(before) == _spelling(definition)
            name = entry.name or label
            self.evaluators[label] = EvaluatorStep(name, definition, by_id.get(id), not is_same)

    def _definition(
        self,
        label: str,
        entry: EvaluatorEntry,
        before: Definition | None,
        variables: Mapping[str, str],
    ) -> Definition:
        said: dict[str, object] = {}
        with self.problems.checking("evaluators", label, "judge", "headers"):
            said["judge"] = headers.filled(entry.judge, before.judge if before else None, variables)
        if "student" in entry.model_fields_set:
            said["student"] = entry.student
        if written := entry.escalation:
            with self.problems.checking("evaluators", label, "escalation"):
                second = before.second_judge if before else None
                said["escalation"] = Escalation(
                    below=written.below,
                    judge=written.judge and headers.filled(written.judge, second, variables),
                    queue_id=written.queue and self.names.id_of("queues", written.queue),
                )
        elif "escalation" in entry.model_fields_set:
            said["escalation"] = None
        return entry.definition.model_copy(update=said).following(before)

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
            with self.problems.checking("rules", index, "evaluator"):
                step = self._evaluator_for(entry.evaluator)
                nature = entry.place, step.stored and step.stored.id, entry.threads
                id = entry.id if natures.get(entry.id or "") == nature else None
                wanted[index] = id, (entry.display_name, nature)
                editing.check_fit(step.definition, entry.policy, on_dataset=bool(entry.dataset))
        matched, ambiguous = match(wanted, {id: (by_id[id].name, natures[id]) for id in by_id})
        for index in wanted:
            entry, rule = entries[index], by_id.get(matched.get(index, ""))
            if index in ambiguous:
                self.problems.note(("rules", index), which_one("rule", ambiguous[index]))
                continue
            since = None
            with self.problems.checking("rules", index, "backfill_from"):
                since = self.stored.backfill_to_start(entry, rule)
            self.rules[index] = RuleStep(entry, rule, since)

    def _check_other_rules(self) -> None:
        """Rules that the file leaves alone must not be duplicated by it, nor broken."""
        new: dict[Hashable, int] = {}
        revised = {}
        for index, step in self.rules.items():
            if not step.stored:
                new |= {step.entry.id: index, (step.entry.display_name, step.entry.place): index}
        for label, evaluator in self.evaluators.items():
            if evaluator.stored and evaluator.needs_saving:
                revised[evaluator.stored.id] = label
        for rule in self.other_rules:
            successor = new.get(rule.id, new.get((rule.name, self.stored.place_of(rule))))
            if successor is not None:
                self.problems.note(("rules", successor), _CANNOT_CHANGE)
            elif rule.evaluator.id in revised:
                label = revised[rule.evaluator.id]
                definition = self.evaluators[label].definition
                try:
                    editing.check_fit(definition, rule.policy, on_dataset=bool(rule.dataset_id))
                except Invalid as error:
                    message = f"For the server's rule '{rule.name}': {error}"
                    self.problems.note(("evaluators", label, "state"), message)


_CANNOT_CHANGE = (
    "The server has this rule with another evaluator, place or `threads`, which a rule cannot "
    "change. Give this one a new name, or replace the old one with --prune."
)


def _spelling(definition: Definition) -> str:
    """Definitions that a file spells alike are the same. The order of questions counts."""
    return repr(writing.evaluator_fields(definition, dict(sorted(definition.headers.items()))))
