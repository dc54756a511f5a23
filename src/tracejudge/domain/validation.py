"""Pydantic's errors as sentences. The offending input is left out: it may be a secret."""

from collections.abc import Mapping, Sequence
from typing import Any

MOST_SHOWN = 5


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(map(_sentence, errors[:MOST_SHOWN]))


def _sentence(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in error["loc"]).removeprefix("body").removeprefix(".")
    message = error["msg"].removeprefix("Value error, ")
    message += "" if message.endswith((".", "?")) else "."
    return f"{place}: {message}" if place else message
