"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    subject: str
    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None = None
