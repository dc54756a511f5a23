"""Request bodies for tests, and what must hold for everything that a parser returns."""

import json
import uuid

from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tracejudge.domain import clock, jsontext
from tracejudge.ingest.otlp import read_otlp

PROTOBUF = "application/x-protobuf"
MULTIPART = "multipart/form-data; boundary=BOUNDARY"
TRACE = bytes(range(1, 17))
SPAN = b"span-one"


def new_id():
    return str(uuid.uuid4())


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def multipart(*parts):
    """Each part is a name and its content, and perhaps a content type."""
    return (
        b"".join(
            f'--BOUNDARY\r\nContent-Disposition: form-data; name="{name}"\r\n'
            f"Content-Type: {kind[0] if kind else 'application/json'}\r\n\r\n".encode()
            + encoded(content)
            + b"\r\n"
            for name, content, *kind in parts
        )
        + b"--BOUNDARY--\r\n"
    )


def any_value(value):
    match value:
        case None:
            return AnyValue()
        case list():
            return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
        case dict():
            return AnyValue(kvlist_value=KeyValueList(values=pairs(value)))
    kinds = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}
    return AnyValue(**{f"{kinds[type(value)]}_value": value})


def pairs(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def span(attributes=None, events=(), **fields):
    defaults = {"trace_id": TRACE, "span_id": SPAN, "name": "step"}
    times = {
        "start_time_unix_nano": 1_700_000_000 * 10**9,
        "end_time_unix_nano": 1_700_000_002 * 10**9,
    }
    return Span(
        attributes=pairs(attributes or {}),
        events=[Span.Event(name=name, attributes=pairs(values)) for name, values in events],
        **defaults | times | fields,
    )


def export(*spans, resource=None):
    request = ExportTraceServiceRequest()
    service = request.resource_spans.add()
    service.resource.attributes.extend(pairs(resource or {}))
    service.scope_spans.add().spans.extend(spans)
    return request


def run_of(attributes=None, events=(), *, resource=None, project=None, **fields):
    """The run that one span becomes."""
    body = export(span(attributes, events, **fields), resource=resource).SerializeToString()
    [run] = storable(read_otlp(body, PROTOBUF, project)).runs
    return run


def said(messages):
    return [(message["role"], message["content"]) for message in messages]


def json_values(keys, words=()):
    """JSON that a parser might take for its own, because it uses the same keys and words."""
    scalars = st.one_of(
        st.none(),
        st.booleans(),
        st.integers(-(2**63), 2**63 - 1),
        st.floats(),
        st.text(max_size=5),
        st.sampled_from([*keys, *words]),
    )
    return st.recursive(
        scalars,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=4)
        ),
        max_leaves=12,
    )


def storable(batch):
    """Assert that each field has the type that the store expects, and return the batch."""
    for run in batch.runs:
        assert run.id
        for id in (run.id, run.trace_id, run.parent_id, run.project_id, run.example_id):
            assert id is None or str(uuid.UUID(id)) == id
        for moment in (run.start_time, run.end_time):
            assert moment is None or (
                type(moment) is int and clock.to_datetime(moment).year >= 1970
            )
        for name in (run.name, run.run_type, run.project_name, *(run.tags or ())):
            assert name is None or (type(name) is str and len(name.encode()) <= 2000)
        for value in (run.inputs, run.outputs, run.metadata, run.extra, run.serialized):
            assert value is None or type(value) is dict
            assert jsontext.loads(jsontext.dumps(value)) == value
        assert run.error is None or run.error.encode()
        assert run.events is None or jsontext.dumps(run.events).startswith("[")
    for rejection in batch.rejections:
        assert rejection.record.encode()
        assert rejection.reason.encode()
    return batch
