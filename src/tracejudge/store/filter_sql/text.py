"""Matching text against a pattern, given as the literal pieces between its wildcards."""

import re
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from tracejudge.domain.filters import Compare
from tracejudge.domain.filters.tree import split_pattern
from tracejudge.domain.jsontext import as_text
from tracejudge.store.filter_sql.dialects import Column, Condition, Spelled
from tracejudge.store.metadata import storable


class _LikeInAnyAsciiCase(Spelled):
    inherit_cache = True
    type = sa.Boolean()
    sqlite = r"{0} LIKE {1} ESCAPE '\'"
    postgresql = '({0} COLLATE "C") ILIKE {1}'


class _GlobOrRegex(Spelled):
    inherit_cache = True
    type = sa.Boolean()
    sqlite = "{0} GLOB {1}"
    postgresql = "{0} ~ {2}"


def pattern_of(test: Compare) -> list[str]:
    text = storable(as_text(test.value))
    return split_pattern(text) if test.operator == "like" else [text]


def fits(column: Column, pieces: Sequence[str]) -> Condition:
    """The whole text fits the pattern, in the same case."""
    return _glob_or_regex(column, pieces, lambda character: character)


def contains(column: Column, pieces: Sequence[str]) -> Condition:
    """The pieces appear in the text, in order and in any case."""
    pieces = ["", *pieces, ""]
    if all(c.isascii() or len(_cases(c)) == 1 for c in "".join(pieces)):
        pattern = "%".join(re.sub(r"[%_\\]", r"\\\g<0>", piece) for piece in pieces)
        return _LikeInAnyAsciiCase(column, pattern)
    # Beyond ASCII, SQLite folds no case and PostgreSQL follows its locale, so list the cases.
    return _glob_or_regex(column, pieces, _cases)


def _cases(character: str) -> str:
    upper = character.upper()
    forms = {character, character.lower(), upper, upper.lower(), *("ς" if upper == "Σ" else "")}
    return "".join(sorted(form for form in forms if len(form) == 1))


def _glob_or_regex(column: Column, pieces: Sequence[str], forms: Callable[[str], str]) -> Condition:
    def spell(wildcard: str, escape: Callable[[str], str]) -> str:
        return wildcard.join(
            "".join(f"[{forms(c)}]" if len(forms(c)) > 1 else escape(c) for c in piece)
            for piece in pieces
        )

    glob = spell("*", lambda c: f"[{c}]" if c in "*?[" else c)
    return _GlobOrRegex(column, glob, f"^{spell('.*', re.escape)}$")
