"""OTLP over HTTP, in protobuf or JSON."""

from types import ModuleType

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.ingest.otlp import json_encoding
from tracejudge.ingest.otlp.attributes import Layout
from tracejudge.ingest.otlp.runs import add_span
from tracejudge.ingest.values import check_count

MAX_REPEATED_BYTES = 64 << 20


def read_otlp(body: bytes, content_type: str, project: str | None) -> Batch:
    """An `ExportTraceServiceRequest`. `project` is for spans that name none themselves."""
    batch = Batch()
    layouts: dict[tuple[str, ...], Layout] = {}
    repeated = 0
    for count, span in enumerate(_encoding(content_type).spans(body), start=1):
        check_count(count, "spans")
        if isinstance(span, Rejection):
            batch.rejections.append(span)
            continue
        repeated += span.source.size
        if repeated > MAX_REPEATED_BYTES:
            raise TooLarge(
                "Every run keeps its resource's attributes, and in this request they add up to "
                f"over {MAX_REPEATED_BYTES >> 20} MiB. Send smaller batches or fewer attributes."
            )
        try:
            add_span(batch, span, project, layouts)
        except Invalid as error:
            batch.rejections.append(Rejection(f"span {span.span_id[:32].hex()}", str(error)))
    return batch


def otlp_reply(batch: Batch, content_type: str) -> tuple[bytes, str]:
    """The body and content type of the reply, which says how many spans were refused, and why."""
    encoding = _encoding(content_type)
    message = " ".join(f"{each.record}: {each.reason}" for each in batch.rejections[:3])
    return encoding.reply(len(batch.rejections), message), encoding.CONTENT_TYPE


def otlp_failure(message: str, content_type: str) -> tuple[bytes, str]:
    """The body and content type of a 4xx or 5xx reply."""
    encoding = _encoding(content_type)
    return encoding.status(message), encoding.CONTENT_TYPE


def _encoding(content_type: str) -> ModuleType:
    if "json" in content_type.lower():
        return json_encoding
    from tracejudge.ingest.otlp import protobuf_encoding

    return protobuf_encoding
