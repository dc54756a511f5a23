"""OTLP's JSON encoding, and protobuf's general one, which some exporters use in its place.

The second writes ids in base64 and enums by name.
"""

import base64
from collections.abc import Iterator

from tracejudge.domain import jsontext
from tracejudge.domain.batches import Rejection
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.ingest import values
from tracejudge.ingest.otlp.spans import (
    CONSUMER,
    SERVER,
    STATUS_ERROR,
    STATUS_OK,
    Event,
    Resource,
    Source,
    Span,
    double,
    link,
)

CONTENT_TYPE = "application/json"

_ENUMS = {
    "SPAN_KIND_SERVER": SERVER,
    "SPAN_KIND_CONSUMER": CONSUMER,
    "STATUS_CODE_OK": STATUS_OK,
    "STATUS_CODE_ERROR": STATUS_ERROR,
}
_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


def spans(body: bytes) -> Iterator[Span | Rejection]:
    request = values.parse(body)
    if type(request) is not dict or (request and "resourceSpans" not in request):
        raise Invalid('An OTLP trace request must be an object with "resourceSpans".')
    try:
        groups = list(_groups(request))
    except _WRONG_SHAPE as error:
        raise Invalid(f"Not an OTLP trace request: {error}.") from None
    for source, group in groups:
        for position, span in enumerate(group):
            try:
                yield read_span(span, source)
            except Invalid as error:
                span_id = values.as_name(span.get("spanId")) if type(span) is dict else None
                yield Rejection(f"span {span_id or position}", str(error))


def reply(rejected: int, message: str) -> bytes:
    partial = {"rejectedSpans": str(rejected), "errorMessage": message}
    return jsontext.dumps({"partialSuccess": partial} if rejected else {}).encode()


def status(message: str) -> bytes:
    return jsontext.dumps({"message": message}).encode()


def _groups(request: JsonObject) -> Iterator[tuple[Source, list[Json]]]:
    for resource_spans in request.get("resourceSpans") or ():
        resource = _resource(resource_spans)
        for scope_spans in resource_spans.get("scopeSpans") or ():
            yield _source(resource, scope_spans), list(scope_spans.get("spans") or ())


def source_of(resource_spans: JsonObject, scope_spans: JsonObject) -> Source:
    try:
        return _source(_resource(resource_spans), scope_spans)
    except _WRONG_SHAPE as error:
        raise Invalid(f"Not an OTLP resource and scope: {error}.") from None


def _resource(resource_spans: JsonObject) -> Resource:
    return Resource(_attributes(resource_spans.get("resource") or {}))


def _source(resource: Resource, scope_spans: JsonObject) -> Source:
    library = scope_spans.get("scope") or {}
    scope = {"name": library.get("name"), "version": library.get("version")}
    return Source(resource, scope | _attributes(library))


def read_span(span: Json, source: Source) -> Span:
    try:
        return _span(span, source)
    except _WRONG_SHAPE as error:
        raise Invalid(f"Not an OTLP span: {error}.") from None


def _span(span: JsonObject, source: Source) -> Span:
    field = span.get
    status = field("status") or {}
    return Span(
        source=source,
        trace_id=_id(field("traceId")),
        span_id=_id(field("spanId")),
        parent_id=_id(field("parentSpanId")),
        name=as_text(field("name") or ""),
        kind=_enum(field("kind")),
        flags=int(field("flags") or 0),
        start_nanoseconds=int(field("startTimeUnixNano") or 0),
        end_nanoseconds=int(field("endTimeUnixNano") or 0),
        status=_enum(status.get("code")),
        status_message=as_text(status.get("message") or ""),
        attributes=_attributes(span),
        events=[
            Event(as_text(e.get("name") or ""), int(e.get("timeUnixNano") or 0), _attributes(e))
            for e in field("events") or ()
        ],
        links=[
            link(_id(e.get("traceId")), _id(e.get("spanId")), _attributes(e))
            for e in field("links") or ()
        ],
    )


def _id(text: str | None) -> bytes:
    if not text:
        return b""
    # Ids of 8 and 16 bytes always end in padding in base64.
    return base64.urlsafe_b64decode(text) if text.endswith("=") else bytes.fromhex(text)


def _enum(value: Json) -> int:
    return value if type(value) is int else _ENUMS.get(value, 0)


def _attributes(holder: JsonObject, field: str = "attributes") -> JsonObject:
    return {
        as_text(pair.get("key", "")): _value(pair.get("value")) for pair in holder.get(field) or ()
    }


def _value(value: Json) -> Json:
    if type(value) is not dict:
        return value
    for kind, content in value.items():
        try:
            match kind:
                case _ if content is None or not kind.lower().endswith("value"):
                    continue
                case "intValue":
                    return int(content)
                case "doubleValue":
                    return double(float(content))
                case "arrayValue":
                    return [_value(item) for item in content.get("values") or ()]
                case "kvlistValue":
                    return _attributes(content, "values")
        except _WRONG_SHAPE:
            pass  # kept as it was written
        return content
    return None
