"""The fields that a filter can test, and the values that each takes."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from tracejudge.domain.filters.tree import ANYWHERE, Operator, Scalar
from tracejudge.domain.jsontext import as_text

_NUMBER = r"[-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_LARGEST_NUMBER = 2**63


def number_in(value: Scalar) -> int | float | None:
    """The number that a value is or spells, if a database can hold it."""
    if isinstance(value, str) and re.fullmatch(_NUMBER, value):
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if abs(value) < _LARGEST_NUMBER and math.isfinite(value) else None


def _flag(value: Scalar) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get(as_text(value).lower())


def _score(value: Scalar) -> int | float | None:
    flag = _flag(value)
    return number_in(value) if flag is None else int(flag)


def _seconds(value: Scalar) -> int | float | None:
    spelled = re.fullmatch(rf"({_NUMBER}) ?({'|'.join(_SECONDS_IN)})?", as_text(value).lower())
    amount = number_in(spelled[1]) if spelled else None
    if spelled is None or amount is None:
        return None
    return number_in(round(amount * _SECONDS_IN[spelled[2] or "s"], 6))


def _moment(value: Scalar) -> datetime | None:
    try:
        moment = datetime.fromisoformat(as_text(value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _uuid(value: Scalar) -> str | None:
    try:
        return str(UUID(as_text(value)))
    except ValueError:
        return None


@dataclass(frozen=True)
class Kind:
    description: str
    read: Callable[[Scalar], Scalar | None]
    """Gives the value as the tree holds it, or None if it is not of this kind."""
    operators: tuple[Operator, ...]


_SAME: tuple[Operator, ...] = ("eq", "in", "exists")
_ORDERED: tuple[Operator, ...] = (*_SAME, "gt", "gte", "lt", "lte")


def _one_of(*names: str) -> Kind:
    return Kind(
        f"one of {', '.join(names)}",
        lambda value: name if (name := as_text(value).lower()) in names else None,
        _SAME,
    )


TEXT = Kind("text", as_text, (*_SAME, "like", "search"))
WORD = Kind("text", lambda value: as_text(value).lower(), TEXT.operators)
ID = Kind("a UUID", _uuid, _SAME)
FLAG = Kind("true or false", _flag, ("eq",))
NUMBER = Kind("a number", number_in, _ORDERED)
SCORE = Kind("a number, true or false", _score, _ORDERED)
SECONDS = Kind('seconds, such as 1.5, "1.5s" or "200ms"', _seconds, _ORDERED)
TIME = Kind('an ISO 8601 time, such as "2027-01-31T09:00:00Z"', _moment, _ORDERED)
ANY = Kind("text, a number, true or false", lambda value: value, (*_ORDERED, "like", "search"))
DOCUMENT = Kind("text", as_text, ("like", "search", "exists"))
PATH = Kind("a dotted path", as_text, ("eq", "in"))

Fields = Mapping[str, Kind]

_FEEDBACK: Fields = {
    "feedback_key": TEXT,
    "feedback_score": SCORE,
    "feedback_value": TEXT,
    "feedback_comment": TEXT,
    "feedback_source": WORD,
    "feedback_kind": _one_of("judge", "label", "user"),
    "feedback_evaluator": ID,
    "feedback_version": NUMBER,
    "feedback_time": TIME,
}

RUN_FIELDS: Fields = {
    "id": ID,
    "trace_id": ID,
    "parent_run_id": ID,
    "reference_example_id": ID,
    "thread_id": TEXT,
    "name": TEXT,
    "run_type": WORD,
    "status": _one_of("pending", "success", "error", "interrupted", "cancelled"),
    "is_root": FLAG,
    "start_time": TIME,
    "end_time": TIME,
    "latency": SECONDS,
    "prompt_tokens": NUMBER,
    "completion_tokens": NUMBER,
    "total_tokens": NUMBER,
    "tags": TEXT,
    "attachments": TEXT,
    "error": TEXT,
    "inputs": DOCUMENT,
    "outputs": DOCUMENT,
    "metadata": DOCUMENT,
    "metadata_key": TEXT,
    "metadata_value": ANY,
    "input_key": PATH,
    "input_value": ANY,
    "output_key": PATH,
    "output_value": ANY,
    **_FEEDBACK,
    ANYWHERE: DOCUMENT,
}

THREAD_FIELDS: Fields = {
    "thread_id": TEXT,
    "turn_count": NUMBER,
    "num_errored_turns": NUMBER,
    "thread_duration": SECONDS,
    "total_tokens": NUMBER,
    "start_time": TIME,
    "end_time": TIME,
    **_FEEDBACK,
}

ALIASES = {
    "input": "inputs",
    "output": "outputs",
    "tag": "tags",
    "run_id": "id",
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "trace_count": "turn_count",
}

ENTRY_OF = {
    **{
        f"{entry}_{part}": entry
        for entry in ("metadata", "input", "output")
        for part in ("key", "value")
    },
    **dict.fromkeys(_FEEDBACK, "feedback"),
}
"""A run has many entries of each of these sorts. A field here is one part of one entry."""
