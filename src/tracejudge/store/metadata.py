"""How a run's metadata is written to `run_metadata`, for filters to find."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from tracejudge.domain.jsontext import Json, JsonObject, as_text

MAX_DEPTH = 4
MAX_KEY_LENGTH = 500
_EXACT_FLOATS = 2**63
_SHORT = 200

Entry: TypeAlias = tuple[str, str, float | None, int]
"""Key, value, number and digest."""


def storable(text: str) -> str:
    """PostgreSQL refuses NUL in text, so neither database is given one."""
    return text.replace("\0", "\ufffd")


def value_text(value: Json) -> str:
    """Values are compared as text, so 5 and "5" are equal, as are true and "true"."""
    return storable(as_text(value))


def digest(key: str, text: str) -> int:
    return zlib.crc32(f"{key}={text}".encode())


def entries(metadata: JsonObject) -> Iterable[Entry]:
    """One for each leaf. Nested keys are joined by dots."""
    found: dict[str, Entry] = {}
    _collect(metadata, "", MAX_DEPTH, found)
    return found.values()


def _collect(mapping: JsonObject, prefix: str, depth: int, found: dict[str, Entry]) -> None:
    for key, value in mapping.items():
        if key == "usage_metadata":
            continue  # tokens have columns of their own
        if type(value) is dict and value and depth > 1:
            _collect(value, f"{prefix}{key}."[:MAX_KEY_LENGTH], depth - 1, found)
            continue
        is_short = type(value) is str and len(key) + len(value) < _SHORT
        entry = (_recurring_entry if is_short else _entry)(prefix + key, value)
        found[entry[0]] = entry


def _entry(path: str, value: Json) -> Entry:
    key, text = storable(path)[:MAX_KEY_LENGTH], value_text(value)
    return key, text, _number(value), digest(key, text)


# Most of a run's metadata is the same as its neighbours'.
_recurring_entry = lru_cache(maxsize=4096)(_entry)


def _number(value: Json) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < _EXACT_FLOATS else None
