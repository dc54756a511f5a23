"""What planning, applying and exporting need to know of a kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from sqlalchemy import Connection

from tracejudge.domain.jsontext import JsonObject
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.inventory import Inventory
from tracejudge.manifests.named_entries import NamedEntry
from tracejudge.manifests.names import Names
from tracejudge.rules.workspace import Workspace

Entry = TypeVar("Entry", bound=NamedEntry)
Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Scene:
    """What every part of one plan, or of one export, has at hand."""

    workspace: Workspace
    inventory: Inventory
    names: Names
    variables: Mapping[str, str] = field(default_factory=dict)
    is_admin: bool = False
    revised: set[str] = field(default_factory=set)
    """The keys of the evaluators that are new, or get a new version."""


@dataclass(frozen=True)
class Step(Generic[Entry, Stored]):
    entry: Entry
    stored: Stored | None
    id: str
    """For a new one, what stands for it in `Names` until it is saved."""
    before: JsonObject
    after: JsonObject

    @property
    def is_change(self) -> bool:
        return self.stored is None or self.before != self.after


class Kind(ABC, Generic[Entry, Stored]):
    section: ClassVar[str]
    noun: ClassVar[str]
    deletion_note: ClassVar[str]
    is_for_admins: ClassVar[bool] = False

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @abstractmethod
    def stored(self) -> dict[str, Stored]:
        """By id, with namesakes oldest first."""

    @abstractmethod
    def entry_of(self, stored: Stored) -> Entry:
        """The entry that would change nothing."""

    @abstractmethod
    def save(self, connection: Connection, step: Step[Entry, Stored], estimate: int) -> str:
        """Returns its id. All that it refers to has been saved by now."""

    @abstractmethod
    def delete(self, connection: Connection, id: str) -> None: ...

    def compared(self, entry: Entry, stored: Stored | None) -> tuple[JsonObject, JsonObject]:
        """Its fields before and after, as a difference shows them. May raise Invalid."""
        return {} if stored is None else self.entry_of(stored).fields(), entry.fields()

    def exported(self, stored: Stored, placeholders: Placeholders) -> JsonObject:
        return self.entry_of(stored).fields()

    def estimate(self, connection: Connection, step: Step[Entry, Stored]) -> int | None:
        """The size of the backfill that the step starts, if it starts one."""
        return None
