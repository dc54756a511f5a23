"""Evaluators, rules and automations."""

from typing import Literal

from pydantic import Field

from tracejudge.api.replies import Id, Shape, Time
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.learning import CorrectionInUse, Escalation, StudentSetting
from tracejudge.domain.written_questions import WrittenQuestion


class EvaluatorDefinition(Shape):
    prompt: list[tuple[str, str]]
    template_format: Literal["mustache", "f-string"]
    variable_mapping: dict[str, str]
    mask: bool | list[str]
    questions: dict[str, WrittenQuestion]
    model: JudgeSpec


class Evaluator(EvaluatorDefinition):
    id: Id
    name: str
    version: int
    saved_at: Time
    student: StudentSetting | None
    escalation: Escalation | None
    corrections: dict[str, CorrectionInUse]


class RuleEvaluator(Shape):
    structured: EvaluatorDefinition


class RuleWebhook(Shape):
    destination_id: Id
    url: str = Field(description="Only as far as its host.")


class _RuleFields(Shape):
    id: Id
    tenant_id: Id
    display_name: str
    dataset_id: Id | None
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
    created_at: Time
    updated_at: Time

    evaluator_id: Id | None
    evaluator_name: str | None
    evaluator_version: int
    evaluator_rule_id: Id | None = None
    evaluators: list[RuleEvaluator] | None
    models: dict[str, Time] = Field(
        default={}, description="When each model first answered for this version."
    )
    model_change: str | None = None

    add_to_annotation_queue_id: Id | None
    add_to_annotation_queue_name: str | None = None
    add_to_dataset_id: Id | None
    add_to_dataset_name: str | None = None
    add_to_dataset_prefer_correction: bool
    webhooks: list[RuleWebhook] | None
    include_trace_text: bool = False
    extend_only: bool
    extend_evaluator_trace_retention: bool
    extend_annotation_queue_trace_retention: bool = False
    extend_dataset_trace_retention: bool = False
    extend_webhook_trace_retention: bool = False

    backfill_id: Id | None = None
    backfill_from: Time | None = None
    backfill_status: str | None = None
    backfill_progress: float | None = None
    backfill_completed_at: Time | None = None

    include_extended_stats: Literal[False]
    is_managed_evaluator: Literal[False]
    transient: Literal[False]
    use_corrections_dataset: Literal[False]
    is_tracing_disabled: Literal[True]


class Rule(_RuleFields):
    session_id: Id | None
    session_name: str | None
    group_by: Literal["thread_id"] | None


class RuleV2(_RuleFields):
    project_id: Id | None
    project_name: str | None
    group_by: Literal["THREAD_ID"] | None
