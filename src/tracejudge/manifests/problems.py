"""What is wrong with a file, and where."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from tracejudge.domain.errors import Conflict, Invalid

MOST_PROBLEMS = 50

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    column: int
    message: str


class Problems(list[Problem]):
    def __init__(self, place: Callable[[Path, str], Problem]) -> None:
        self._place = place

    def note(self, path: Path, message: str) -> None:
        self.append(self._place(path, message))

    @contextmanager
    def checking(self, *path: str | int) -> Iterator[None]:
        """Notes an Invalid as a problem at that place in the file, and goes on."""
        try:
            yield
        except Invalid as error:
            self.note(path, str(error))

    @contextmanager
    def stopping(self, *path: str | int) -> Iterator[None]:
        """For a step that later ones depend on."""
        try:
            yield
        except (Invalid, Conflict) as error:
            raise BadManifest([self._place(path, str(error))]) from None


class BadManifest(Invalid):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))[:MOST_PROBLEMS]

    def __str__(self) -> str:
        return "\n".join(f"Line {p.line}, column {p.column}: {p.message}" for p in self.problems)
