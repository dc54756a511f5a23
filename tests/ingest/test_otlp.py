"""The envelope: encodings, ids, errors, and where attributes end up."""

import base64
import json
import math
import uuid

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.ingest.wire import (
    PROTOBUF,
    SPAN,
    TRACE,
    encoded,
    export,
    json_values,
    new_id,
    run_of,
    span,
    storable,
)
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.runs import Attachment
from tracejudge.ingest.otlp import otlp_reply, read_otlp
from tracejudge.ingest.otlp.conventions import FIELDS, KINDS
from tracejudge.ingest.otlp.conversation import MESSAGE_EVENTS

JSON = "application/json; charset=utf-8"
EXCEPTION = (
    "exception",
    {"exception.type": "KeyError", "exception.message": "x", "exception.stacktrace": "line 1"},
)


def test_ids_derive_from_the_trace_and_the_span():
    root, child = run_of(), run_of(span_id=b"span-two", parent_span_id=SPAN)
    assert root.trace_id == child.trace_id == str(uuid.UUID(bytes=TRACE))
    assert (root.parent_id, child.parent_id) == (None, root.id)
    assert root.id != run_of(trace_id=b"another trace id").id
    assert (root.start_time, root.end_time) == (1_700_000_000_000_000, 1_700_000_002_000_000)


def test_langsmith_ids_override_the_spans_own():
    id, parent, trace = new_id(), new_id(), new_id()
    run = run_of(
        {"langsmith.span.id": id, "langsmith.span.parent_id": parent, "langsmith.trace.id": trace}
    )
    assert (run.id, run.parent_id, run.trace_id) == (id, parent, trace)


def test_the_python_sdks_made_up_parent_is_no_parent():
    assert run_of({"langsmith.span.kind": "chain"}, parent_span_id=TRACE[:8]).parent_id is None
    assert run_of(parent_span_id=TRACE[:8]).parent_id is not None


def test_the_js_sdks_processor_skips_spans_that_are_not_its_own():
    padded = f"00000000-0000-0000-{SPAN[:2].hex()}-{SPAN[2:].hex()}"
    root = run_of({"langsmith.is_root": True}, parent_span_id=b"http-get")
    child = run_of(
        {"langsmith.span.parent_id": padded, "langsmith.traceable_parent_otel_span_id": SPAN.hex()},
        span_id=b"span-two",
        parent_span_id=b"database",
    )
    assert (root.id, root.parent_id, child.parent_id) == (padded, None, padded)


@pytest.mark.parametrize(
    ("kind", "flags", "is_remote"),
    [
        (Span.SPAN_KIND_SERVER, 0, True),
        (Span.SPAN_KIND_CONSUMER, 1, True),
        (Span.SPAN_KIND_INTERNAL, 0, False),
        (Span.SPAN_KIND_INTERNAL, 0x301, True),
        (Span.SPAN_KIND_SERVER, 0x101, False),
    ],
)
def test_flags_or_else_the_kind_say_that_a_parent_is_remote(kind, flags, is_remote):
    assert run_of(parent_span_id=b"upstream", kind=kind, flags=flags).parent_is_remote is is_remote


def test_the_project_is_the_spans_or_the_headers_or_the_resources():
    resource = {"openinference.project.name": "resource"}
    own = {"langsmith.trace.session_name": "span"}
    assert run_of(own, project="header", resource=resource).project_name == "span"
    assert run_of(project="header", resource=resource).project_name == "header"
    assert run_of(resource=resource).project_name == "resource"
    assert run_of().project_name is None


@pytest.mark.parametrize(
    ("status", "events", "error"),
    [
        (Status(), [], None),
        (Status(), [EXCEPTION], "KeyError: x\n\nline 1"),
        (Status(code=Status.STATUS_CODE_OK), [EXCEPTION], None),
        (Status(code=Status.STATUS_CODE_ERROR, message="no reply"), [], "timeout: no reply"),
    ],
)
def test_errors(status, events, error):
    assert run_of({"error.type": "timeout"}, events, status=status).error == error


def test_the_applications_attributes_can_be_filtered_and_the_rest_are_kept():
    run = run_of(
        {"plan": "pro", "user.id": 7, "essay": "x" * 300, "http.method": "GET", "thread.id": 4},
        [("retry", {"attempt": 2})],
        resource={"service.name": "shop", "deployment.environment": "live", "host.arch": "arm64"},
    )
    assert run.metadata == {
        "plan": "pro",
        "user.id": 7,
        "service.name": "shop",
        "deployment.environment": "live",
    }
    assert run.extra == {
        "attributes": {"essay": "x" * 300, "http.method": "GET", "thread.id": 4},
        "resource": {"host.arch": "arm64"},
    }
    assert run.events == [
        {"name": "retry", "time": "1970-01-01T00:00:00+00:00", "kwargs": {"attempt": 2}}
    ]


def test_every_kind_of_value():
    values = {"nan": math.nan, "bytes": b"\xff", "list": [0, False, ""], "map": {"a": None}}
    kept = run_of({"db.values": values}).extra["attributes"]["db.values"]
    assert kept == {"nan": "NaN", "bytes": "/w==", "list": [0, False, ""], "map": {"a": None}}


