"""Projects, runs, threads and feedback."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from tracejudge.api.reference.shapes import Shape
from tracejudge.domain.batches import Rejection

Object = dict[str, Any]


class ServerInfo(Shape):
    version: str
    """Of the LangSmith API."""
    tracejudge_version: str
    batch_ingest_config: dict[str, bool | int]
    instance_flags: dict[str, bool]


class RunChange(Shape):
    """Other fields are ignored. A record that cannot be read is listed in `rejected`."""

    trace_id: UUID | None = None
    parent_run_id: UUID | None = None
    dotted_order: str | None = None
    session_id: UUID | None = None
    session_name: str | None = None
    """The project, which is created on first use."""
    reference_example_id: UUID | None = None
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
    extra: Object | None = None
    """Metadata goes in `extra.metadata`."""


class SentRun(RunChange):
    id: UUID


class RunBatch(Shape):
    post: list[SentRun] = []
    patch: list[SentRun] = []


class Accepted(Shape):
    rejected: list[Rejection] = []
    """The first hundred records that were not stored."""


class OtlpRequest(Shape):
    """OTLP's ExportTraceServiceRequest."""

    resourceSpans: list[Object] = []  # noqa: N815


class OtlpReply(Shape):
    """OTLP's ExportTraceServiceResponse."""

    partialSuccess: Object | None = None  # noqa: N815


class PastRejection(Shape):
    record: str
    reason: str
    time: datetime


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
    id: UUID | None = None
    run_id: UUID | None = None
    trace_id: UUID | None = None
    session_id: UUID | None = None
    feedback_thread_id: str | None = None
    feedback_source: Object | None = None
    extra: Object | None = None


class Feedback(Shape):
    id: UUID
    key: str
    kind: str
    score: float | None
    value: Any
    comment: str | None
    correction: Any
    feedback_source: Object
    """A judge's whole answer is in `metadata.typesafe`."""
    extra: Object | None
    run_id: UUID | None
    trace_id: UUID | None
    session_id: UUID | None
    feedback_thread_id: str | None
    created_at: datetime
    modified_at: datetime
    superseded: bool


class KeyStats(Shape):
    n: int
    values: dict[str, int]
    contains_thread_feedback: bool
    avg: float | None
    stdev: float = 0
    min: float = 0
    max: float = 0


Stats = dict[str, KeyStats]


class _Tokens(Shape):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class RunStats(_Tokens):
    run_count: int = 0
    error_rate: float | None = None
    last_run_start_time: datetime | None = None
    latency_p50: float | None = None
    latency_p99: float | None = None
    feedback_stats: Stats = {}


class Project(RunStats):
    """The statistics come with `include_stats`."""

    id: UUID
    tenant_id: UUID
    name: str
    type: Literal["PROJECT", "EXPERIMENT"]
    description: str | None
    extra: Object | None
    reference_dataset_id: UUID | None
    start_time: datetime
    end_time: datetime | None
    idle_seconds: float | None
    base_retention_days: int | None
    extended_retention_days: int | None
    session_feedback_stats: Stats = {}


class FileLink(Shape):
    presigned_url: str
    mime_type: str


class _RunFields(_Tokens):
    name: str = ""
    run_type: str = ""
    status: str = ""
    trace_id: UUID | None = None
    thread_id: str | None = None
    is_root: bool = False
    reference_example_id: UUID | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    first_token_time: Any = None
    """As the sender wrote it."""
    inputs: Object = {}
    outputs: Object | None = None
    error: str | None = None
    tags: list[str] = []
    events: list[Any] = []
    extra: Object = {}
    dotted_order: str = ""
    parent_run_ids: list[UUID] = []
    feedback_stats: Stats | None = None


class Run(_RunFields):
    id: UUID
    session_id: UUID | None = None
    parent_run_id: UUID | None = None
    serialized: Object | None = None
    s3_urls: dict[str, FileLink] = {}


class RunV2(_RunFields):
    """It has the fields that `selects` names."""

    id: UUID | None = None
    project_id: UUID | None = None
    reference_dataset_id: UUID | None = None
    latency_seconds: float | None = None
    inserted_at: datetime | None = None
    metadata: Object = {}
    manifest: Object | None = None
    inputs_preview: str | None = None
    outputs_preview: str | None = None
    error_preview: str | None = None
    attachments: dict[str, str] = {}


class Runs(Shape):
    runs: list[Run]
    cursors: dict[str, str | None]


class Trace(Shape):
    root_run: RunV2
    trace_aggregates: dict[str, int | None]


class Turn(RunV2):
    latency: float | None = None
    turn_number: int | None = None


class _ThreadTotals(_Tokens):
    last_end_time: datetime | None
    feedback_stats: Stats


class Thread(_ThreadTotals):
    thread_id: str
    count: int
    num_errored_turns: int
    first_trace_id: UUID
    last_trace_id: UUID
    trace_id: UUID
    start_time: datetime
    min_start_time: datetime
    max_start_time: datetime
    latency_p50: float | None
    latency_p99: float | None
    first_inputs: str | None
    last_outputs: str | None
    last_error: str | None


class ThreadStats(_ThreadTotals):
    turns: int
    first_start_time: datetime
    last_start_time: datetime
    latency_p50_seconds: float | None
    latency_p99_seconds: float | None


class Retention(Shape):
    enabled: bool
    base_days: int | None
    extended_days: int | None


class Deleted(Shape):
    traces: int
    runs: int
    copied_examples: list[dict[str, str]]
    """Examples that were made from these runs, and still hold their text."""
