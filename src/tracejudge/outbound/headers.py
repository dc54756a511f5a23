"""Headers that users add to outgoing calls."""

import re
from collections.abc import Collection, Mapping

from tracejudge.domain.errors import Invalid

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN = {"host", "content-length", "content-type", "content-encoding", "transfer-encoding"}


def check_headers(headers: Mapping[str, str], reserved: Collection[str] = ()) -> None:
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            # It is not quoted: it may be a whole line, value and all.
            raise Invalid("That name cannot be set as a header: give one word, such as X-Api-Key.")
        if name.lower() in _OWN or name.lower() in reserved:
            raise Invalid(f"{name!r} cannot be set as a header.")
        if not (value.isascii() and value.isprintable()):
            raise Invalid(f"The header {name} must be one line of ASCII text.")


def headers_in(text: str) -> dict[str, str]:
    lines = [line.partition(":") for line in text.splitlines() if line.strip()]
    if not all(colon for _, colon, _ in lines):
        raise Invalid("Write each header on a line of its own, as Name: value.")
    return {name.strip(): value.strip() for name, _, value in lines}


def overlaid(kept: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in given}
    return {name: value for name, value in kept.items() if name.lower() not in replaced} | {**given}
