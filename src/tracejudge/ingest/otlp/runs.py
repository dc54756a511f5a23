"""A span as a run."""

import base64
import contextlib
import functools
import hashlib
import uuid

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import listed
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.ingest.langsmith import attachment
from tracejudge.ingest.otlp import spans
from tracejudge.ingest.otlp.attributes import Layout, decoded
from tracejudge.ingest.otlp.content import inputs_and_outputs
from tracejudge.ingest.otlp.conventions import KINDS, RUN_TYPES
from tracejudge.ingest.otlp.conversation import MESSAGE_EVENTS
from tracejudge.ingest.otlp.metadata import read_metadata
from tracejudge.ingest.otlp.spans import Event, Span
from tracejudge.ingest.values import as_name, as_object, as_tags, as_uuid, in_range

_RUN_TYPES = {kind: name for name, kinds in RUN_TYPES.items() for kind in (name, *kinds)}
_UUID_ATTRIBUTES = {
    "langsmith.span.id": "id",
    "langsmith.span.parent_id": "parent_id",
    "langsmith.trace.id": "trace_id",
    "langsmith.trace.session_id": "project_id",
    "langsmith.reference_example_id": "example_id",
}
# These events carry attributes that could as well be on the span.
_ATTRIBUTE_EVENTS = frozenset(
    {"gen_ai.content.prompt", "gen_ai.content.completion"}
    | {"gen_ai.client.inference.operation.details"}
)


