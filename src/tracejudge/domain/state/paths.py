"""Paths such as `output.documents.all.text`, and following one through JSON."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeAlias

from tracejudge.domain.errors import Invalid, UserError
from tracejudge.domain.jsontext import Json, JsonObject, dumps, loads

Path: TypeAlias = tuple[str, ...]

MAX_STEPS = 32
EACH = ("all", "*")

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BARE = r'[^.\[\]"?\s{}](?:[^.\[\]"?\n{}]*[^.\[\]"?\s{}])?'
_STEP = re.compile(rf"(?:^|\.)({_QUOTED}|{_BARE})|\[({_QUOTED}|'[^']*'|-?\d+|\*)\]")
_NAMED_INDEXES = {"first": 0, "last": -1}
_KEYS_SHOWN = 12


class MissingValue(UserError):
    """The run or thread has nothing where a template looks."""

    def __init__(self, variable: str, path: str, instead: str) -> None:
        super().__init__(variable, path, instead)
        self.variable = variable
        self.path = path
        self.instead = instead

    def __str__(self) -> str:
        source = "" if self.path == self.variable else f" at {self.path}"
        return f"The variable '{self.variable}' has no value{source}: {self.instead}."


class DeadEnd(Exception):
    """A path stopped at `value`, with `steps_left` still to go."""

    def __init__(self, value: Json, steps_left: int) -> None:
        self.value = value
        self.steps_left = steps_left

    def explain(self, path: Path) -> str:
        reached = spell(path[: len(path) - self.steps_left]) or "the section's item"
        return f"{reached} {_describe(self.value)}"


class Gathered(list[Json]):
    """What a path with `all` found. These are separate values, rather than one JSON list."""


def parse_path(text: str) -> Path:
    steps: list[str] = []
    position = 0
    while position < len(text) or not steps:
        if not (found := _STEP.match(text, position)):
            raise Invalid(
                f"'{text}' is not a path. Join keys and indexes with dots, as in "
                'input.messages.0.content, and quote unusual keys, as in input."why?".'
            )
        step = found[1] or found[2]
        is_single_quoted = found[2] and step[0] == "'"
        steps.append(loads(step) if step[0] == '"' else step[1:-1] if is_single_quoted else step)
        position = found.end()
    if len(steps) > MAX_STEPS:
        raise Invalid(f"The path '{text[:60]}…' has more than {MAX_STEPS} steps.")
    return tuple(steps)


def spell(path: Iterable[str]) -> str:
    return ".".join(step if re.fullmatch(r"[\w*-]+", step) else dumps(step) for step in path)


def is_list_step(step: str) -> bool:
    return step in (*EACH, "length") or _index(step) is not None


def reach_of(step: str) -> slice:
    """The part of a list that a step may read. Of lists laid end to end, it is so for each."""
    if (index := _index(step)) is None:
        return slice(0 if step == "length" else None)
    return slice(index, None) if index < 0 else slice(index + 1)


def unpacked(value: Json) -> Json:
    """The object or list that a string holds as JSON, or else the value as it is."""
    if isinstance(value, str) and (found := re.match(r"\s*(```(?:json)?)?\s*[\[{]", value[:200])):
        try:
            return loads(value[found.end() - 1 :].rstrip().removesuffix("```"))
        except Invalid:
            pass
    return value


def follow(value: Json, path: Path) -> Json:
    """The value at the end of the path. Null counts as no value."""
    if not path and value is not None:
        return value
    value = unpacked(value)
    if path and isinstance(value, dict):
        return _into_object(value, path)
    if path and isinstance(value, list):
        if path[0] in EACH:
            return _gather(value, path[1:])
        if path[0] == "length":
            return follow(len(value), path[1:])
        if (index := _index(path[0])) is not None and -len(value) <= index < len(value):
            return follow(value[index], path[1:])
    raise DeadEnd(value, len(path))


def _into_object(mapping: JsonObject, path: Path) -> Json:
    """OpenTelemetry's keys hold dots, so several steps may spell one key."""
    dead_ends = []
    for length in range(1, len(path) + 1):
        if (key := ".".join(path[:length])) in mapping:
            try:
                return follow(mapping[key], path[length:])
            except DeadEnd as dead_end:
                dead_ends.append(dead_end)
    raise dead_ends[-1] if dead_ends else DeadEnd(mapping, len(path))


def _gather(items: list[Json], path: Path) -> Gathered:
    """Items that lack the path are passed over, unless all of them do."""
    found = Gathered()
    dead_ends = []
    for item in items:
        try:
            value = follow(item, path)
        except DeadEnd as dead_end:
            dead_ends.append(dead_end)
        else:
            found.extend(value if isinstance(value, Gathered) else [value])
    if items and len(dead_ends) == len(items):
        raise dead_ends[0]
    return found


def _index(step: str) -> int | None:
    return int(step) if re.fullmatch(r"-?[0-9]{1,9}", step) else _NAMED_INDEXES.get(step)


def _describe(value: Json) -> str:
    match value:
        case dict() if value:
            keys = ", ".join(spell([key[:60]]) for key in islice(value, _KEYS_SHOWN))
            more = len(value) - _KEYS_SHOWN
            return f"has only {keys}" + (f" and {more} more" if more > 0 else "")
        case list() if value:
            return f"is a list of {len(value)}, which takes an index, first, last or all"
        case str():
            return "is plain text"
        case None | dict() | list():
            return "is empty"
        case _:
            return "is true or false" if isinstance(value, bool) else "is a number"
