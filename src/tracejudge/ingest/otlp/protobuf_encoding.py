"""OTLP's binary encoding. Importing this module loads protobuf."""

import base64
import functools
from collections.abc import Iterable, Iterator
from typing import cast

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest.otlp.spans import Event, Resource, Source, Span, double, link

CONTENT_TYPE = "application/x-protobuf"


def spans(body: bytes) -> Iterator[Span]:
    for resource_spans in _parse(body).resource_spans:
        resource = Resource(_attributes(resource_spans.resource.attributes))
        for scope_spans in resource_spans.scope_spans:
            library = scope_spans.scope
            scope = {"name": library.name, "version": library.version}
            source = Source(resource, scope | _attributes(library.attributes))
            for span in scope_spans.spans:
                yield _span(span, source)


def reply(rejected: int, message: str) -> bytes:
    response = service.ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = message
    return response.SerializeToString()


def status(message: str) -> bytes:
    """A `google.rpc.Status`, whose `message` has the number and type of this field."""
    return service.ExportTracePartialSuccess(error_message=message).SerializeToString()


def _parse(body: bytes) -> service.ExportTraceServiceRequest:
    try:
        try:
            return service.ExportTraceServiceRequest.FromString(body)
        except DecodeError:
            # JavaScript writes a lone surrogate as bytes that are not UTF-8.
            request = _lenient_request_type().FromString(body)
            _mend_text(request)
            return cast(service.ExportTraceServiceRequest, request)
    except DecodeError:
        raise Invalid(
            "Not an OTLP trace request in protobuf. Send JSON as application/json."
        ) from None


@functools.cache
def _lenient_request_type() -> type[Message]:
    """The same messages under proto2, which gives bad text as bytes where proto3 refuses it all."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, service):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        file.syntax = "proto2"
        pool.Add(file)
    name = service.ExportTraceServiceRequest.DESCRIPTOR.full_name
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def _mend_text(message: Message) -> None:
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                _mend_text(child)
        elif field.type == field.TYPE_STRING and type(value) is bytes:
            setattr(message, field.name, value.decode(errors="replace"))


def _span(span: trace_pb2.Span, source: Source) -> Span:
    status = span.status
    return Span(
        source=source,
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_span_id,
        name=span.name,
        kind=span.kind,
        flags=span.flags,
        start_nanoseconds=span.start_time_unix_nano,
        end_nanoseconds=span.end_time_unix_nano,
        status=status.code,
        status_message=status.message,
        attributes=_attributes(span.attributes),
        events=[Event(e.name, e.time_unix_nano, _attributes(e.attributes)) for e in span.events],
        links=[link(e.trace_id, e.span_id, _attributes(e.attributes)) for e in span.links],
    )


def _attributes(pairs: Iterable[KeyValue]) -> JsonObject:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Json:
    match value.WhichOneof("value"):
        case "int_value" | "string_value" | "bool_value" as field:
            return getattr(value, field)
        case "double_value":
            return double(value.double_value)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
