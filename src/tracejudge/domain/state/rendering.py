"""Filling a parsed template from a subject."""

from collections.abc import Iterator, Mapping, Sequence

from tracejudge.domain.errors import TooLarge
from tracejudge.domain.jsontext import Json
from tracejudge.domain.state.paths import DeadEnd, MissingValue, follow, spell, unpacked
from tracejudge.domain.state.printing import readable
from tracejudge.domain.state.subject import ALIASES, ROOTS, Subject, Values
from tracejudge.domain.state.syntax import Part, Section, Variable

MAX_LENGTH = 10_000_000
MAX_STEPS = 500_000


class Renderer:
    def __init__(self, subject: Subject, mapping: Mapping[str, Variable]) -> None:
        self._values = Values(subject)
        self._mapping = mapping
        self._steps = 0
        # A loop looks up the subject's values, and unpacks their JSON, only once.
        self._found: dict[Variable, Json | MissingValue] = {}

    def render(self, parts: Sequence[Part]) -> str:
        texts, length = [], 0
        for text in self._expand(parts, ()):
            texts.append(text)
            length += len(text)
            if length > MAX_LENGTH:
                raise TooLarge(f"The state is longer than {MAX_LENGTH:,} characters.")
        return "".join(texts)

    def _expand(self, parts: Sequence[Part], items: tuple[Json, ...]) -> Iterator[str]:
        """`items` are those of the enclosing sections, innermost first."""
        self._steps += 1 + len(parts)
        if self._steps > MAX_STEPS:
            raise TooLarge(f"The template's sections expand to more than {MAX_STEPS:,} parts.")
        for part in parts:
            if isinstance(part, str):
                yield part
            elif isinstance(part, Section):
                yield from self._section(part, items)
            elif not isinstance(value := self._look_up(part, items), MissingValue):
                yield readable(value)
            elif not self._is_optional(part):
                raise value

    def _section(self, section: Section, items: tuple[Json, ...]) -> Iterator[str]:
        value = self._look_up(section.variable, items)
        content = None if isinstance(value, MissingValue) else unpacked(value)
        if section.is_inverted:
            yield from () if content else self._expand(section.body, items)
        elif content:
            for item in content if isinstance(content, list) else [value]:
                yield from self._expand(section.body, (item, *items))

    def _is_optional(self, variable: Variable) -> bool:
        mapped = self._mapping.get(variable.text) or self._mapping.get("".join(variable.path[:1]))
        return variable.is_optional or (mapped is not None and mapped.is_optional)

    def _look_up(self, variable: Variable, items: tuple[Json, ...]) -> Json | MissingValue:
        path = variable.path
        dead_ends = []
        for item in items:
            try:
                return follow(item, path)
            except DeadEnd as dead_end:
                dead_ends.append(dead_end)
                # The item has the first key, so the name is its own and not an outer one.
                if dead_end.steps_left < len(path) or not path:
                    return _missing(variable, path, dead_end)
        source = source_of(variable, self._mapping)
        if source is None:
            return _missing(variable, path, dead_ends[0])
        if variable not in self._found:
            try:
                self._found[variable] = self._values.at(source)
            except DeadEnd as dead_end:
                self._found[variable] = _missing(variable, source, dead_end)
        return self._found[variable]


def source_of(variable: Variable, mapping: Mapping[str, Variable]) -> tuple[str, ...] | None:
    """The variable as a path into the subject, or None if only a section's item can supply it."""
    if variable.text in mapping:
        return mapping[variable.text].path
    first, *rest = variable.path or ("",)
    if first in mapping:
        return (*mapping[first].path, *rest)
    return variable.path if ALIASES.get(first, first) in ROOTS else None


def _missing(variable: Variable, path: tuple[str, ...], dead_end: DeadEnd) -> MissingValue:
    reached = spell(path[: len(path) - dead_end.steps_left]) or "the section's item"
    return MissingValue(variable.text, spell(path) or ".", f"{reached} {dead_end.is_like}")
