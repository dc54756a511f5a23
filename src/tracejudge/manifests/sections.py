"""The plan for one of a file's lists of named things."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

from tracejudge.domain.errors import Invalid
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.loading import Source
from tracejudge.manifests.matching import match, which_one
from tracejudge.manifests.named_entries import NamedEntry, Reference
from tracejudge.manifests.problems import Problems


class Section:
    def __init__(
        self, kind: Kind[Any, Any], source: Source, problems: Problems, *, prune: bool
    ) -> None:
        self.kind = kind
        self.steps: dict[int, Step[Any, Any]] = {}
        """Those that change something, by their index in the file."""
        self.deleted: dict[str, NamedEntry] = {}
        self._problems = problems
        self._is_pruned = prune and kind.section in source.manifest.model_fields_set
        self._entries: list[NamedEntry] = getattr(source.manifest, kind.section) or []
        self._stored = kind.stored()
        self._current = {id: kind.entry_of(each) for id, each in self._stored.items()}
        self._matched = self._match()
        named = set(self._matched.values())
        self.others = {id: entry for id, entry in self._current.items() if id not in named}
        """What the file leaves out, and stays."""
        for index, entry in enumerate(self._entries):
            self._plan(index, entry, self._matched.get(index) or source.new_id(entry.name))

    def _match(self) -> dict[int, str]:
        wanted: dict[int, tuple[str | None, Hashable]] = {}
        for index, entry in enumerate(self._entries):
            # Nothing moves, so an id from another place is not this entry's.
            same = self._current.get(entry.id or "")
            id = entry.id if same and same.place == entry.place else None
            wanted[index] = id, (entry.name, entry.place)
        known = {id: (entry.name, entry.place) for id, entry in self._current.items()}
        matched, ambiguous = match(wanted, known)
        for index, ids in ambiguous.items():
            self._problems.note((self.kind.section, index), which_one(self.kind.noun, ids))
        return matched

    def _plan(self, index: int, entry: NamedEntry, id: str) -> None:
        self.kind.scene.names.give(self.kind.section, id, entry.name)
        with self._problems.checking(self.kind.section, index):
            before, after = self.kind.compared(entry, stored := self._stored.get(id))
            if stored and (name := self._current[id].name) != entry.name:
                before, after = {"name": name} | before, {"name": entry.name} | after
            if (step := Step(entry, stored, id, before, after)).is_change:
                self._check_role()
                self.steps[index] = step

    def prune(self, used: Collection[tuple[str, str]]) -> None:
        """`used` are the sections and names that something which stays refers to."""
        if not self._is_pruned:
            return
        for id, entry in list(self.others.items()):
            if (self.kind.section, entry.name) not in used:
                self.deleted[id] = self.others.pop(id)
        if self.deleted:
            with self._problems.checking(self.kind.section):
                self._check_role()

    def references(self) -> Iterator[Reference]:
        for entry in (*self._entries, *self.others.values()):
            yield from entry.references()

    def _check_role(self) -> None:
        if self.kind.is_for_admins and not self.kind.scene.is_admin:
            raise Invalid(f"Only an admin can add, change or delete {self.kind.section}.")
