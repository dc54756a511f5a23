"""What both syntaxes share: checking a field, an operator and a value against each other."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tracejudge.domain.filters import fields
from tracejudge.domain.filters.errors import BadFilter
from tracejudge.domain.filters.tree import ANYWHERE, Compare, Filter, Not, Operator, Scalar, all_of
from tracejudge.domain.jsontext import Json, as_text, dumps, loads
from tracejudge.domain.spelling import did_you_mean

# Even under a trace filter, a tree this large stays within SQLite's limits on a statement.
MAX_DEPTH = 12
MAX_COMPARISONS = 200
MAX_VALUES = 2000
MAX_PATTERN_LENGTH = 1000

_FIELDS_SEARCHED = 6
_ORDER = ("gt", "gte", "lt", "lte")
_FEEDBACK_PARTS = ("score", "value", "comment", "source", "kind", "evaluator", "version", "time")
_ESCAPE_OR_QUOTE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\(\')|([\\"])')


class Located(NamedTuple):
    """A field's path or a value, and where it stands in the filter's text."""

    value: Json
    position: int


def unquote(literal: str) -> str:
    r"""JSON's escapes and \' are decoded. Any other backslash is kept, as in C:\dir or 100\%."""
    as_json = _ESCAPE_OR_QUOTE.sub(lambda m: m[1] or m[2] or "\\" + m[3], literal[1:-1])
    return str(loads(f'"{as_json}"'))


def check_depth(depth: int, position: int) -> None:
    if depth > MAX_DEPTH:
        raise BadFilter(f"Conditions are nested more than {MAX_DEPTH} deep.", position)


class Builder:
    """Makes the comparisons of one filter, and keeps their number within the limits."""

    def __init__(self, known: fields.Fields) -> None:
        self._known = known
        self._comparisons = 0
        self._values = 0

    def compare(self, operator: Operator, path: Located, value: Located) -> Filter:
        return self.compare_all(path, [(operator, value)])

    def compare_all(self, path: Located, tests: Sequence[tuple[Operator, Located]]) -> Filter:
        """Test one field. A path such as `metadata.env` stands for a key and a detail."""
        key, field = self._resolve(path, tests[0][0])
        terms: list[Filter] = [] if key is None else [key]
        if field is not None:
            terms += [self._comparison(op, field, path.position, value) for op, value in tests]
        return all_of(terms)

    def _resolve(self, path: Located, operator: Operator) -> tuple[Filter | None, str | None]:
        root, *rest = path.value
        name = fields.ALIASES.get(root.lower(), root.lower())
        if name == "feedback":
            if not rest and operator == "exists":
                return None, "feedback_key"
            if len(rest) > 1 and rest[-1] in _FEEDBACK_PARTS:
                return self._key("feedback", rest[:-1], path), f"feedback_{rest[-1]}"
            if rest and operator == "exists":
                return self._key("feedback", rest, path), None
            example = f"feedback.{rest[0] if rest else 'KEY'}"
            problem = f"Name a part of the feedback, as in {example}.score or {example}.value."
            raise BadFilter(problem, path.position)
        if name not in self._known:
            raise BadFilter(self._unknown(root), path.position)
        if not rest:
            return None, name
        if self._known[name] is not fields.DOCUMENT:
            raise BadFilter(f"'{name}' has no parts. Remove '.{'.'.join(rest)}'.", path.position)
        entry = name.removesuffix("s")
        return self._key(entry, rest, path), None if operator == "exists" else f"{entry}_value"

    def _key(self, entry: str, parts: list[str], path: Located) -> Filter:
        key = Located(".".join(parts), path.position)
        return self._comparison("eq", f"{entry}_key", path.position, key)

    def _unknown(self, name: str) -> str:
        if name == ANYWHERE:
            return "A thread filter cannot search text. Put the search in the run filter."
        if name in fields.RUN_FIELDS or fields.ALIASES.get(name) in fields.RUN_FIELDS:
            return f"'{name}' is a field of runs, not of threads. Put it in the run filter."
        if name in fields.THREAD_FIELDS:
            return f"'{name}' is a field of threads, not of runs. Put it in the thread filter."
        if "cost" in name:
            return f"'{name}' cannot be tested, as runs are not priced. Try total_tokens."
        hint = did_you_mean(name, [*self._known, "feedback"])
        if not hint and "metadata" in self._known:
            hint = f"For a metadata key write metadata.{name}; to search for text, quote it."
        hint = hint or f"The fields are {', '.join(self._known)}."
        return f"There is no field '{name}'. {hint}"

    def _comparison(self, operator: Operator, field: str, position: int, given: Located) -> Filter:
        value = given.value
        self._count(field, len(value) if isinstance(value, list) else 1, position)
        if operator == "eq" and value is None:
            return Not(self._comparison("exists", field, position, given))
        if operator == "eq" and field == "error" and str(value).lower() in ("true", "false"):
            failed = Compare("exists", field)
            return failed if str(value).lower() == "true" else Not(failed)
        self._check_operator(operator, field, position)
        if operator == "exists":
            return Compare(operator, field)
        if operator == "in":
            if not isinstance(value, list):
                raise BadFilter(f"'in' takes a list, such as [{dumps(value)}].", given.position)
            values = tuple(self._read(field, item, given.position) for item in value)
            return Compare(operator, field, values)
        scalar = self._read(field, value, given.position)
        if operator in ("like", "search"):
            scalar = as_text(scalar)
            if len(scalar) > MAX_PATTERN_LENGTH:
                problem = f"Text to look for is limited to {MAX_PATTERN_LENGTH:,} characters."
                raise BadFilter(problem, given.position)
        elif operator in _ORDER and (number := fields.number_in(scalar)) is not None:
            scalar = number
        return Compare(operator, field, scalar)

    def _check_operator(self, operator: Operator, field: str, position: int) -> None:
        kind = self._known[field]
        if operator in kind.operators:
            return
        if kind is fields.DOCUMENT:
            problem = f"Search '{field}' for text, as in {field}:~word, or name a key: {field}.KEY."
        else:
            allowed = ", ".join(kind.operators)
            problem = f"'{operator}' does not apply to '{field}', which allows {allowed}."
        raise BadFilter(problem, position)

    def _read(self, field: str, value: Json, position: int) -> Scalar:
        kind = self._known[field]
        if isinstance(value, list):
            raise BadFilter(f"To test against a list, write in({field}, [...]).", position)
        scalar = None if value is None else kind.read(value)
        if scalar is None:
            raise BadFilter(f"'{field}' takes {kind.description}, not {dumps(value)}.", position)
        return scalar

    def _count(self, field: str, values: int, position: int) -> None:
        """Searching every field, or following each path of a list, is several comparisons."""
        if field == ANYWHERE:
            self._comparisons += _FIELDS_SEARCHED
        else:
            self._comparisons += max(values, 1) if self._known[field] is fields.PATH else 1
        self._values += values
        if self._comparisons > MAX_COMPARISONS:
            problem = f"A filter is limited to {MAX_COMPARISONS} comparisons. Use 'in' with a list."
            raise BadFilter(problem, position)
        if self._values > MAX_VALUES:
            raise BadFilter(f"A filter is limited to {MAX_VALUES:,} values.", position)
