"""A span as a run."""

import base64
import hashlib

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import listed
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.ingest.langsmith import attachment
from tracejudge.ingest.otlp import spans
from tracejudge.ingest.otlp.attributes import Attributes, decoded
from tracejudge.ingest.otlp.content import inputs_and_outputs
from tracejudge.ingest.otlp.conversation import MESSAGE_EVENTS
from tracejudge.ingest.otlp.metadata import read_metadata
from tracejudge.ingest.otlp.spans import Event, Span
from tracejudge.ingest.values import as_name, as_tags, as_uuid, in_range

_KIND_KEYS = (
    *("langsmith.span.kind", "openinference.span.kind", "traceloop.span.kind"),
    *("gen_ai.operation.name", "llm.request.type", "traceloop.llm.request.type", "ai.operationId"),
)
_RUN_TYPES = {
    **dict.fromkeys(("llm", "chat", "completion", "text_completion", "generate_content"), "llm"),
    **dict.fromkeys(("call_llm", "dogenerate", "dostream"), "llm"),
    **dict.fromkeys(("tool", "execute_tool", "toolcall"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "reranker", "rerank"), "retriever"),
    **dict.fromkeys(("embedding", "embeddings", "doembed"), "embedding"),
    **dict.fromkeys(("chain", "agent", "invoke_agent", "create_agent", "task"), "chain"),
    **dict.fromkeys(("workflow", "invoke_workflow", "guardrail", "evaluator"), "chain"),
    "prompt": "prompt",
    "parser": "parser",
}
_MODEL_CALL_GROUPS = frozenset({"gen_ai.request", "gen_ai.prompt", "llm.input_messages"})
# These events carry attributes that could as well be on the span.
_ATTRIBUTE_EVENTS = frozenset(
    {"gen_ai.content.prompt", "gen_ai.content.completion"}
    | {"gen_ai.client.inference.operation.details"}
)


