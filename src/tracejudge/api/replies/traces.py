"""Projects, runs, threads and feedback, as they are read."""

from typing import Any, Literal

from pydantic import Field

from tracejudge.api.replies import Id, Object, Shape, Time


class Feedback(Shape):
    id: Id
    key: str
    kind: str
    score: float | None
    value: Any
    comment: str | None
    correction: Any
    feedback_source: Object = Field(description="A judge's whole answer is in `metadata.typesafe`.")
    extra: Object | None
    run_id: Id | None
    trace_id: Id | None
    session_id: Id | None
    feedback_thread_id: str | None
    created_at: Time
    modified_at: Time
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
    last_run_start_time: Time | None = None
    latency_p50: float | None = None
    latency_p99: float | None = None
    feedback_stats: Stats = {}


class Project(RunStats):
    """The statistics come with `include_stats`."""

    id: Id
    tenant_id: Id
    name: str
    type: Literal["PROJECT", "EXPERIMENT"]
    description: str | None
    extra: Object | None
    reference_dataset_id: Id | None
    start_time: Time
    end_time: Time | None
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
    trace_id: Id | None = None
    thread_id: str | None = None
    is_root: bool = False
    reference_example_id: Id | None = None
    start_time: Time | None = None
    end_time: Time | None = None
    first_token_time: Any = Field(default=None, description="As the sender wrote it.")
    inputs: Object = {}
    outputs: Object | None = None
    error: str | None = None
    tags: list[str] = []
    events: list[Any] = []
    extra: Object = {}
    app_path: str = ""
    dotted_order: str = ""
    parent_run_ids: list[Id] = []
    feedback_stats: Stats | None = None


class Run(_RunFields):
    id: Id
    session_id: Id | None = None
    parent_run_id: Id | None = None
    serialized: Object | None = None
    s3_urls: dict[str, FileLink] = {}


class RunV2(_RunFields):
    """It has the fields that `selects` names."""

    id: Id | None = None
    project_id: Id | None = None
    reference_dataset_id: Id | None = None
    latency_seconds: float | None = None
    inserted_at: Time | None = None
    metadata: Object = {}
    manifest: Object | None = None
    inputs_preview: str | None = None
    outputs_preview: str | None = None
    error_preview: str | None = None
    attachments: dict[str, str] = {}


class RunUrl(Shape):
    url: str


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
    last_end_time: Time | None
    feedback_stats: Stats


class Thread(_ThreadTotals):
    thread_id: str
    count: int
    num_errored_turns: int
    first_trace_id: Id
    last_trace_id: Id
    trace_id: Id
    start_time: Time
    min_start_time: Time
    max_start_time: Time
    latency_p50: float | None
    latency_p99: float | None
    first_inputs: str | None
    last_outputs: str | None
    last_error: str | None


class ThreadStats(_ThreadTotals):
    turns: int
    first_start_time: Time
    last_start_time: Time
    latency_p50_seconds: float | None
    latency_p99_seconds: float | None


class Retention(Shape):
    enabled: bool
    base_days: int | None
    extended_days: int | None


class CopiedExample(Shape):
    example_id: Id
    dataset_id: Id
    dataset_name: str
    run_id: Id
    matched_by: str


class Deleted(Shape):
    traces: int
    runs: int
    copied_examples: list[CopiedExample] = Field(
        description="Examples that were made from these runs, and still hold their text."
    )
