"""Filling a parsed template from a subject."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tracejudge.domain.errors import TooLarge
from tracejudge.domain.jsontext import Json
from tracejudge.domain.state.paths import DeadEnd, MissingValue, follow, spell, unpacked
from tracejudge.domain.state.printing import readable
from tracejudge.domain.state.subject import ROOTS, Subject, Values, root_of
from tracejudge.domain.state.syntax import Part, Section, Variable

MAX_LENGTH = 10_000_000
MAX_PARTS = 500_000


class _Scope(NamedTuple):
    item: Json
    names: set[str]
    """The keys of all the section's items. An item that lacks one gets no outer value for it."""


def resolve(variable: Variable, mapping: Mapping[str, Variable]) -> Variable | None:
    """The variable with its whole path from the subject, or None if it names no part of that."""
    if variable.text in mapping:
        mapped, rest = mapping[variable.text], variable.path[:0]
    elif variable.path and variable.path[0] in mapping:
        mapped, rest = mapping[variable.path[0]], variable.path[1:]
    else:
        return variable if root_of(variable.path) in ROOTS else None
    return Variable(variable.text, mapped.path + rest, variable.is_optional or mapped.is_optional)


class Renderer:
    def __init__(self, subject: Subject, mapping: Mapping[str, Variable]) -> None:
        self._mapping = mapping
        self._parts_seen = 0
        # However often a loop asks, a path is followed and its JSON is parsed once.
        self._value_at = cache(Values(subject).at)
        self._unpacked = cache(unpacked)

    def render(self, parts: Sequence[Part]) -> str:
        texts, length = [], 0
        for text in self._expand(parts, ()):
            texts.append(text)
            length += len(text)
            if length > MAX_LENGTH:
                raise TooLarge(f"The state is longer than {MAX_LENGTH:,} characters.")
        return "".join(texts)

    def _expand(self, parts: Sequence[Part], scopes: tuple[_Scope, ...]) -> Iterator[str]:
        self._parts_seen += 1 + len(parts)
        if self._parts_seen > MAX_PARTS:
            raise TooLarge(f"The template's sections expand to more than {MAX_PARTS:,} parts.")
        for part in parts:
            if isinstance(part, str):
                yield part
            elif isinstance(part, Section):
                yield from self._section(part, scopes)
            elif (value := self._look_up(part, scopes, may_be_missing=False)) is not None:
                yield readable(value)

    def _section(self, section: Section, scopes: tuple[_Scope, ...]) -> Iterator[str]:
        value = self._look_up(section.variable, scopes, may_be_missing=True)
        value = self._unpacked(value) if isinstance(value, str) else value
        if section.is_inverted and not value:
            yield from self._expand(section.body, scopes)
        elif value and not section.is_inverted:
            items = value if isinstance(value, list) else [value]
            names = {key for item in items if isinstance(item, dict) for key in item}
            for item in items:
                yield from self._expand(section.body, (_Scope(item, names), *scopes))

    def _look_up(self, variable: Variable, scopes: Sequence[_Scope], may_be_missing: bool) -> Json:
        """The innermost section that knows the name supplies it, or else the subject does."""
        owner = next((scope for scope in scopes if _supplies(scope, variable)), None)
        source = None if owner else resolve(variable, self._mapping)
        try:
            if source:
                return self._value_at(source.path)
            return follow((owner or scopes[0]).item, variable.path)
        except DeadEnd as dead_end:
            sought = source or variable
            if may_be_missing or sought.is_optional:
                return None
            instead = dead_end.explain(sought.path)
            if not source and dead_end.steps_left < len(sought.path):
                instead += " in one of the section's items"
            raise MissingValue(variable.text, spell(sought.path) or ".", instead) from None


def _supplies(scope: _Scope, variable: Variable) -> bool:
    if not variable.path:
        return True
    first = variable.path[0]
    return first in scope.names or (isinstance(scope.item, dict) and first in scope.item)
