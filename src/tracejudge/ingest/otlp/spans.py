"""A span as both encodings give it, with its attributes as plain JSON values."""

import msgspec

from tracejudge.domain.jsontext import JsonObject, dumps
from tracejudge.ingest.otlp.attributes import take_filterable

SERVER, CONSUMER = 2, 5
STATUS_OK, STATUS_ERROR = 1, 2
KNOWS_IF_PARENT_IS_REMOTE, PARENT_IS_REMOTE = 0x100, 0x200


class Event(msgspec.Struct, gc=False):
    name: str
    nanoseconds: int
    attributes: JsonObject


class Resource:
    """The service that produced some spans."""

    def __init__(self, attributes: JsonObject) -> None:
        self.size = len(dumps(attributes))
        self.project = attributes.pop("openinference.project.name", None)
        self.metadata = take_filterable(attributes)
        self.rest = attributes


class Source:
    """A resource and the library within it. Each run of their spans repeats both."""

    def __init__(self, resource: Resource, scope: JsonObject) -> None:
        self.resource = resource
        self.size = resource.size + len(dumps(scope))
        self.extra = without_empty({"resource": resource.rest, "scope": without_empty(scope)})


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


def without_empty(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value}


def link(trace_id: bytes, span_id: bytes, attributes: JsonObject) -> JsonObject:
    return {"trace_id": trace_id.hex(), "span_id": span_id.hex(), "attributes": attributes}


def double(number: float) -> float | str:
    """A number that JSON cannot carry becomes its own text, as in `jsontext.loads`."""
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(number), number)
