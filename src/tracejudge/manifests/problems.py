"""What is wrong with a file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from tracejudge.domain.errors import Invalid

MOST_PROBLEMS = 50

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    column: int
    message: str


class BadManifest(Invalid):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))[:MOST_PROBLEMS]

    def __str__(self) -> str:
        return "\n".join(f"Line {p.line}, column {p.column}: {p.message}" for p in self.problems)
