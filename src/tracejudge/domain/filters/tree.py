"""The filter tree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

Operator: TypeAlias = Literal["eq", "gt", "gte", "lt", "lte", "in", "like", "search", "exists"]
Scalar: TypeAlias = str | int | float | bool | datetime

ANYWHERE = "*"
"""The field of a search that names none."""


@dataclass(frozen=True, slots=True)
class Compare:
    """A test of one field. It is false where the field has no value."""

    operator: Operator
    field: str
    value: Scalar | tuple[Scalar, ...] | None = None
    """A tuple for `in`, and None for `exists`. Durations are in seconds."""


@dataclass(frozen=True, slots=True)
class And:
    terms: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class Or:
    terms: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class Not:
    term: "Filter"


Filter: TypeAlias = Compare | And | Or | Not


def all_of(terms: Sequence[Filter]) -> Filter:
    return terms[0] if len(terms) == 1 else And(tuple(terms))


def any_of(terms: Sequence[Filter]) -> Filter:
    return terms[0] if len(terms) == 1 else Or(tuple(terms))


def negate(term: Filter) -> Filter:
    return term.term if isinstance(term, Not) else Not(term)


def comparisons(tree: Filter) -> Iterator[Compare]:
    match tree:
        case Compare():
            yield tree
        case Not(term):
            yield from comparisons(term)
        case And(terms) | Or(terms):
            for term in terms:
                yield from comparisons(term)


def uses_feedback(tree: Filter | None) -> bool:
    """Whether new feedback can change what the filter matches."""
    return tree is not None and any(c.field.startswith("feedback_") for c in comparisons(tree))


def split_pattern(pattern: str, wildcard: str = "%", escapable: str = r"[%\\]") -> list[str]:
    """The literal text between wildcards. A backslash makes an `escapable` character literal."""
    pieces = [""]
    for token in re.findall(rf"\\{escapable}|.", pattern, re.DOTALL):
        if token == wildcard:
            pieces.append("")
        else:
            pieces[-1] += token[-1]
    return pieces


def join_pattern(pieces: Sequence[str]) -> str:
    return "%".join(re.sub(r"[%\\]", r"\\\g<0>", piece) for piece in pieces)
