"""A span as a run."""

import base64

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import listed
from tracejudge.domain.runs import Attachment
from tracejudge.ingest.langsmith import attachment
from tracejudge.ingest.otlp import spans
from tracejudge.ingest.otlp.attributes import Layout, decoded
from tracejudge.ingest.otlp.content import inputs_and_outputs
from tracejudge.ingest.otlp.conventions import KINDS, RUN_TYPES
from tracejudge.ingest.otlp.conversation import MESSAGE_EVENTS
from tracejudge.ingest.otlp.identity import identify
from tracejudge.ingest.otlp.metadata import read_metadata
from tracejudge.ingest.otlp.spans import Event, Span
from tracejudge.ingest.values import as_name, as_object, as_tags

_RUN_TYPES = {kind: name for name, kinds in RUN_TYPES.items() for kind in (name, *kinds)}
# These events carry attributes that could as well be on the span.
_ATTRIBUTE_EVENTS = frozenset(
    {"gen_ai.content.prompt", "gen_ai.content.completion"}
    | {"gen_ai.client.inference.operation.details"}
)


def add_span(
    batch: Batch, span: Span, project: str | None, layouts: dict[tuple[str, ...], Layout]
) -> None:
    """`layouts` is a cache for the spans of one request."""
    rest, resource = span.attributes, span.source.resource
    for event in span.events:
        if event.name in _ATTRIBUTE_EVENTS:
            for key, value in event.attributes.items():
                rest.setdefault(key, value)
    keys = tuple(rest)
    layout = layouts.get(keys) or layouts.setdefault(keys, Layout(keys))
    fields = layout.take_fields(rest)

    run = identify(span)
    run.run_type = _run_type(fields, rest)
    tool = rest.get("gen_ai.tool.name") or rest.get("tool.name") if run.run_type == "tool" else None
    run.name = as_name(fields.get("name") or tool or span.name)
    run.project_name = as_name(fields.get("project") or project or resource.project)
    # An exported span has ended, whether or not it says when.
    run.start_time = clock.in_range(span.start_nanoseconds // 1000) or None
    run.end_time = clock.in_range(span.end_nanoseconds // 1000) or run.start_time or clock.now()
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
    # An exception on a span marked OK was handled. But LangSmith's SDKs mark each span OK as it
    # starts, and OpenTelemetry does not let them take that back.
    if span.status == spans.STATUS_OK and "langsmith.span.kind" not in span.attributes:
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
            "time": clock.to_datetime(clock.in_range(event.nanoseconds // 1000)).isoformat(),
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
