"""What senders write, as values that both databases can store and every reader can walk."""

import re
import uuid
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import accumulate

from tracejudge.domain import clock, jsontext
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import Json, JsonObject, as_text

MAX_RECORDS = 200_000
MAX_VALUES = 10_000_000
"""Two bytes of JSON can take a hundred of memory, so a limit on bytes is not enough."""
MAX_DEPTH = 100
MAX_NAME_LENGTH = 500
"""Of anything that is indexed: PostgreSQL refuses an index entry of over 2,700 bytes."""

_STEP = 2**20
_is_canonical_uuid = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def parse(data: bytes) -> Json:
    """Parse JSON. Whatever lies deeper than `MAX_DEPTH` is kept as its text."""
    if len(data) > MAX_VALUES:
        check_values([data])
    try:
        value = jsontext.loads(data)
    except Invalid:
        return jsontext.loads(_quote_depths(data))
    if len(data) > 2 * MAX_DEPTH and _has_many_brackets(data) and _is_too_deep(value):
        return jsontext.loads(_quote_depths(data))
    return value


class TooManyValues(TooLarge, Invalid):
    """It costs one record where records are parsed apart, and otherwise the request."""


def check_values(texts: Collection[bytes]) -> None:
    """Refuse JSON that would take too much memory, without parsing it."""
    if sum(map(len, texts)) <= MAX_VALUES or sum(map(_count_marks, texts)) <= MAX_VALUES:
        return
    counts = (_count_marks(piece) for text in texts for piece in _outside_strings(text))
    if any(total > MAX_VALUES for total in accumulate(counts)):
        raise TooManyValues(f"The JSON has over {MAX_VALUES:,} keys and values. Send less at once.")


def _count_marks(text: bytes) -> int:
    """One comes before each key and each value."""
    return sum(map(text.count, b"[{,:"))


def _outside_strings(text: bytes) -> Iterator[bytes]:
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    is_inside = False
    for start in range(0, len(text), _STEP):
        pieces = text[start : start + _STEP].split(b'"')
        yield b"".join(pieces[is_inside::2])
        is_inside ^= len(pieces) % 2 == 0


def _has_many_brackets(data: bytes) -> bool:
    return data.count(b"{") + data.count(b"[") > MAX_DEPTH


def _is_too_deep(value: Json) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _quote_depths(data: bytes) -> bytes:
    """This works on the text, since the parser gives up on a value that is deep enough."""
    pieces = []
    depth = copied = 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in b"[{":
            depth += 1
            if depth == MAX_DEPTH + 1:
                pieces.append(data[copied : token.start()])
                copied = token.start()
        elif token[0] in b"]}":
            depth -= 1
            if depth == MAX_DEPTH:
                deep = data[copied : token.end()].decode(errors="replace")
                pieces.append(jsontext.dumps(deep).encode())
                copied = token.end()
    return b"".join([*pieces, data[copied:]])


def as_uuid(value: Json, field: str) -> str | None:
    if type(value) is str and _is_canonical_uuid(value):
        return value
    if value is None or value == "":
        return None
    try:
        return str(uuid.UUID(as_text(value).strip()))
    except ValueError:
        raise Invalid(f"`{field}` must be a UUID, not {shown(value)}.") from None


def as_time(value: Json, field: str) -> Micros | None:
    """ISO 8601, or a count since 1970 in the unit that its size suggests."""
    if value is None or value == "":
        return None
    try:
        if type(value) is str and (":" in value or value.count("-") == 2):
            moment = datetime.fromisoformat(value.strip().upper())
            # Go writes a time that is not set as the year 1.
            return None if moment.year == 1 else clock.from_datetime(moment)
        count = float(value)
        scale = 1e6 if count < 1e11 else 1e3 if count < 1e14 else 1 if count < 1e17 else 1e-3
        return clock.in_range(round(count * scale)) if count else None
    except (ValueError, TypeError, OverflowError):
        raise Invalid(
            f"`{field}` must be an ISO 8601 time or milliseconds since 1970, not {shown(value)}."
        ) from None


def as_object(value: Json, key: str) -> JsonObject | None:
    """Anything but an object goes under `key`, as the SDKs do with a function's result."""
    return value if value is None or type(value) is dict else {key: value}


def as_name(value: Json) -> str | None:
    if value is None:
        return None
    return (value if type(value) is str else jsontext.dumps(value))[:MAX_NAME_LENGTH] or None


def as_tags(value: Json) -> list[str] | None:
    if value is None:
        return None
    tags = value if type(value) is list else [value]
    return list(dict.fromkeys(filter(None, map(as_name, tags)))) if tags else []


def check_count(count: int, what: str) -> None:
    if count > MAX_RECORDS:
        raise TooLarge(f"A request can hold {MAX_RECORDS:,} {what} at most. Send smaller batches.")


def shown(value: Json) -> str:
    """Enough of a value to recognise it in a message."""
    text = jsontext.dumps(value)
    return text if len(text) <= 80 else text[:80] + "…"
