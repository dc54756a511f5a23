"""Numbered pages of a list whose length is not counted."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    has_more: bool


@dataclass(frozen=True, slots=True)
class Window:
    number: int
    size: int = 25

    @property
    def limit(self) -> int:
        """One more than is shown, to learn whether there is a next page."""
        return self.size + 1

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def page(self, fetched: list[T]) -> Page[T]:
        return Page(fetched[: self.size], self.number, len(fetched) > self.size)
