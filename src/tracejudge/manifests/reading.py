"""YAML as text, lists and mappings, each with its place in the file.

No type is guessed from a spelling, so `no`, `1.10` and `007` stay as they were written. The models
in `entries` convert a value where its field is a number, a date, or true or false.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from tracejudge.manifests.problems import BadManifest, Path, Problem

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 20
# These two count what an alias stands for, each time that it is used.
MAX_VALUES = 500_000
MAX_CHARACTERS = 2 * MAX_BYTES

_NULLS = ("", "~", "null", "Null", "NULL")
_HARMLESS_TAGS = {None} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq")
}
# Pasted from a web page, these look like indentation, or like the space after a colon or a dash.
_FALSE_SPACE = re.compile(r"(^|:|^-)[\xa0\u202f\u3000]")
_QUOTE_IT = "Put the text in quotes, or on its own lines after a |."
_ADVICE = {
    "mapping values are not allowed": f"Check the indentation. If the colon is text: {_QUOTE_IT}",
    "cannot start any token": f"Remove any tab or ``` fence. If this is text: {_QUOTE_IT}",
    "could not find expected ':'": "A key ends with a colon and an ordinary space.",
    "tab character": "Indent with spaces, not tabs.",
    "did not find expected": "Check the indentation, and that quotes and brackets are closed.",
    "unknown escape": "Use single quotes around text that has a backslash.",
}


@dataclass(frozen=True, slots=True)
class Node:
    value: Any
    start: tuple[int, int]
    key_start: tuple[int, int] | None = None
    children: dict[str | int, "Node"] = field(default_factory=dict)

    def problem(self, path: Path, message: str, *, at_key: bool = False) -> Problem:
        """Placed as far along `path` as the file goes. A block is pointed at by its key."""
        node = self
        for step in path:
            node = node.children.get(step, node)
        start = node.key_start if at_key or node.children else None
        return Problem(*(start or node.start), message)

    def texts(self, path: Path = ()) -> Iterator[tuple[Path, str]]:
        if isinstance(self.value, str):
            yield path, self.value
        for step, child in self.children.items():
            yield from child.texts((*path, step))


def read(content: bytes) -> tuple[Node, list[Problem]]:
    """The document, and the problems that did not stop the reading. Raises BadManifest."""
    reader = _Reader(content)
    try:
        return reader.document(), reader.problems
    except yaml.MarkedYAMLError as error:
        raise BadManifest([*reader.problems, _syntax_problem(error)]) from None
    except yaml.reader.ReaderError as error:
        before = content[: error.position].split(b"\n")
        message = f"This is not UTF-8 text: {error.reason}. Save the file as UTF-8."
        raise BadManifest([Problem(len(before), len(before[-1]) + 1, message)]) from None


def _syntax_problem(error: yaml.MarkedYAMLError) -> Problem:
    found = error.problem or ""
    message = f"This is not valid YAML: {found}"
    if error.context_mark:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    advice = next((advice for words, advice in _ADVICE.items() if words in found), "")
    return Problem(*_place(error.problem_mark), f"{message}. {advice}".strip())


def _place(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.problems: list[Problem] = []
        self._events = yaml.parse(content, yaml.CBaseLoader)
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = self._characters = 0

    def document(self) -> Node:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not _is_null(event):
                if root:
                    raise self._stop(event, "A file holds one document. Remove the --- above.")
                root = self._node(event, 0)
        if not root:
            raise BadManifest([Problem(1, 1, "The file is empty.")])
        return root

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                problem = f"No anchor above has this name. If the * is text: {_QUOTE_IT}"
                raise self._stop(event, problem)
            node, values, characters = self._anchors[event.anchor]
            self._count(event, values, characters)
            return node
        if depth > MAX_DEPTH:
            raise self._stop(event, f"The file nests more than {MAX_DEPTH} levels deep.")
        if event.tag not in _HARMLESS_TAGS:
            raise self._stop(event, f"Tags are not supported. If the ! is text: {_QUOTE_IT}")
        if _is_plain(event) and _FALSE_SPACE.search(event.value):
            raise self._stop(event, "Replace the no-break or wide space here with a plain one.")
        values, characters = self._values, self._characters
        self._count(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, _place(event.start_mark))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(event, depth + 1)
        else:
            node = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _sequence(self, start: yaml.Event, depth: int) -> Node:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, depth))
        children: dict[str | int, Node] = dict(enumerate(items))
        return Node([item.value for item in items], _place(start.start_mark), None, children)

    def _mapping(self, start: yaml.Event, depth: int) -> Node:
        own: dict[str | int, Node] = {}
        merged: dict[str | int, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, depth)
            if isinstance(key.value, dict):
                raise self._stop(start, f"YAML reads an unquoted {{{{ as a mapping. {_QUOTE_IT}")
            if not isinstance(key.value, str):
                raise self._stop(event, "A key must be text. Put it in quotes.")
            value = self._node(value_event := next(self._events), depth)
            if _is_null(value_event):
                value = replace(value, value=None)
            if key.value == "<<" and _is_plain(event):
                merged = self._inherited(event, value) | merged
            elif earlier := own.get(key.value):
                line, _ = earlier.key_start or earlier.start
                message = f"'{key.value[:100]}' is given twice, here and on line {line}."
                self.problems.append(Problem(*key.start, message))
            else:
                own[key.value] = Node(value.value, value.start, key.start, value.children)
        children = merged | own
        values = {name: child.value for name, child in children.items()}
        return Node(values, _place(start.start_mark), None, children)

    def _inherited(self, event: yaml.Event, value: Node) -> dict[str | int, Node]:
        """What `<<` brings in. Of several mappings, the first to have a key wins."""
        inherited: dict[str | int, Node] = {}
        for source in value.children.values() if isinstance(value.value, list) else [value]:
            if not isinstance(source.value, dict):
                raise self._stop(event, "<< takes a mapping, or a list of them.")
            for key, child in source.children.items():
                inherited.setdefault(key, child)
        return inherited

    def _count(self, event: yaml.Event, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise self._stop(
                event,
                f"With its aliases written out, the file has over {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters.",
            )

    def _stop(self, event: yaml.Event, message: str) -> BadManifest:
        return BadManifest([*self.problems, Problem(*_place(event.start_mark), message)])


def _is_plain(event: yaml.Event) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and not event.tag


def _is_null(event: Any) -> bool:
    """Asked only of a mapping's values. As a key or in a list, `null` is a word."""
    return _is_plain(event) and event.value in _NULLS
