"""Sorting a span's attributes into the fields of `conventions`, metadata, and the rest.

Attributes are flat, so conventions spell out structure in the key:

    llm.input_messages.0.message.role = "user"   ->   [{"role": "user"}]

OpenInference names the kind of each item, here `message`, in a step that is dropped.
"""

import re
from collections.abc import Iterable

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest import values
from tracejudge.ingest.otlp.conventions import FIELDS, PLUMBING, WORTH_A_FILTER

_LONGEST_PATH = 12
_LONGEST_METADATA = 256
_WRAPPERS = ("message", "message_content", "tool_call", "document")

_RANKED = {
    name: (rank, field) for field, names in FIELDS.items() for rank, name in enumerate(names)
}
_LISTS = "|".join(re.escape(name[:-1]) for name in _RANKED if name.endswith(".0"))
_OBJECTS = "|".join(re.escape(name[:-1]) for name in _RANKED if name.endswith(".*"))
_match_prefix = re.compile(rf"(?P<list>{_LISTS})(?=\d)|{_OBJECTS}").match


class Layout:
    """Where each of a set of keys belongs. Spans of one kind share it, which saves most work."""

    def __init__(self, keys: Iterable[str]) -> None:
        found: dict[str, dict[str, str]] = {}
        for key in keys:
            if prefix := _match_prefix(key):
                name = prefix[0] + ("0" if prefix["list"] else "*")
                found.setdefault(name, {})[key[prefix.end() :]] = key
            elif key in _RANKED:
                found[key] = {}

        # Fields as they will be, but with keys in place of values.
        self._fields: JsonObject = {}
        for name in sorted(found, key=_RANKED.__getitem__):
            field = _RANKED[name][1]
            if name.endswith("*"):
                self._fields[field] = found[name] | self._fields.get(field, {})
            elif field not in self._fields:
                self._fields[field] = _unflatten(found[name]) if found[name] else name

    def take_fields(self, attributes: JsonObject) -> JsonObject:
        """Remove the attributes that make up fields, and return the fields."""
        fields: JsonObject = _fill(self._fields, attributes)
        return fields


def _unflatten(flat: dict[str, str]) -> Json:
    tree: JsonObject = {}
    for steps, key in flat.items():
        *path, leaf = steps.split(".", _LONGEST_PATH)
        node = tree
        for step in path:
            if step not in _WRAPPERS:
                if type(node.get(step)) is not dict:
                    node[step] = {}
                node = node[step]
        node.setdefault(leaf, key)
    return _with_lists(tree)


def _with_lists(node: JsonObject) -> Json:
    node = {step: _with_lists(v) if type(v) is dict else v for step, v in node.items()}
    if all(map(str.isdecimal, node)):
        return [node[index] for index in sorted(node, key=lambda index: (len(index), index))]
    return node


def _fill(shape: Json, attributes: JsonObject) -> Json:
    take = attributes.pop
    if type(shape) is list:
        return [take(v) if type(v) is str else _fill(v, attributes) for v in shape]
    return {k: take(v) if type(v) is str else _fill(v, attributes) for k, v in shape.items()}


def take_filterable(attributes: JsonObject) -> JsonObject:
    """Remove and return the short values that the application set or that are worth a filter.

    Each key of metadata costs an index row, so plumbing is left behind.
    """
    taken = {}
    for key, value in attributes.items():
        if key.partition(".")[0] in PLUMBING and key not in WORTH_A_FILTER:
            continue
        if isinstance(value, int | float) or (
            type(value) is str and len(value) <= _LONGEST_METADATA
        ):
            taken[key] = value
    for key in taken:
        del attributes[key]
    return taken


def decoded(value: Json, openers: tuple[str, ...] = ("{", "[")) -> Json:
    """The object or list that a string holds as JSON, or else the value as it is."""
    if type(value) is str and value.lstrip().startswith(openers):
        try:
            return values.parse(value.encode())
        except Invalid:
            pass  # plain text, or JSON that the exporter cut short
    return value
