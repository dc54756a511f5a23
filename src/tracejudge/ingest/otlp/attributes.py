"""A span's attributes, from which each mapping takes what it understands. The rest is kept.

Attributes are flat, so conventions spell out structure in the key:

    llm.input_messages.0.message.role = "user"   ->   [{"role": "user"}]

OpenInference names the kind of each item, here `message`, in a step that is dropped.
"""

import re

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.messages.parts import listed
from tracejudge.ingest import values

METADATA_PREFIXES = (
    "metadata",
    "ai.telemetry.metadata",
    "traceloop.association.properties",
    "langsmith.metadata",
)

_LONGEST_PATH = 12
_WRAPPERS = ("message", "message_content", "tool_call", "document")
_LISTS = (
    "llm.input_messages",
    "llm.output_messages",
    "gen_ai.prompt",
    "gen_ai.completion",
    "retrieval.documents",
)
_OBJECTS = (*METADATA_PREFIXES, "gen_ai.request")
_split_flattened = re.compile(
    rf"({'|'.join(map(re.escape, _LISTS))})\.(?=\d)|({'|'.join(map(re.escape, _OBJECTS))})\."
).match


class Attributes:
    __slots__ = ("groups", "rest")

    def __init__(self, attributes: JsonObject) -> None:
        self.rest: JsonObject = {}
        self.groups: dict[str, JsonObject] = {}
        """Flattened attributes by their prefix, and then by what follows it."""
        for key, value in attributes.items():
            if match := _split_flattened(key):
                self.groups.setdefault(match[1] or match[2], {})[key[match.end() :]] = value
            else:
                self.rest[key] = value

    def take(self, *keys: str) -> Json:
        """Remove and return the first of these attributes that is set."""
        rest = self.rest
        for key in keys:
            if key in rest and (value := rest.pop(key)) is not None and value != "":
                return value
        return None

    def take_list(self, prefix: str) -> list[Json]:
        flat = self.groups.pop(prefix, None)
        if not flat:
            return []
        tree: JsonObject = {}
        for key, value in flat.items():
            *path, leaf = key.split(".", _LONGEST_PATH)
            node = tree
            for step in path:
                if type(node.get(step)) is not dict:
                    node[step] = {}
                node = node[step]
            node.setdefault(leaf, value)
        return listed(_shaped(tree))


def _shaped(node: JsonObject) -> Json:
    for wrapper in _WRAPPERS:
        if type(node.get(wrapper)) is dict:
            node |= node.pop(wrapper)
    node = {k: _shaped(v) if type(v) is dict and v else v for k, v in node.items()}
    if node and all(map(str.isdecimal, node)):
        return [node[index] for index in sorted(node, key=lambda index: (len(index), index))]
    return node


def decoded(value: Json, openers: tuple[str, ...] = ("{", "[")) -> Json:
    """The object or list that a string holds as JSON, or else the value as it is."""
    if type(value) is str and value.lstrip().startswith(openers):
        try:
            return values.parse(value.encode())
        except Invalid:
            pass  # plain text, or JSON that the exporter cut short
    return value
