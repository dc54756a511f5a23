"""A span as a run."""

import hashlib

from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.runs import RunWrite
from tracejudge.ingest.otlp import spans
from tracejudge.ingest.otlp.attributes import Attributes
from tracejudge.ingest.otlp.content import inputs_and_outputs
from tracejudge.ingest.otlp.spans import Span
from tracejudge.ingest.values import as_name, in_range


def add_span(batch: Batch, span: Span, project: str | None) -> None:
    if len(span.trace_id) != 16 or len(span.span_id) != 8:
        raise Invalid("A span needs a trace id of 16 bytes and a span id of 8.")
    attributes = Attributes(span.attributes)
    inputs, outputs = inputs_and_outputs(attributes, span.events, "chain")
    batch.runs.append(
        RunWrite(
            id=run_id(span.trace_id, span.span_id),
            posted=True,
            project_name=as_name(attributes.take("langsmith.trace.session_name") or project),
            trace_id=_uuid(span.trace_id),
            parent_id=run_id(span.trace_id, span.parent_id) if any(span.parent_id) else None,
            parent_is_remote=span.kind in (spans.SERVER, spans.CONSUMER),
            name=as_name(span.name),
            start_time=in_range(span.start_nanoseconds // 1000),
            end_time=in_range(span.end_nanoseconds // 1000),
            inputs=inputs,
            outputs=outputs,
            extra={"attributes": attributes.rest},
        )
    )


def run_id(trace_id: bytes, span_id: bytes) -> str:
    return _uuid(hashlib.blake2s(trace_id, digest_size=8).digest() + span_id)


def _uuid(raw: bytes) -> str:
    digits = raw.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
