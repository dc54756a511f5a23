"""A file refers to things by name, and the server by id."""

from collections import Counter
from collections.abc import Mapping

from tracejudge.domain.errors import Invalid
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests.inventory import Inventory
from tracejudge.manifests.values import NamedPlace
from tracejudge.rules.places import Place


class Names:
    """By section. A plan keeps them as they will be once the file is applied."""

    def __init__(self, stored: Inventory) -> None:
        self._names: dict[str, dict[str, str]] = {}
        self._ids: dict[str, dict[str, str]] = {}
        for named, place in stored.places.items():
            self.give(f"{named.kind}s", place.project_id or place.dataset_id or "", named.name)
        for destination in stored.destinations:
            self.give("destinations", destination.id, destination.name)
        for queue in stored.queues:
            self.give("queues", queue.id, queue.name)
        # A rule that shares its name goes by its id.
        judging = [*stored.rules, *stored.companions]
        namesakes = Counter((rule.project_id, rule.name) for rule in judging)
        for rule in judging:
            if namesakes[rule.project_id, rule.name] == 1:
                self.give("rules", rule.id, rule.name)

    def give(self, section: str, id: str, name: str) -> None:
        self.forget(section, id)
        self._names[section][id] = name
        self._ids[section][name] = id

    def forget(self, section: str, id: str) -> None:
        name = self._names.setdefault(section, {}).pop(id, "")
        if self._ids.setdefault(section, {}).get(name) == id:
            del self._ids[section][name]

    def all(self, section: str) -> Mapping[str, str]:
        return self._names.get(section, {})

    def of(self, section: str, id: str) -> str:
        """What is gone goes by its id."""
        return self.all(section).get(id, id)

    def id_of(self, section: str, name: str, *, suggest: bool = True) -> str:
        ids = self._ids.get(section, {})
        if name not in ids:
            noun, hint = section.removesuffix("s"), did_you_mean(name, ids) if suggest else ""
            raise Invalid(f"There is no {noun} named '{name[:100]}'. {hint}".strip())
        return ids[name]

    def place(self, named: NamedPlace) -> Place:
        id = self.id_of(f"{named.kind}s", named.name)
        return Place(project_id=id) if named.kind == "project" else Place(dataset_id=id)
