"""A filter as the builder's rows, and back. The text is the truth; the rows are a view of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from tracejudge.domain import filters
from tracejudge.domain.errors import Invalid
from tracejudge.domain.filters import And, BadFilter, Compare, Filter, Not
from tracejudge.domain.filters.tree import ANYWHERE, all_of
from tracejudge.domain.jsontext import as_text, dumps

Subject: TypeAlias = Literal["runs", "threads"]

PARSERS: dict[Subject, Callable[[str], Filter | None]] = {
    "runs": filters.parse,
    "threads": filters.parse_thread_filter,
}
EXPRESSION = "expression"
"""The field of a row that holds a clause which no other row can say."""

_SAME = {"eq": "is", "-eq": "is not"}
_WITHIN = {"search": "contains", "-search": "does not contain"}
_ORDER = {"gt": ">", "gte": "≥", "lt": "<", "lte": "≤"}
_PRESENT = {"exists": "exists", "-exists": "is missing"}
_SIGNS = {"eq": "", "search": "~", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


class Field(NamedTuple):
    label: str
    operators: dict[str, str]
    path: str = ""
    """For a field that takes a key, how the search bar spells it."""
    hint: str = ""


_FEEDBACK = {
    "feedback_score": Field("Feedback score", _ORDER | _SAME, "feedback.{}.score", "0.5"),
    "feedback_value": Field("Feedback value", _SAME | _WITHIN, "feedback.{}.value"),
    "feedback": Field("Feedback", _PRESENT, "feedback.{}"),
}
_LAST = {EXPRESSION: Field("Expression", {}, hint="name:a OR name:b")}
_ANY_VALUE = _SAME | _WITHIN | _ORDER | _PRESENT

FIELDS: dict[Subject, dict[str, Field]] = {
    "runs": {
        "name": Field("Name", _SAME | _WITHIN),
        "run_type": Field("Run type", _SAME),
        "status": Field("Status", _SAME),
        "is_root": Field("Root run", {"eq": "is"}),
        "latency": Field("Latency", _ORDER, hint="2s or 200ms"),
        "total_tokens": Field("Tokens", _ORDER),
        **_FEEDBACK,
        "metadata_value": Field("Metadata", _ANY_VALUE, "metadata.{}"),
        "tags": Field("Tag", _SAME | _WITHIN),
        "thread_id": Field("Thread", _SAME | _PRESENT),
        ANYWHERE: Field("Any text", _WITHIN),
        "inputs": Field("Input", _WITHIN),
        "outputs": Field("Output", _WITHIN),
        "error": Field("Error", _WITHIN | _PRESENT),
        "input_value": Field("Input field", _ANY_VALUE, "input.{}"),
        "output_value": Field("Output field", _ANY_VALUE, "output.{}"),
        **_LAST,
    },
    "threads": {
        "turn_count": Field("Turns", _ORDER | _SAME),
        "num_errored_turns": Field("Failed turns", _ORDER | _SAME),
        "thread_duration": Field("Duration", _ORDER, hint="90s or 5m"),
        "total_tokens": Field("Tokens", _ORDER),
        "thread_id": Field("Thread", _SAME | _WITHIN),
        **_FEEDBACK,
        **_LAST,
    },
}


@dataclass(frozen=True, slots=True)
class Condition:
    field: str
    operator: str = ""
    """One of the tree's, after a minus sign if it is negated."""
    value: str = ""
    key: str = ""


def read(text: str, subject: Subject) -> list[Condition]:
    found = []
    for clause in filters.clauses(PARSERS[subject](text)):
        row = _as_row(clause)
        if row is None or not _is_offered(row, FIELDS[subject].get(row.field)):
            row = Condition(EXPRESSION, value=filters.unparse(clause))
        found.append(row)
    return found


def _is_offered(row: Condition, field: Field | None) -> bool:
    if field is None or row.operator not in field.operators:
        return False
    has_value = row.value.strip() or row.operator.endswith("exists")
    return bool(has_value) and bool(field.path) == bool(row.key)


def _as_row(clause: Filter) -> Condition | None:
    sign = "-" if isinstance(clause, Not) else ""
    match clause.term if isinstance(clause, Not) else clause:
        case Compare("eq", field, str(key)) if field.endswith("_key"):
            sort = field.removesuffix("_key")
            field = sort if sort == "feedback" else f"{sort}_value"
            return Condition(field, f"{sign}exists", key=key)
        case And((Compare("eq", sort, str(key)), Compare() as test)):
            is_pair = sort.endswith("_key") and test.field.startswith(sort.removesuffix("key"))
            if not is_pair or test.operator == "exists":
                return None
        case Compare() as test:
            key = ""
        case _:
            return None
    if isinstance(test.value, tuple | datetime):
        return None
    value = "" if test.value is None else as_text(test.value)
    return Condition(test.field, sign + test.operator, value, key)


def write(conditions: Sequence[Condition], subject: Subject) -> str:
    """In the search bar's syntax, or in function style if there is an expression among them."""
    texts, trees = [], []
    for number, condition in enumerate(conditions, 1):
        try:
            texts.append(_clause(condition, FIELDS[subject]))
            trees.append(PARSERS[subject](texts[-1]))
        except Invalid as error:
            problem = error.problem if isinstance(error, BadFilter) else error
            raise Invalid(f"Condition {number}: {problem}") from None
    if len(conditions) > 1 and any(condition.field == EXPRESSION for condition in conditions):
        return filters.unparse(all_of([tree for tree in trees if tree]))
    return " ".join(texts)


def _clause(condition: Condition, known: dict[str, Field]) -> str:
    field, operator = known.get(condition.field), condition.operator.removeprefix("-")
    if not field or (field.operators and condition.operator not in field.operators):
        raise Invalid("Choose a field and a test.")
    if field.path and not condition.key:
        raise Invalid("Name a key.")
    if operator != "exists" and not condition.value.strip():
        raise Invalid("Give a value.")
    if condition.field == EXPRESSION:
        return condition.value
    sign = "-" if condition.operator.startswith("-") else ""
    if condition.field == ANYWHERE:
        return sign + dumps(condition.value)
    # Bare, a feedback key such as a.score would read as a part of the key a.
    plain_key = r"[\w-]+" if condition.field == "feedback" else r"[\w-]+(\.[\w-]+)*"
    path = field.path.format(_quoted(condition.key, plain_key)) or condition.field
    if operator == "exists":
        return f"{sign}{path}:*"
    value = _quoted(condition.value, r"[\w.-]+")
    return f"{sign}{path}:{_SIGNS[operator]}{value}"


def _quoted(text: str, plain: str) -> str:
    return text if re.fullmatch(plain, text) else dumps(text)
