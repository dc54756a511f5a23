"""The syntax of the SDKs and of stored rules: `and(eq(run_type, "llm"), gt(latency, 2))`."""

import re
from collections.abc import Iterator
from typing import Any

from tracejudge.domain.errors import Invalid
from tracejudge.domain.filters.builder import Builder, Located, check_depth, unquote
from tracejudge.domain.filters.errors import BadFilter
from tracejudge.domain.filters.fields import number_in
from tracejudge.domain.filters.tree import ANYWHERE, Filter, Operator, all_of, any_of, negate
from tracejudge.domain.jsontext import Json, JsonObject, dumps, loads
from tracejudge.domain.spelling import did_you_mean

GRAMMAR = r"""
?start: call
call: WORD "(" (_argument ("," _argument)* ","?)? ")"
list: LSQB (_scalar ("," _scalar)* ","?)? "]"
_argument: call | list | _scalar
_scalar: WORD | STRING
LSQB: "["
WORD: /[\w.+-]+/
"""

_OPERATORS: dict[str, Operator] = {
    "eq": "eq",
    "neq": "eq",
    "has": "eq",
    "gt": "gt",
    "gte": "gte",
    "lt": "lt",
    "lte": "lte",
    "in": "in",
    "like": "like",
    "notlike": "like",
    "search": "search",
}
FUNCTIONS = ("and", "or", "not", "exists", *_OPERATORS)
_MEANT = {"ne": "neq", "ge": "gte", "le": "lte", "equals": "eq", "contains": "search"}
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def build(node: Any, builder: Builder, depth: int = 0) -> Filter:
    """The filter for a node of Lark's tree."""
    if isinstance(node, str) or node.data != "call":
        raise BadFilter('Expected a condition, such as eq(name, "agent").', _position(node))
    word, *arguments = node.children
    function = word.lower()
    if function not in FUNCTIONS:
        hint = did_you_mean(_MEANT.get(function, function), FUNCTIONS)
        hint = hint or f"The functions are {', '.join(FUNCTIONS)}."
        raise BadFilter(f"There is no function '{word}'. {hint}", word.start_pos)
    if function not in ("and", "or", "not"):
        return _comparison(function, word.start_pos, arguments, builder)
    if not arguments or (function == "not" and len(arguments) > 1):
        wanted = "one condition" if function == "not" else "one or more conditions"
        raise BadFilter(f"'{function}' takes {wanted}.", word.start_pos)
    # A `not` around a comparison is free, so that whatever `unparse` writes is within the limit.
    if function != "not" or _is_junction(arguments[0]):
        depth += 1
    check_depth(depth, word.start_pos)
    terms = [build(argument, builder, depth) for argument in arguments]
    if function == "not":
        return negate(terms[0])
    return all_of(terms) if function == "and" else any_of(terms)


def _is_junction(node: Any) -> bool:
    return not isinstance(node, str) and node.children[0].lower() in ("and", "or", "not")


def _comparison(function: str, position: int, arguments: list[Any], builder: Builder) -> Filter:
    if function == "search" and len(arguments) == 1:
        return builder.compare("search", Located([ANYWHERE], position), _value(arguments[0]))
    if function == "exists" and len(arguments) in (1, 2):
        path = _path(arguments[0])
        path.value.extend(str(_value(key).value) for key in arguments[1:])
        return builder.compare("exists", path, Located(None, position))
    if len(arguments) != 2:
        problem = f"'{function}' takes a field and a value, as in {function}(name, \"agent\")."
        raise BadFilter(problem, position)
    path = _path(arguments[0])
    if function == "has" and path.value == ["metadata"]:
        return _has_metadata(path, arguments[1], builder)
    value = _value(arguments[1])
    if function == "has" and isinstance(value.value, list) and value.value:
        items = [Located(item, value.position) for item in value.value]
        return all_of([builder.compare("eq", path, item) for item in items])
    comparison = builder.compare(_OPERATORS[function], path, value)
    return negate(comparison) if function in ("neq", "notlike") else comparison


def _has_metadata(path: Located, argument: Any, builder: Builder) -> Filter:
    given = _value(argument)
    # JSON is usually pasted between single quotes as it is, with no second layer of escapes.
    wanted = _object_in(str(argument)[1:-1]) or _object_in(str(given.value))
    if not wanted:
        raise BadFilter("""Give a JSON object: has(metadata, '{"env": "prod"}').""", given.position)
    return all_of(
        [
            builder.compare("eq", Located(keys, path.position), Located(leaf, given.position))
            for keys, leaf in _leaves(wanted, path.value)
        ]
    )


def _object_in(text: str) -> JsonObject | None:
    try:
        value = loads(text)
    except Invalid:
        return None
    return value if isinstance(value, dict) else None


def _leaves(mapping: JsonObject, keys: list[str]) -> Iterator[tuple[list[str], Json]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and value and len(keys) < 4:
            yield from _leaves(value, [*keys, key])
        else:
            yield [*keys, key], dumps(value) if isinstance(value, list | dict) else value


def _path(node: Any) -> Located:
    if not isinstance(node, str):
        raise BadFilter("Expected a field, such as name or latency.", _position(node))
    return Located((unquote(node) if node[0] in "\"'" else node).split("."), _position(node))


def _value(node: Any) -> Located:
    position = _position(node)
    if not isinstance(node, str):
        if node.data == "call":
            raise BadFilter("Expected a value here, not a condition.", position)
        return Located([_value(item).value for item in node.children[1:]], position)
    if node[0] in "\"'":
        return Located(unquote(node), position)
    if node.lower() in _CONSTANTS:
        return Located(_CONSTANTS[node.lower()], position)
    if (number := number_in(str(node))) is not None:
        return Located(number, position)
    if re.fullmatch(r"-?[\d.]+(m?s|e\d+)?", node):
        return Located(str(node), position)
    raise BadFilter(f'Text needs quotes: "{node}".', position)


def _position(node: Any) -> int:
    token: Any = node if isinstance(node, str) else node.children[0]
    return int(token.start_pos)