def add_span(
    batch: Batch, span: Span, project: str | None, layouts: dict[tuple[str, ...], Layout]
) -> None:
    """`layouts` is a cache for the spans of one request."""
    for event in span.events:
        if event.name in _ATTRIBUTE_EVENTS:
            span.attributes = event.attributes | span.attributes
    rest, resource = span.attributes, span.source.resource
    keys = tuple(rest)
    layout = layouts.get(keys) or layouts.setdefault(keys, Layout(keys))
    fields = layout.take_fields(rest)

    run = _identify(span)
    run.run_type = _run_type(fields, rest)
    tool = rest.get("gen_ai.tool.name") or rest.get("tool.name") if run.run_type == "tool" else None
    run.name = as_name(fields.get("name") or tool or span.name)
    run.project_name = as_name(fields.get("project") or project or resource.project)
    # An exported span has ended, whether or not it says when.
    run.start_time = in_range(span.start_nanoseconds // 1000) or None
    run.end_time = in_range(span.end_nanoseconds // 1000) or run.start_time or clock.now()
    run.error = _error(span)
    run.tags = _tags(fields["tags"]) if "tags" in fields else None
    run.inputs, run.outputs = inputs_and_outputs(span, fields, run.run_type)
    run.events = _events(span.events) if span.events else None
    if "langsmith.attachments" in rest:
        batch.attachments += _attachments(run.id, rest)

    parameters = _invocation_parameters(fields)
    model = parameters.get("model") or rest.get("gen_ai.response.model")
    run.metadata = resource.metadata | read_metadata(fields, rest, model)
    run.extra = span.source.extra | spans.without_empty(
        {"invocation_params": parameters, "attributes": rest, "links": span.links}
    )
    batch.runs.append(run)


def run_id(trace_id: bytes, span_id: bytes) -> str:
    """A span id is unique only within its trace. The run id ends in it, for people to match."""
    digits = span_id.hex()
    return f"{_trace_uuids(trace_id)[1]}-{digits[:4]}-{digits[4:]}"


@functools.lru_cache(maxsize=1024)
def _trace_uuids(trace_id: bytes) -> tuple[str, str]:
    """The trace's UUID, and the first half of its runs'."""
    scattered = uuid.UUID(bytes=hashlib.blake2s(trace_id, digest_size=16).digest())
    return str(uuid.UUID(bytes=trace_id)), str(scattered)[:18]


def _identify(span: Span) -> RunWrite:
    trace, parent, rest = span.trace_id, span.parent_id, span.attributes
    if len(trace) != 16 or len(span.span_id) != 8 or len(parent) not in (0, 8):
        raise Invalid("A trace id must have 16 bytes, and a span id 8.")
    if not any(trace) or not any(span.span_id):
        raise Invalid("A trace id or a span id cannot be all zeros.")
    # LangSmith's SDKs fix a root's trace id by giving it a parent that does not exist.
    has_parent = any(parent) and not ("langsmith.span.kind" in rest and parent == trace[:8])
    run = RunWrite(
        id=run_id(trace, span.span_id),
        posted=True,
        trace_id=_trace_uuids(trace)[0],
        parent_id=run_id(trace, parent) if has_parent else None,
    )
    for key in rest.keys() & _UUID_ATTRIBUTES.keys():
        # One that is no UUID stays among the other attributes.
        with contextlib.suppress(Invalid):
            if found := as_uuid(rest[key], key):
                setattr(run, _UUID_ATTRIBUTES[key], found)
                del rest[key]
    if run.parent_id == run.id:
        run.parent_id = None
    run.parent_is_remote = run.parent_id is not None and _parent_is_remote(span)
    return run


def _parent_is_remote(span: Span) -> bool:
    if span.flags & spans.KNOWS_IF_PARENT_IS_REMOTE:
        return bool(span.flags & spans.PARENT_IS_REMOTE)
    return span.kind in (spans.SERVER, spans.CONSUMER)


def _run_type(fields: JsonObject, rest: JsonObject) -> str:
    for key in KINDS:
        if key in rest and (known := _RUN_TYPES.get(as_text(rest[key]).rpartition(".")[2].lower())):
            return known
    if "gen_ai.tool.name" in rest:
        return "tool"
    if "llm.prompt_template.variables" in rest:
        return "prompt"
    return "llm" if "request" in fields or "input_messages" in fields else "chain"


def _error(span: Span) -> str | None:
    """An exception on a span that is marked OK was handled."""
    if span.status == spans.STATUS_OK:
        return None
    for event in span.events:
        if event.name == "exception":
            field = event.attributes.get
            summary = _joined(": ", field("exception.type"), field("exception.message"))
            return _joined("\n\n", summary, field("exception.stacktrace")) or "Error"
    if span.status == spans.STATUS_ERROR:
        return _joined(": ", span.attributes.get("error.type"), span.status_message) or "Error"
    return None


def _joined(separator: str, *pieces: Json) -> str:
    return separator.join(as_text(piece) for piece in pieces if piece)


def _tags(value: Json) -> list[str] | None:
    tags = decoded(value)
    return as_tags([tag.strip() for tag in tags.split(",")] if type(tags) is str else tags)


def _events(events: list[Event]) -> list[Json]:
    """In LangSmith's shape, less those that became inputs and outputs."""
    return [
        {
            "name": event.name,
            "time": clock.to_datetime(in_range(event.nanoseconds // 1000)).isoformat(),
            "kwargs": event.attributes,
        }
        for event in events
        if event.name not in MESSAGE_EVENTS and event.name not in _ATTRIBUTE_EVENTS
    ]


def _invocation_parameters(fields: JsonObject) -> JsonObject:
    parameters: JsonObject = fields.get("request", {})
    if "invocation_parameters" in fields:
        return (as_object(decoded(fields["invocation_parameters"]), "value") or {}) | parameters
    return parameters


def _attachments(owner: str, rest: JsonObject) -> list[Attachment]:
    """If they cannot be read, they stay among the other attributes."""
    try:
        attachments = [
            attachment(
                owner, file["name"], file.get("mime_type"), base64.b64decode(file["content"])
            )
            for file in listed(decoded(rest["langsmith.attachments"]))
        ]
    except (KeyError, TypeError, ValueError):
        return []
    del rest["langsmith.attachments"]
    return attachments