def add_span(batch: Batch, span: Span, project: str | None) -> None:
    for event in span.events:
        if event.name in _ATTRIBUTE_EVENTS:
            span.attributes = event.attributes | span.attributes
    attributes = Attributes(span.attributes)
    take = attributes.take
    resource = span.source.resource

    run = _identify(span, attributes)
    run.run_type = _run_type(attributes)
    tool_name = take("gen_ai.tool.name", "tool.name") if run.run_type == "tool" else None
    run.name = as_name(
        take("langsmith.trace.name", "traceloop.entity.name") or tool_name or span.name
    )
    run.project_name = as_name(take("langsmith.trace.session_name") or project or resource.project)
    run.project_id = _uuid_attribute(attributes, "langsmith.trace.session_id")
    run.example_id = _uuid_attribute(attributes, "langsmith.reference_example_id")
    # An exported span has ended, whether or not it says when.
    run.start_time = in_range(span.start_nanoseconds // 1000) or None
    run.end_time = in_range(span.end_nanoseconds // 1000) or run.start_time or clock.now()
    run.error = _error(span, attributes)
    run.tags = _tags(take("langsmith.span.tags", "tag.tags"))
    run.inputs, run.outputs = inputs_and_outputs(attributes, span.events, run.run_type)
    run.events = _events(span.events) if span.events else None
    if "langsmith.attachments" in attributes.rest:
        batch.attachments += _attachments(run.id, attributes)

    parameters = _invocation_parameters(attributes)
    model = parameters.get("model") or attributes.rest.get("gen_ai.response.model")
    run.metadata = resource.metadata | read_metadata(attributes, model)
    run.extra = span.source.extra | spans.without_empty(
        {"invocation_params": parameters, "attributes": attributes.rest, "links": span.links}
    )
    batch.runs.append(run)


def run_id(trace_id: bytes, span_id: bytes) -> str:
    """A span id is unique only within its trace. The run id ends in it, for people to match."""
    return _uuid(hashlib.blake2s(trace_id, digest_size=8).digest() + span_id)


def _uuid(raw: bytes) -> str:
    digits = raw.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def _identify(span: Span, attributes: Attributes) -> RunWrite:
    trace, parent = span.trace_id, span.parent_id
    if len(trace) != 16 or len(span.span_id) != 8 or len(parent) not in (0, 8):
        raise Invalid("A trace id must have 16 bytes, and a span id 8.")
    if not any(trace) or not any(span.span_id):
        raise Invalid("A trace id or a span id cannot be all zeros.")
    # LangSmith's SDKs fix a root's trace id by giving it a parent that does not exist.
    if not any(parent) or (parent == trace[:8] and "langsmith.span.kind" in attributes.rest):
        parent = b""

    own_id = _uuid_attribute(attributes, "langsmith.span.id") or run_id(trace, span.span_id)
    parent_id = _uuid_attribute(attributes, "langsmith.span.parent_id") or (
        run_id(trace, parent) if parent else None
    )
    has_parent = parent_id not in (None, own_id)
    return RunWrite(
        id=own_id,
        posted=True,
        trace_id=_uuid_attribute(attributes, "langsmith.trace.id") or _uuid(trace),
        parent_id=parent_id if has_parent else None,
        parent_is_remote=has_parent and _parent_is_remote(span),
    )


def _parent_is_remote(span: Span) -> bool:
    if span.flags & spans.KNOWS_IF_PARENT_IS_REMOTE:
        return bool(span.flags & spans.PARENT_IS_REMOTE)
    return span.kind in (spans.SERVER, spans.CONSUMER)


def _uuid_attribute(attributes: Attributes, key: str) -> str | None:
    """One that is no UUID stays among the other attributes."""
    if key not in attributes.rest:
        return None
    try:
        found = as_uuid(attributes.rest[key], key)
    except Invalid:
        return None
    del attributes.rest[key]
    return found


def _run_type(attributes: Attributes) -> str:
    """The attributes that name a kind stay in `extra`, since they say more than a run type."""
    rest = attributes.rest
    for key in _KIND_KEYS:
        if key in rest and (known := _RUN_TYPES.get(as_text(rest[key]).rpartition(".")[2].lower())):
            return known
    if "gen_ai.tool.name" in rest:
        return "tool"
    if "llm.prompt_template.variables" in rest:
        return "prompt"
    is_model_call = "gen_ai.input.messages" in rest or not _MODEL_CALL_GROUPS.isdisjoint(
        attributes.groups
    )
    return "llm" if is_model_call else "chain"


def _error(span: Span, attributes: Attributes) -> str | None:
    """An exception on a span that is marked OK was handled."""
    if span.status == spans.STATUS_OK:
        return None
    for event in span.events:
        if event.name == "exception":
            field = event.attributes.get
            summary = _joined(": ", field("exception.type"), field("exception.message"))
            return _joined("\n\n", summary, field("exception.stacktrace")) or "Error"
    if span.status == spans.STATUS_ERROR:
        return _joined(": ", attributes.take("error.type"), span.status_message) or "Error"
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


def _invocation_parameters(attributes: Attributes) -> JsonObject:
    parameters = attributes.groups.pop("gen_ai.request", {})
    if type(whole := decoded(attributes.rest.get("llm.invocation_parameters"))) is dict:
        del attributes.rest["llm.invocation_parameters"]
        return whole | parameters
    return parameters


def _attachments(owner: str, attributes: Attributes) -> list[Attachment]:
    """If they cannot be read, they stay among the other attributes."""
    try:
        attachments = [
            attachment(
                owner, file["name"], file.get("mime_type"), base64.b64decode(file["content"])
            )
            for file in listed(decoded(attributes.rest["langsmith.attachments"]))
        ]
    except (KeyError, TypeError, ValueError):
        return []
    del attributes.rest["langsmith.attachments"]
    return attachments
