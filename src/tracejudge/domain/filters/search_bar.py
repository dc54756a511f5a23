"""The syntax of the search bar: `run_type:llm -status:error (latency:>2 OR metadata.env:prod)`."""

import re
from typing import Any

from tracejudge.domain.filters.builder import Builder, Located, check_depth, unquote
from tracejudge.domain.filters.errors import BadFilter
from tracejudge.domain.filters.tree import (
    ANYWHERE,
    Filter,
    Operator,
    all_of,
    any_of,
    join_pattern,
    negate,
    split_pattern,
)

_PART = r'"(?:[^"\\]|\\.)*"|[^\s.:()"{}]+'

GRAMMAR = rf"""
?start: any
?any: all (_OR all)*
?all: term (_AND? term)*
?term: NOT term -> negation
     | "(" any ")"
     | FIELD SIGN? (VALUE | STRING) -> clause
     | FIELD OPEN (BOUND | STRING) _TO (BOUND | STRING) CLOSE -> range
     | FEEDBACK any "}}" -> feedback
     | (WORD | STRING) -> text
_OR.4: /or(?![^\s("])/i
_AND.4: /and(?![^\s("])/i
NOT.4: /not(?![^\s("])|-(?=[^\s\d])/i
FEEDBACK.3: "feedback:{{"
FIELD.2: /[^\W\d][\w-]*(?:\.(?:{_PART}))*:/
SIGN.2: /[<>]=?|~/
OPEN.2: /[\[{{]/
CLOSE: /[\]}}]/
_TO: /to(?=\s)/i
BOUND: /[^\s"'\]}}][^\s\]}}]*/
VALUE: /(?!['“‘])(?:[^\s()"}}\\]|\\.)+/
WORD: /(?!['“‘])(?:[^\s()"}}\\]|\\.)+/
"""

_SIGNS: dict[str, Operator] = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "~": "search"}
_BOUNDS: dict[str, Operator] = {"[": "gte", "{": "gt", "]": "lte", "}": "lt"}


def build(node: Any, builder: Builder, text: str, depth: int = 0, within: str = "") -> Filter:
    """The filter for a node of Lark's tree. `within` is "feedback." inside `feedback:{...}`."""
    first, *rest = node.children
    match node.data:
        case "text":
            return _search(first, builder, text)
        case "clause":
            return _clause(_path(first, within), first.end_pos, rest, builder)
        case "range":
            return _range(_path(first, within), rest, builder)
    # A clause such as metadata.env:prod adds a level of its own.
    depth += 1
    check_depth(depth + 1, _position(node))
    if node.data == "feedback":
        return build(rest[0], builder, text, depth, "feedback.")
    if node.data == "negation":
        return negate(build(rest[0], builder, text, depth, within))
    terms = [build(child, builder, text, depth, within) for child in node.children]
    return all_of(terms) if node.data == "all" else any_of(terms)


def _search(token: Any, builder: Builder, text: str) -> Filter:
    """Any word is a valid search, so catch those that were surely meant as something else."""
    if token.type == "WORD":
        if text.startswith("(", token.end_pos):
            problem = f"'{token}(' is function style. Write the whole filter in one style."
            raise BadFilter(problem, token.start_pos)
        if sign := re.search(r"^(?:&&|\|\||(?:AND|OR)$|[!~])|(?<!\\)[=<>:\[\]{]", token):
            raise BadFilter(_advice(sign[0]), token.start_pos + sign.start())
    return builder.compare("search", Located([ANYWHERE], token.start_pos), _literal(token))


def _advice(sign: str) -> str:
    if sign in ("&&", "||"):
        return "Join clauses with AND or OR."
    if sign in ("AND", "OR"):
        return f"{sign} needs a clause on each side."
    if sign in "[]":
        return "Name a key with a dot, as in metadata.env:prod. To search for text, quote it."
    return (
        f"'{sign}' has no meaning here. Compare as in name:agent, -status:error or latency:>2, "
        'or as in eq(name, "agent"). To search for text, quote it.'
    )


def _clause(path: Located, colon_end: int, tokens: list[Any], builder: Builder) -> Filter:
    *sign, token = tokens
    if tokens[0].start_pos > colon_end:
        raise BadFilter("Put the value right after the colon, with no space.", colon_end)
    if sign:
        return builder.compare(_SIGNS[sign[0]], path, _literal(token))
    if token == "*":
        return builder.compare("exists", path, Located(None, token.start_pos))
    if token.type == "VALUE":
        if token.startswith(("=", "!=")):
            raise BadFilter(_advice(token[0]), token.start_pos)
        if len(pieces := split_pattern(token, "*", ".")) > 1:
            return builder.compare("like", path, Located(join_pattern(pieces), token.start_pos))
    return builder.compare("eq", path, _literal(token))


def _range(path: Located, tokens: list[Any], builder: Builder) -> Filter:
    opening, low, high, closing = tokens
    ends = [(opening, low), (closing, high)]
    tests = [(_BOUNDS[bracket], _literal(bound)) for bracket, bound in ends if bound != "*"]
    return builder.compare_all(path, tests or [("exists", Located(None, low.start_pos))])


def _path(token: Any, within: str) -> Located:
    parts = re.findall(_PART, within + token[:-1])
    return Located([unquote(p) if p[0] == '"' else p for p in parts], token.start_pos)


def _literal(token: Any) -> Located:
    text = unquote(token) if token.type == "STRING" else re.sub(r"\\(.)", r"\1", token)
    return Located(str(text), token.start_pos)


def _position(node: Any) -> int:
    first = node
    while not isinstance(node, str):
        first = node = node.children[0]
    return int(first.start_pos)
