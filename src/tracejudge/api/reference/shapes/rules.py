"""Evaluators, rules and automations, and what they did."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from tracejudge.api.reference.shapes import Shape
from tracejudge.api.reference.shapes.traces import Object
from tracejudge.domain.evaluations import Status
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.learning import CorrectionInUse, Escalation, StudentSetting
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.manifests.changes import Change
from tracejudge.manifests.problems import Problem
from tracejudge.rules.explanations import Standing


class EvaluatorDefinition(Shape):
    prompt: list[tuple[str, str]]
    template_format: Literal["mustache", "f-string"]
    variable_mapping: dict[str, str]
    mask: bool | list[str]
    questions: dict[str, WrittenQuestion]
    model: JudgeSpec


class Evaluator(EvaluatorDefinition):
    id: UUID
    name: str
    version: int
    saved_at: datetime
    student: StudentSetting | None
    escalation: Escalation | None
    corrections: dict[str, CorrectionInUse]


class RuleEvaluator(Shape):
    structured: EvaluatorDefinition


class RuleWebhook(Shape):
    destination_id: UUID
    url: str
    """Only as far as its host."""


class _RuleFields(Shape):
    id: UUID
    tenant_id: UUID
    display_name: str
    dataset_id: UUID | None
    filter: str | None
    trace_filter: str | None
    tree_filter: str | None
    thread_filter: str | None
    sampling_rate: float
    idle_seconds: float | None
    is_enabled: bool
    disabled_reason: str | None
    spend_limit: dict[str, str] | None
    spend_usd: float | None
    notices: list[str]
    created_at: datetime
    updated_at: datetime

    evaluator_id: UUID | None
    evaluator_name: str | None
    evaluator_version: int
    evaluator_rule_id: UUID | None = None
    evaluators: list[RuleEvaluator] | None
    models: dict[str, datetime] = {}
    """When each model first answered for this version."""
    model_change: str | None = None

    add_to_annotation_queue_id: UUID | None
    add_to_annotation_queue_name: str | None = None
    add_to_dataset_id: UUID | None
    add_to_dataset_name: str | None = None
    add_to_dataset_prefer_correction: bool
    webhooks: list[RuleWebhook] | None
    include_trace_text: bool = False
    extend_only: bool
    extend_evaluator_trace_retention: bool
    extend_annotation_queue_trace_retention: bool = False
    extend_dataset_trace_retention: bool = False
    extend_webhook_trace_retention: bool = False

    backfill_id: UUID | None = None
    backfill_from: datetime | None = None
    backfill_status: str | None = None
    backfill_progress: float | None = None
    backfill_completed_at: datetime | None = None

    include_extended_stats: Literal[False]
    is_managed_evaluator: Literal[False]
    transient: Literal[False]
    use_corrections_dataset: Literal[False]
    is_tracing_disabled: Literal[True]


class Rule(_RuleFields):
    session_id: UUID | None
    session_name: str | None
    group_by: Literal["thread_id"] | None


class RuleV2(_RuleFields):
    project_id: UUID | None
    project_name: str | None
    group_by: Literal["THREAD_ID"] | None


class Sample(Shape):
    run_id: UUID
    thread_id: str | None
    state: str | None
    answers: dict[str, Object]
    """For each question, `score`, `value` and the feedback's metadata, or else `error`."""
    problem: str | None
    seconds: float | None
    input_tokens: int
    cost_usd: float


class Estimate(Shape):
    count: int | None
    cost_usd: float | None
    seconds: float | None


class RulePreview(Shape):
    samples: list[Sample]
    warnings: list[str]
    notices: list[str]
    matches_last_day: int
    matches_per_second: float
    judged_per_second: float | None
    suggested_sampling_rate: float | None
    cost_each_usd: float | None
    backfill: Estimate | None


class Outcome(Shape):
    outcome: Literal["success", "skipped", "error"]
    payload: Object


class Step(Outcome):
    action: str


class LogEntry(Shape):
    rule_id: UUID
    run_id: UUID | None
    thread_id: str | None
    trace_id: UUID | None
    run_name: str | None
    start_time: datetime | None
    end_time: datetime | None
    queued_at: datetime
    application_time: datetime | None
    status: Status
    cause: str | None
    reason: str | None
    evaluators: Outcome | None

    evaluator_version: int | None = None
    attempts: int = 0
    seconds: float | None = None
    input_tokens: int | None = None
    cost_usd: float | None = None
    state: str | None = None

    add_to_annotation_queue: Outcome | None = None
    add_to_dataset: Outcome | None = None
    webhooks: Outcome | None = None
    extend_only: Outcome | None = None
    steps: list[Step] = []
    """An automation's actions."""


class Week(Shape):
    week_start: datetime
    evaluations: int
    input_tokens: int
    cost_usd: float


class Activity(Shape):
    counts: dict[str, int]
    causes: dict[str, dict[str, int]]
    lag_seconds: float
    weeks: list[Week]


class Retried(Shape):
    queued: int


class Backfill(Shape):
    id: UUID
    backfill_from: datetime
    status: Literal["running", "completed", "cancelled"]
    done: int
    total: int
    progress: float
    created_at: datetime
    finished_at: datetime | None


class Explanation(Shape):
    rule_id: UUID
    rule_name: str
    standing: Standing
    message: str
    evaluation: LogEntry | None


class Applied(Shape):
    dry_run: bool
    changes: list[Change]
    left_alone: dict[str, int]


class ManifestError(Shape):
    detail: str
    problems: list[Problem] = []


class Template(Shape):
    name: str
    summary: str
    threads: bool
    accuracy: str
    measurement: Object | None
    evaluator: Object
    """As a manifest writes it."""
