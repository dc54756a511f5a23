"""A span as both encodings give it, with its attributes as plain JSON values."""

import msgspec

from tracejudge.domain.jsontext import JsonObject

SERVER, CONSUMER = 2, 5
STATUS_ERROR = 2
KNOWS_IF_PARENT_IS_REMOTE, PARENT_IS_REMOTE = 0x100, 0x200


class Event(msgspec.Struct, gc=False):
    name: str
    nanoseconds: int
    attributes: JsonObject


class Source(msgspec.Struct, gc=False):
    """What produced a group of spans."""

    resource: JsonObject
    scope: JsonObject


class Span(msgspec.Struct, kw_only=True, gc=False):
    source: Source
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    name: str
    kind: int
    flags: int
    start_nanoseconds: int
    end_nanoseconds: int
    status: int
    status_message: str
    attributes: JsonObject
    events: list[Event]
    links: list[JsonObject]


def scope(name: str, version: str, attributes: JsonObject) -> JsonObject:
    fields = {"name": name, "version": version, "attributes": attributes}
    return {key: value for key, value in fields.items() if value}


def link(trace_id: bytes, span_id: bytes, attributes: JsonObject) -> JsonObject:
    return {"trace_id": trace_id.hex(), "span_id": span_id.hex(), "attributes": attributes}


def double(number: float) -> float | str:
    """A number that JSON cannot carry becomes its own text, as in `jsontext.loads`."""
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(number), number)
