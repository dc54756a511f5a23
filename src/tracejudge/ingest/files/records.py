"""One row of a file, whichever way the file holds it."""

import ast
import re
import warnings
from functools import lru_cache
from typing import NamedTuple

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest import values

_LONGEST_LITERAL = 2**18  # Python's parser takes a few hundred bytes for each character
_WORD_BREAK = re.compile(r"[\s-]+|(?<=[a-z])(?=[A-Z])")
_PYTHON_LITERAL = re.compile(r"""\{'|\[['{]|\[\[""")


class Holder(NamedTuple):
    """A JSON array that a record stands in."""

    key: str
    """The array's name, or "" if it has none."""
    beside: JsonObject
    """The other fields of the object that has the array."""


class Record(NamedTuple):
    line: int
    value: Json
    size: int
    within: tuple[Holder, ...] = ()
    """Outermost first."""
    is_flat: bool = False
    """It comes from a table, where an object or a list is written as text."""


class BadRow(NamedTuple):
    line: int
    reason: str


@lru_cache(maxsize=4096)
def field_name(written: str) -> str:
    """`Thread ID` and `threadId` are both `thread_id`."""
    return _WORD_BREAK.sub("_", written.strip()).lower()


def first_of(fields: JsonObject, names: tuple[str, ...]) -> str | None:
    """The first of these fields that has a value."""
    return next((name for name in names if fields.get(name) not in (None, "")), None)


def structure_in(cell: Json) -> Json:
    """The object or list in a cell, as JSON or as pandas writes it. Any other cell as it is."""
    if type(cell) is not str or not cell.startswith(("{", "[")) or not cell.endswith(("}", "]")):
        return cell
    try:
        return values.parse(cell.encode())
    except Invalid:
        if len(cell) > _LONGEST_LITERAL or not _PYTHON_LITERAL.match(cell):
            return cell
    try:
        with warnings.catch_warnings(action="ignore"):
            return values.parse(jsontext.dumps(ast.literal_eval(cell)).encode())
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return cell
