"""A span's ids as UUIDs, and its place in its trace."""

import contextlib
import functools
import hashlib
import uuid

from tracejudge.domain.errors import Invalid
from tracejudge.domain.runs import RunWrite
from tracejudge.ingest.otlp import spans
from tracejudge.ingest.otlp.spans import Span
from tracejudge.ingest.values import as_uuid

_UUID_ATTRIBUTES = {
    "langsmith.span.id": "id",
    "langsmith.span.parent_id": "parent_id",
    "langsmith.trace.id": "trace_id",
    "langsmith.trace.session_id": "project_id",
    "langsmith.reference_example_id": "example_id",
}
_JS_ATTRIBUTES = frozenset({"langsmith.is_root", "langsmith.traceable_parent_otel_span_id"})
_LANGSMITH_ATTRIBUTES = _JS_ATTRIBUTES.union(_UUID_ATTRIBUTES, ["langsmith.span.kind"])


def identify(span: Span) -> RunWrite:
    trace, parent = span.trace_id, span.parent_id
    if len(trace) != 16 or len(span.span_id) != 8 or len(parent) not in (0, 8):
        raise Invalid("A trace id must have 16 bytes, and a span id 8.")
    if not any(trace) or not any(span.span_id):
        raise Invalid("A trace id or a span id cannot be all zeros.")
    run = RunWrite(
        id=run_id(trace, span.span_id),
        posted=True,
        trace_id=_trace_uuids(trace)[0],
        parent_id=run_id(trace, parent) if any(parent) else None,
    )
    if not _LANGSMITH_ATTRIBUTES.isdisjoint(span.attributes):
        _use_langsmith_ids(run, span)
    if run.parent_id == run.id:
        run.parent_id = None
    run.parent_is_remote = run.parent_id is not None and _parent_is_remote(span)
    return run


def run_id(trace_id: bytes, span_id: bytes) -> str:
    """A span id is unique only within its trace. The run id ends in it, for people to match."""
    digits = span_id.hex()
    return f"{_trace_uuids(trace_id)[1]}-{digits[:4]}-{digits[4:]}"


@functools.lru_cache(maxsize=1024)
def _trace_uuids(trace_id: bytes) -> tuple[str, str]:
    """The trace's UUID, and the first half of its runs'."""
    scattered = uuid.UUID(bytes=hashlib.blake2s(trace_id, digest_size=16).digest())
    return str(uuid.UUID(bytes=trace_id)), str(scattered)[:18]


def _use_langsmith_ids(run: RunWrite, span: Span) -> None:
    rest = span.attributes
    # The Python SDK fixes a root's trace id by giving it a parent that does not exist.
    if span.parent_id == span.trace_id[:8] or rest.get("langsmith.is_root") is True:
        run.parent_id = None
    # The JS SDK knows a run, and names it as a parent, by its span id padded with zeros.
    if not _JS_ATTRIBUTES.isdisjoint(rest):
        run.id = str(uuid.UUID(bytes=bytes(8) + span.span_id))
    for key, field in _UUID_ATTRIBUTES.items():
        # One that is no UUID stays among the other attributes.
        with contextlib.suppress(Invalid):
            if found := as_uuid(rest.get(key), key):
                setattr(run, field, found)
                del rest[key]


def _parent_is_remote(span: Span) -> bool:
    if span.flags & spans.KNOWS_IF_PARENT_IS_REMOTE:
        return bool(span.flags & spans.PARENT_IS_REMOTE)
    return span.kind in (spans.SERVER, spans.CONSUMER)
