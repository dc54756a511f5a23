"""Text to tree: choosing the syntax, and explaining what the parser could not read."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from tracejudge.domain.filters import function_style, search_bar
from tracejudge.domain.filters.builder import Builder
from tracejudge.domain.filters.errors import BadFilter
from tracejudge.domain.filters.fields import RUN_FIELDS, THREAD_FIELDS, Fields
from tracejudge.domain.filters.tree import Filter
from tracejudge.domain.jsontext import encodable

if TYPE_CHECKING:
    from lark import Lark

MAX_LENGTH = 100_000

_SHARED_GRAMMAR = r"""
STRING: /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/s
%ignore /\s+/
"""
# `not(` opens either syntax, so what follows it decides.
_OPENS_WITH_CALL = re.compile(
    rf"\s*(?:not\s*\(\s*)*(?!not\b)(?:\w+|(?:{'|'.join(function_style.FUNCTIONS)})\s+)\(", re.I
)
_CLOSERS = {"RPAR": ")", "RSQB": "]", "RBRACE": "}", "CLOSE": "]"}


@lru_cache(maxsize=512)
def parse(text: str | None) -> Filter | None:
    """A filter on runs, in either syntax. Blank text gives None, which matches everything."""
    return _parse(text, RUN_FIELDS)


@lru_cache(maxsize=512)
def parse_thread_filter(text: str | None) -> Filter | None:
    """A filter on threads as wholes, such as `turn_count:>2`."""
    return _parse(text, THREAD_FIELDS)


# For a model's field that holds a filter. It is checked, and blank text becomes None.
RunFilterText = Annotated[str | None, AfterValidator(lambda text: parse(text) and text)]
ThreadFilterText = Annotated[
    str | None, AfterValidator(lambda text: parse_thread_filter(text) and text)
]


def _parse(text: str | None, known: Fields) -> Filter | None:
    if not text or text.isspace():
        return None
    if len(text) > MAX_LENGTH:
        raise BadFilter(f"A filter is limited to {MAX_LENGTH:,} characters.", MAX_LENGTH)
    text = encodable(text)
    if _OPENS_WITH_CALL.match(text):
        return function_style.build(_syntax_tree(function_style.GRAMMAR, text), Builder(known))
    return search_bar.build(_syntax_tree(search_bar.GRAMMAR, text), Builder(known), text)


@cache
def _parser(grammar: str) -> "Lark":
    from lark import Lark

    return Lark(grammar + _SHARED_GRAMMAR, parser="lalr")


def _syntax_tree(grammar: str, text: str) -> Any:
    from lark import UnexpectedCharacters, UnexpectedToken

    try:
        return _parser(grammar).parse(text)
    except UnexpectedCharacters as error:
        position = error.pos_in_stream or 0
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise _ended_early(text, error.accepts) from None
        position = error.token.start_pos
    raise BadFilter(_explain(text, position, grammar is function_style.GRAMMAR), position)


def _ended_early(text: str, acceptable: set[str]) -> BadFilter:
    end = len(text.rstrip())
    for terminal, closer in _CLOSERS.items():
        if terminal in acceptable:
            return BadFilter(f"A bracket is not closed. Add '{closer}'.", end)
    if "_TO" in acceptable or "BOUND" in acceptable:
        return BadFilter("The range is not finished. Write it as [1 TO 5].", end)
    missing = "value" if "VALUE" in acceptable else "condition"
    return BadFilter(f"The filter ends too soon. Add a {missing}.", end)


def _explain(text: str, position: int, is_function_style: bool) -> str:
    before, found = text[:position], text[position]
    if found in "“”‘’":
        return 'Use straight quotes (") in place of curly ones.'
    if found in "\"'" and text.count(found) % 2:
        return f"A quote is not closed. Add {found} where the text ends."
    if found == ")" and before.count("[") > before.count("]"):
        return "A bracket is not closed. Add ']'."
    if found == ")" and before.count("(") <= before.count(")"):
        return "This ')' closes nothing. Remove it."
    if not is_function_style:
        if re.search(r":[\[{][^\]}]*$", before[-200:]):
            return "Write a range as [1 TO 5], and several values as name:a OR name:b."
        if before.endswith(":") and found == "(":
            return "Write several values as name:a OR name:b."
        return f"Did not expect '{found}' here. Add the missing clause or value, or quote it."
    if found in "=<>!:":
        return (
            f"'{found}' has no meaning in function style. Compare with eq, neq, gt, gte, lt or "
            'lte, as in eq(name, "agent"), and put text in quotes.'
        )
    if before.count("(") == before.count(")"):
        return "The filter has already ended. To join conditions, write and(a, b) or or(a, b)."
    if found in "{,":
        return "Expected a field, a value or a condition. JSON goes between single quotes."
    if text.count('"') % 2 or text.count("'") % 2:
        return "A quote before this is not closed."
    return f"Expected ',' or ')' before '{found}'. Text needs quotes."
