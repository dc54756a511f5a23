"""What it would take to bring the server in line with a file. Nothing here reads or writes."""

from collections.abc import Hashable
from typing import Any

from tracejudge.manifests.evaluator_plan import EvaluatorPlan
from tracejudge.manifests.kinds import TARGETS, WATCHERS
from tracejudge.manifests.kinds.base import Kind, Scene
from tracejudge.manifests.loading import Source
from tracejudge.manifests.problems import MOST_PROBLEMS, Problems
from tracejudge.manifests.sections import Section
from tracejudge.manifests.values import NamedPlace
from tracejudge.rules import editing

_CANNOT_CHANGE = (
    "The server has this rule with another evaluator, place or `threads`, which a rule cannot "
    "change. Give this one a new name, or replace the old one with --prune."
)


class Plan:
    """It must not be carried out if it has `problems`."""

    def __init__(self, source: Source, scene: Scene, *, prune: bool) -> None:
        self.stored, self.names = scene.inventory, scene.names
        self.problems = Problems(source.document.problem)
        self._manifest = source.manifest
        # Only the kinds of thing that the file has a section for are pruned.
        pruned = source.manifest.model_fields_set if prune else set()

        def planned(kind: type[Kind[Any, Any]]) -> Section:
            return Section(kind(scene), source, self.problems)

        self.targets = [planned(kind) for kind in TARGETS]
        self.evaluators = EvaluatorPlan(source.manifest.evaluators or {}, scene, self.problems)
        self._find_evaluators()
        self.watchers: list[Section] = []
        for kind in WATCHERS:
            self.watchers.append(section := planned(kind))
            if kind.section in pruned:
                section.prune()
                for id in section.deleted:
                    self.names.forget(kind.section, id)
        self._check_references()
        self._check_new_rules(self.watchers[0])
        self._prune_unused(pruned)

    @property
    def sections(self) -> list[Section]:
        return self.targets + self.watchers

    @property
    def is_empty(self) -> bool:
        return not (
            self.evaluators.deleted
            or any(step.is_change for step in self.evaluators.steps.values())
            or any(section.steps or section.deleted for section in self.sections)
        )

    @property
    def new_places(self) -> list[NamedPlace]:
        places = []
        for entry in (step.entry for each in self.watchers for step in each.steps.values()):
            targets = (to.name for to in entry.references() if to.section == "datasets")
            places += [entry.place, *(NamedPlace("dataset", name) for name in targets)]
        return [place for place in dict.fromkeys(places) if place not in self.stored.places]

    def leaves_alone(self, id: str) -> bool:
        return any(id in section.others for section in self.watchers)

    def _find_evaluators(self) -> None:
        for index, rule in enumerate(self._manifest.rules or ()):
            with self.problems.checking("rules", index, "evaluator"):
                definition = self.evaluators.referred_to(rule.evaluator).definition
                editing.check_fit(definition, rule.policy, on_dataset=bool(rule.dataset))
        for index, automation in enumerate(self._manifest.automations or ()):
            if label := automation.actions.evaluator:
                with self.problems.checking("automations", index, "actions", "evaluator"):
                    self.evaluators.referred_to(label)

    def _check_references(self) -> None:
        targets = {section.kind.section for section in self.targets}
        for section in self.watchers:
            for index, step in section.steps.items():
                for to in (to for to in step.entry.references() if to.section in targets):
                    with self.problems.checking(section.kind.section, index, *to.path):
                        suggest = len(self.problems) < MOST_PROBLEMS
                        self.names.id_of(to.section, to.name, suggest=suggest)

    def _check_new_rules(self, rules: Section) -> None:
        """One must not be the double of a rule that stays."""
        new: dict[Hashable, int] = {}
        for index, step in rules.steps.items():
            if not step.stored and step.entry.evaluator in self.evaluators.steps:
                new |= {step.entry.id: index, (step.entry.name, step.entry.place): index}
        for id, entry in rules.others.items():
            if (double := new.get(id, new.get((entry.name, entry.place)))) is not None:
                self.problems.note(("rules", double), _CANNOT_CHANGE)

    def _prune_unused(self, pruned: set[str]) -> None:
        used = {(to.section, to.name) for section in self.watchers for to in section.references()}
        if "evaluators" in pruned:
            self.evaluators.prune(used)
        used |= {("queues", name) for name in self.evaluators.queues_in_use()}
        for section in self.targets:
            if section.kind.section in pruned:
                section.prune(used)
