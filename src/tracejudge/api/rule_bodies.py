"""Rules and evaluators as LangSmith's requests spell them, and what that means here."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from tracejudge.api.routing import Id
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec, Provider
from tracejudge.domain.rules import Policy
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.rules.editing import Place


class EvaluatorFields(BaseModel):
    """What is left out keeps its present value, or takes the default."""

    questions: dict[str, WrittenQuestion] | None = None
    prompt: list[tuple[str, str]] | None = None
    template_format: Literal["mustache", "f-string"] | None = None
    variable_mapping: dict[str, str] | None = None
    mask: bool | list[str] | None = None
    model: str | None = None
    provider: Provider | None = None
    base_url: str | None = None
    secret_name: str | None = None
    model_headers: dict[str, str] | None = None
    timeout_seconds: float | None = None
    max_retries: int | None = None
    """Accepted and unused: passing faults are retried for a day."""

    def definition(self, current: Definition | None = None) -> Definition:
        said = self.model_dump(exclude_unset=True)
        if "model_headers" in said:
            said["headers"] = said["model_headers"] or {}
        judge = current.judge.model_dump() if current else {}
        if said.get("base_url", judge.get("base_url")) != judge.get("base_url"):
            judge.pop("headers", None)  # they may hold a key, which was meant for the old host
        judge |= {name: said[name] for name in JudgeSpec.model_fields if name in said}
        state = current.state.model_dump() if current else {}
        state |= {name: said[name] for name in _STATE_FIELDS if said.get(name) is not None}
        questions = current.questions if current else {}
        if self.questions is not None:
            questions = {name: asked.question() for name, asked in self.questions.items()}
        return Definition.model_validate({"judge": judge, "state": state, "questions": questions})


_STATE_FIELDS = ("prompt", "template_format", "variable_mapping", "mask")


class SpendLimit(BaseModel):
    limit_usd: float
    window: Literal["weekly"] = "weekly"


class RuleFields(BaseModel):
    filter: str | None = None
    trace_filter: str | None = None
    tree_filter: str | None = None
    thread_filter: str | None = None
    sampling_rate: float | None = None
    group_by: Literal["thread_id"] | None = None
    idle_seconds: float | None = None
    extend_evaluator_trace_retention: bool | None = None
    spend_limit: SpendLimit | None = None
    is_enabled: bool | None = None
    backfill_from: datetime | None = None

    def policy(self, current: Policy | None = None) -> Policy:
        """As in LangSmith, no filter means every run, children included."""
        values: JsonObject = current.model_dump() if current else {"filter": None}
        said = self.model_dump(exclude_unset=True)
        clearable = ("filter", "trace_filter", "tree_filter", "thread_filter", "idle_seconds")
        values |= {name: said[name] for name in clearable if name in said}
        if "spend_limit" in said:
            values["weekly_limit_usd"] = self.spend_limit and self.spend_limit.limit_usd
        if self.group_by:
            values["threads"] = True
        if self.sampling_rate is not None:
            values["sampling_rate"] = self.sampling_rate
        if self.extend_evaluator_trace_retention is not None:
            values["extend_retention"] = self.extend_evaluator_trace_retention
        return Policy.model_validate(values)


class Placed(BaseModel):
    session_id: Id | None = None
    dataset_id: Id | None = None

    @property
    def place(self) -> Place:
        return Place(self.session_id, self.dataset_id)


class NewDecisionModel(Placed, RuleFields, EvaluatorFields):
    model_config = ConfigDict(extra="forbid")

    display_name: str
    questions: dict[str, WrittenQuestion]
    playground_settings_id: None = None
    """Not supported: save an endpoint, and give its name as `model`."""


class _Actions(BaseModel):
    """What LangSmith's rules can do and these cannot is refused, never ignored."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _only_evaluates(self) -> Self:
        for name in _OTHER_ACTIONS:
            if (self.model_extra or {}).get(name):
                raise Invalid(
                    f"`{name}` is not supported. A rule runs one decision-model evaluator."
                )
        return self


_OTHER_ACTIONS = (
    "add_to_annotation_queue_id", "add_to_dataset_id", "alerts", "code_evaluators", "extend_only",
    "transient", "webhooks",
)  # fmt: skip


class NewRule(Placed, RuleFields, _Actions):
    """Attaches an evaluator that exists."""

    display_name: str
    evaluator_id: Id


class RuleChange(RuleFields, EvaluatorFields, _Actions):
    """Only what is sent changes. A rule as it was read can be sent back whole."""

    display_name: str | None = None
    backfill_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _lift_evaluator(cls, body: Any) -> Any:
        match body:
            case {"evaluators": [{"structured": {"model": dict(judge)} as structured}]}:
                return structured | {"model": None} | judge | body
            case {"evaluators": [{"structured": dict(without_judge)}]}:
                return without_judge | body
        return body
