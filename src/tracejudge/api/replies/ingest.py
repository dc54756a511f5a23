"""What the SDKs send, and what they are told. `ingest/` reads the bodies, and not these."""

from datetime import datetime
from typing import Any

from pydantic import Field

from tracejudge.api.replies import Id, Object, Shape, Time
from tracejudge.domain.batches import Rejection


class ServerInfo(Shape):
    version: str = Field(description="Of the LangSmith API.")
    tracejudge_version: str
    batch_ingest_config: dict[str, bool | int]
    instance_flags: dict[str, bool]


class RunChange(Shape):
    """Other fields are ignored. A record that cannot be read is listed in `rejected`."""

    trace_id: Id | None = None
    parent_run_id: Id | None = None
    dotted_order: str | None = None
    session_id: Id | None = None
    session_name: str | None = Field(
        default=None, description="The project, which is created on first use."
    )
    reference_example_id: Id | None = None
    name: str | None = None
    run_type: str | None = None
    start_time: datetime | float | None = None
    end_time: datetime | float | None = None
    inputs: Object | None = None
    outputs: Object | None = None
    error: str | None = None
    tags: list[str] | None = None
    events: list[Object] | None = None
    serialized: Object | None = None
    extra: Object | None = Field(default=None, description="Metadata goes in `extra.metadata`.")


class SentRun(RunChange):
    id: Id


class RunBatch(Shape):
    post: list[SentRun] = []
    patch: list[SentRun] = []


class Accepted(Shape):
    rejected: list[Rejection] = Field(
        default=[], description="The first hundred records that were not stored."
    )


class OtlpRequest(Shape):
    """OTLP's ExportTraceServiceRequest."""

    resourceSpans: list[Object] = []  # noqa: N815


class OtlpReply(Shape):
    """OTLP's ExportTraceServiceResponse."""

    partialSuccess: Object | None = None  # noqa: N815


class OtlpStatus(Shape):
    """OTLP's error, in the request's encoding."""

    message: str


class PastRejection(Shape):
    record: str
    reason: str
    time: Time


class Rejections(Shape):
    total: int
    latest: list[PastRejection]


class FeedbackChange(Shape):
    score: float | bool | None = None
    value: Any = None
    comment: str | None = None
    correction: Any = None


class NewFeedback(FeedbackChange):
    """About a run, a thread of a project, or a project."""

    key: str
    id: Id | None = None
    run_id: Id | None = None
    trace_id: Id | None = None
    session_id: Id | None = None
    feedback_thread_id: str | None = None
    feedback_source: Object | None = None
    extra: Object | None = None
