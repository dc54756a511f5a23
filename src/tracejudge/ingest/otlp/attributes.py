"""A span's attributes, from which each mapping takes what it understands. The rest is kept.

Attributes are flat, so conventions spell out structure in the key:

    llm.input_messages.0.message.role = "user"   ->   [{"message": {"role": "user"}}]
"""

import functools
import re

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest import values

_LONGEST_PATH = 12
_FLATTENED = re.compile(
    r"(langsmith\.metadata|traceloop\.association\.properties|ai\.telemetry\.metadata|metadata)"
    r"\.(.+)"
    r"|(llm\.(?:input|output)_messages|gen_ai\.(?:prompt|completion)|retrieval\.documents)"
    r"\.(\d.*)"
    r"|(gen_ai\.request)\.(.+)",
    re.DOTALL,
)


class Attributes:
    __slots__ = ("groups", "rest")

    def __init__(self, attributes: JsonObject) -> None:
        self.rest: JsonObject = {}
        self.groups: dict[str, JsonObject] = {}
        """Flattened attributes by their prefix, and then by what follows it."""
        for key, value in attributes.items():
            if split := _split(key):
                self.groups.setdefault(split[0], {})[split[1]] = value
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
        items = _with_lists(tree)
        return items if type(items) is list else list(items.values())


@functools.lru_cache(maxsize=4096)
def _split(key: str) -> tuple[str, ...] | None:
    match = _FLATTENED.fullmatch(key)
    return tuple(filter(None, match.groups())) if match else None


def _with_lists(node: JsonObject) -> Json:
    node = {k: _with_lists(v) if type(v) is dict and v else v for k, v in node.items()}
    if all(map(str.isdecimal, node)):
        return [node[index] for index in sorted(node, key=lambda index: (len(index), index))]
    return node


def decoded(value: Json) -> Json:
    """The object or list that a string holds as JSON, or else the value as it is."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        try:
            return values.parse(value.encode())
        except Invalid:
            pass  # plain text, or JSON that the exporter cut short
    return value