def test_attachments():
    file = {"name": "note", "mime_type": "text/plain", "content": base64.b64encode(b"hi").decode()}
    body = export(span({"langsmith.attachments": json.dumps([file])})).SerializeToString()
    batch = read_otlp(body, PROTOBUF, None)
    assert batch.attachments == [Attachment(batch.runs[0].id, "note", "text/plain", b"hi")]


def test_text_that_is_not_utf8_costs_nothing():
    body = export(span({"input.value": "退款 ???"})).SerializeToString()
    lone_surrogate = "\ud83d".encode(errors="surrogatepass")
    [run] = storable(read_otlp(body.replace(b"???", lone_surrogate), PROTOBUF, None)).runs
    assert run.inputs == {"input": "退款 \ufffd\ufffd\ufffd"}


def test_a_bad_span_is_a_partial_success_in_protobuf():
    batch = read_otlp(export(span(trace_id=b"short"), span()).SerializeToString(), PROTOBUF, None)
    body, content_type = otlp_reply(batch, PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(body).partial_success
    assert (len(batch.runs), partial.rejected_spans, content_type) == (1, 1, PROTOBUF)
    assert (
        partial.error_message
        == f"span {SPAN.hex()}: A trace id must have 16 bytes, and a span id 8."
    )


def test_a_bad_span_is_a_partial_success_in_json():
    good = {"traceId": TRACE.hex(), "spanId": SPAN.hex()}
    spans = [good | {"spanId": "xyz"}, good | {"attributes": 5}, None, good]
    batch = read_otlp(encoded({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), JSON, None)
    body, content_type = otlp_reply(batch, JSON)
    assert (len(batch.runs), content_type) == (1, "application/json")
    assert json.loads(body)["partialSuccess"]["rejectedSpans"] == "3"


def test_a_field_that_json_does_not_have_yet_is_ignored():
    attribute = {"key": "plan", "value": {"encoding": 2, "stringValue": "pro"}}
    sent = {"traceId": TRACE.hex(), "spanId": SPAN.hex(), "attributes": [attribute], "new": 1}
    body = encoded({"resourceSpans": [{"scopeSpans": [{"spans": [sent]}]}]})
    assert read_otlp(body, "application/json", None).runs[0].metadata == {"plan": "pro"}


def test_a_full_success_is_an_empty_reply():
    assert otlp_reply(read_otlp(b"", PROTOBUF, None), PROTOBUF)[0] == b""
    assert otlp_reply(read_otlp(b"{}", JSON, None), JSON)[0] == b"{}"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b'{"resourceSpans": []}', PROTOBUF),
        (b'{"resourceLogs": []}', JSON),
        (b'{"resourceSpans": [1]}', JSON),
    ],
)
def test_a_body_that_is_no_trace_request_is_invalid(body, content_type):
    with pytest.raises(Invalid, match="OTLP trace request"):
        read_otlp(body, content_type, None)


def test_a_resource_cannot_be_multiplied_without_limit():
    request = export(*[span()] * 100, resource={"process.command_line": "x" * 2**20})
    with pytest.raises(TooLarge):
        read_otlp(request.SerializeToString(), PROTOBUF, None)


INNER_KEYS = [
    "role",
    "content",
    "message",
    "tool_calls",
    "parts",
    "type",
    "text",
    "0",
    "name",
    "event.name",
    "messages",
    "metadata",
]
SUFFIXES = st.lists(st.sampled_from(INNER_KEYS), max_size=3).map(
    lambda steps: "".join(f".{s}" for s in steps)
)
KNOWN = [name.replace("*", "key") for names in FIELDS.values() for name in names]
OTHERS = [
    *KINDS,
    "events",
    "gen_ai.system_instructions",
    "langsmith.attachments",
    "langsmith.span.id",
    "tool.name",
]
FLATTENED = st.tuples(st.sampled_from([name for name in KNOWN if name.endswith(".0")]), SUFFIXES)
PLAIN = json_values(INNER_KEYS, ["user", "llm", "tool", "gen_ai.choice", "tool_call"])
VALUES = PLAIN | PLAIN.map(json.dumps)
ATTRIBUTES = st.dictionaries(
    st.sampled_from(KNOWN + OTHERS) | FLATTENED.map("".join), VALUES, max_size=6
)
EVENTS = st.lists(
    st.tuples(
        st.sampled_from([*MESSAGE_EVENTS, "exception"]),
        st.dictionaries(st.sampled_from([*INNER_KEYS, "gen_ai.event.content"]), VALUES, max_size=3),
    ),
    max_size=2,
)


@settings(max_examples=200)
@given(ATTRIBUTES, EVENTS)
def test_any_attributes_give_one_run_and_the_same_in_both_encodings(attributes, events):
    request = export(span(attributes, events))
    binary = storable(read_otlp(request.SerializeToString(), PROTOBUF, None))
    assert len(binary.runs) == 1
    assert read_otlp(MessageToJson(request).encode(), JSON, None) == binary
