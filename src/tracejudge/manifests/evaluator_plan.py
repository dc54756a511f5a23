"""The plan for a file's evaluators. Unlike its lists, they have keys, versions and judges."""

from collections.abc import Collection
from dataclasses import dataclass

from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.learning import Escalation
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, writing
from tracejudge.manifests.entries import EvaluatorEntry
from tracejudge.manifests.kinds.base import Scene
from tracejudge.manifests.matching import match, which_one
from tracejudge.manifests.problems import MOST_PROBLEMS, Problems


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


class EvaluatorPlan:
    def __init__(
        self, entries: dict[str, EvaluatorEntry], scene: Scene, problems: Problems
    ) -> None:
        self.steps: dict[str, EvaluatorStep] = {}
        """By their key in the file. Those that the file only refers to are here too."""
        self.others = {evaluator.id: evaluator for evaluator in scene.inventory.evaluators}
        """What the file leaves out, and stays."""
        self.deleted: list[Evaluator] = []
        self._scene, self._problems = scene, problems

        wanted = {label: (entry.id, entry.name or label) for label, entry in entries.items()}
        matched, ambiguous = match(wanted, {id: each.name for id, each in self.others.items()})
        for label, ids in ambiguous.items():
            problems.note(("evaluators", label), which_one("evaluator", ids))
        for label, entry in entries.items():
            id = matched.get(label, "")
            before = scene.inventory.definitions.get(id)
            definition = self._definition(label, entry, before)
            if needs_saving := before is None or _spelling(before) != _spelling(definition):
                scene.revised.add(label)
            stored = self._take(id, label) if id else None
            self.steps[label] = EvaluatorStep(entry.name or label, definition, stored, needs_saving)

    def referred_to(self, label: str) -> EvaluatorStep:
        """The file's own, or else the server's one of that name."""
        if label not in self.steps:
            found = [id for id, each in self.others.items() if each.name == label]
            if len(found) > 1:
                raise Invalid(
                    f"The server has {len(found)} evaluators with this name. Define the one that "
                    "you mean in this file, with its `id`, as `tracejudge export` shows it."
                )
            if not found:
                names = [*self.steps, *(each.name for each in self.others.values())]
                hint = did_you_mean(label, names) if len(self._problems) < MOST_PROBLEMS else ""
                raise Invalid(f"There is no evaluator named '{label[:100]}'. {hint}".strip())
            definition = self._scene.inventory.definitions[found[0]]
            self.steps[label] = EvaluatorStep(label, definition, self._take(found[0], label), False)
        return self.steps[label]

    def prune(self, used: Collection[tuple[str, str]]) -> None:
        """An evaluator that the file does not name goes by its id in `used`."""
        unused = [id for id in self.others if ("evaluators", id) not in used]
        self.deleted = [self.others.pop(id) for id in unused]

    def queues_in_use(self) -> set[str]:
        staying = [step.definition for step in self.steps.values()]
        staying += [evaluator.definition for evaluator in self.others.values()]
        ids = (each.escalation.queue_id for each in staying if each.escalation)
        return {self._scene.names.of("queues", id) for id in ids if id}

    def _take(self, id: str, label: str) -> Evaluator:
        self._scene.names.give("evaluators", id, label)
        return self.others.pop(id)

    def _definition(
        self, label: str, entry: EvaluatorEntry, before: Definition | None
    ) -> Definition:
        names, variables = self._scene.names, self._scene.variables
        said: dict[str, object] = {}
        with self._problems.checking("evaluators", label, "judge", "headers"):
            said["judge"] = headers.filled(entry.judge, before.judge if before else None, variables)
        if "student" in entry.model_fields_set:
            said["student"] = entry.student
        if written := entry.escalation:
            with self._problems.checking("evaluators", label, "escalation"):
                second = before.second_judge if before else None
                said["escalation"] = Escalation(
                    below=written.below,
                    judge=written.judge and headers.filled(written.judge, second, variables),
                    queue_id=written.queue and names.id_of("queues", written.queue),
                )
        elif "escalation" in entry.model_fields_set:
            said["escalation"] = None
        return entry.definition.model_copy(update=said).following(before)


def _spelling(definition: Definition) -> str:
    """Definitions that a file spells alike are the same. The order of questions counts."""
    return repr(writing.evaluator_fields(definition, dict(sorted(definition.headers.items()))))
