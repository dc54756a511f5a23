"""How a run's metadata is written to `run_metadata`, for filters to find."""

import zlib
from collections.abc import Iterator

from tracejudge.domain.jsontext import Json, JsonObject, as_text

MAX_DEPTH = 4
MAX_KEY_LENGTH = 500
_EXACT_FLOATS = 2**63


def storable(text: str) -> str:
    """PostgreSQL refuses NUL in text, so neither database is given one."""
    return text.replace("\0", "\ufffd")


def value_text(value: Json) -> str:
    """Values are compared as text, so 5 and "5" are equal, as are true and "true"."""
    return storable(as_text(value))


def digest(key: str, text: str) -> int:
    return zlib.crc32(f"{key}={text}".encode())


def entries(metadata: JsonObject) -> list[tuple[str, str, float | None, int]]:
    """(key, value, number, digest) for each leaf. Nested keys are joined by dots."""
    return [
        (key, text := value_text(value), _number(value), digest(key, text))
        for key, value in dict(_leaves(metadata, "", MAX_DEPTH)).items()
    ]


def _leaves(mapping: JsonObject, prefix: str, depth: int) -> Iterator[tuple[str, Json]]:
    for key, value in mapping.items():
        if key == "usage_metadata":
            continue  # tokens have columns of their own
        if type(value) is dict and value and depth > 1:
            yield from _leaves(value, f"{prefix}{key}.", depth - 1)
        else:
            yield storable(prefix + key)[:MAX_KEY_LENGTH], value


def _number(value: Json) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < _EXACT_FLOATS else None
