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
    def __init__(self, kind: Kind[Any, Any], source: Source, problems: Problems) -> None:
        self.kind = kind
        self.steps: dict[int, Step[Any, Any]] = {}
        """Those that change something, by their index in the file."""
        self.deleted: dict[str, NamedEntry] = {}
        self._problems = problems
        self._entries: list[NamedEntry] = getattr(source.manifest, kind.section) or []
        self._stored = kind.stored()
        self._current = {id: kind.entry_of(each) for id, each in self._stored.items()}
        matched, ambiguous = self._match()
        for index, ids in ambiguous.items():
            problems.note((kind.section, index), which_one(kind.noun, ids))
        named = set(matched.values())
        self.others = {id: entry for id, entry in self._current.items() if id not in named}
        """What the file leaves out, and stays."""
        for index, entry in enumerate(self._entries):
            if index not in ambiguous:
                self._plan(index, entry, matched.get(index) or source.new_id(entry.name))

    def _match(self) -> tuple[dict[int, str], dict[int, list[str]]]:
        wanted: dict[int, tuple[str | None, Hashable]] = {}
        for index, entry in enumerate(self._entries):
            # An id whose owner could not be edited into this entry is not this entry's.
            same = self._current.get(entry.id or "")
            id = entry.id if same and same.nature == entry.nature else None
            wanted[index] = id, (entry.name, entry.nature)
        known = {id: (entry.name, entry.nature) for id, entry in self._current.items()}
        return match(wanted, known)

    def _plan(self, index: int, entry: NamedEntry, id: str) -> None:
        stored, old_name = self._stored.get(id), id in self._current and self._current[id].name
        if old_name != entry.name:
            self.kind.scene.names.give(self.kind.section, id, entry.name)
        with self._problems.checking(self.kind.section, index):
            before, after = self.kind.compared(entry, stored)
            if stored and old_name != entry.name:
                before, after = {"name": old_name} | before, {"name": entry.name} | after
            if (step := Step(entry, stored, id, before, after)).is_change:
                self._check_role()
                self.steps[index] = step

    def prune(self, used: Collection[tuple[str, str]] = ()) -> None:
        """`used` are the sections and names that something which stays refers to."""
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
