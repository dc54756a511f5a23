"""Faults in what a user wrote, as sentences."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tracejudge.domain.errors import Invalid

MOST_SHOWN = 5


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors. The offending input is left out: it may be a secret."""
    return " ".join(map(_sentence, errors[:MOST_SHOWN]))


def _sentence(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in error["loc"]).removeprefix("body").removeprefix(".")
    message = error["msg"].removeprefix("Value error, ")
    message += "" if message.endswith((".", "?")) else "."
    return f"{place}: {message}" if place else message


def refuse_repeated_names(text: str | bytes) -> None:
    """A JSON parser keeps the last of two questions or options with one name, and says nothing."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        for name, times in Counter(name for name, _ in pairs).items():
            if times > 1:
                raise Invalid(f"The name {name[:100]!a} is given twice.")

    # Text that is not JSON is for the caller's own parser to explain.
    with suppress(json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        json.loads(text, strict=False, parse_int=str, object_pairs_hook=check)
