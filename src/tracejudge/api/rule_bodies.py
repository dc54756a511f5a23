"""Rules and evaluators as LangSmith's requests spell them, and what that means here."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from tracejudge.api.action_bodies import ActionFields
from tracejudge.api.routing import Id
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec, Provider
from tracejudge.domain.rules import AnyRule, Policy, Rule
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.rules.drafts import headers_kept
from tracejudge.rules.places import Place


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
    usd_per_million_tokens: float | None = None
    max_retries: int | None = None
    """Accepted and unused: passing faults are retried for a day."""

    def definition(self, current: Definition | None = None) -> Definition:
        said = self.model_dump(exclude_unset=True)
        if "model_headers" in said:
            said["headers"] = said["model_headers"] or {}
        judge = {name: said[name] for name in JudgeSpec.model_fields if name in said}
        judge = _changed_judge(current.judge, judge) if current else judge
        state = current.state.model_dump() if current else {}
        state |= {name: said[name] for name in _STATE_FIELDS if said.get(name) is not None}
        questions = current.questions if current else {}
        if self.questions is not None:
            questions = {name: asked.question() for name, asked in self.questions.items()}
        edit = Definition.model_validate({"judge": judge, "state": state, "questions": questions})
        return edit.following(current) if current else edit


_STATE_FIELDS = ("prompt", "template_format", "variable_mapping", "mask")
_ADDRESS = ("provider", "base_url", "secret_name")


def _changed_judge(current: JudgeSpec, said: JsonObject) -> JsonObject:
    """Never leaves states going to, or headers coming from, an endpoint that was to be left."""
    kept = current.model_dump()
    is_new_model = said.get("model", current.model) != current.model
    if is_new_model and "base_url" not in said:
        if said["model"] in ("local", "semif"):
            return said
        if current.base_url:
            raise Invalid("With a new `model`, send `base_url` too: the same one, or null.")
    if "base_url" in said and said["base_url"] is None and current.base_url:
        kept |= dict.fromkeys(_ADDRESS)
    changed = kept | said
    if "headers" in said:
        return changed
    return changed | {"headers": headers_kept(current, JudgeSpec.model_construct(**changed))}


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


class NewRule(Placed, RuleFields, ActionFields):
    """An automation; or, with `evaluator_id` alone, a rule that attaches that evaluator."""

    model_config = ConfigDict(extra="allow")

    display_name: str
    is_tracing_disabled: bool | None = None
    """Accepted and unused: a judge's calls are never traced."""
    evaluator_version: int | None = None
    """Accepted and unused, as in LangSmith."""

    @model_validator(mode="after")
    def _asks_only_what_is_supported(self) -> Self:
        _refuse_unknown({name for name, value in (self.model_extra or {}).items() if value})
        return self


class RuleChange(RuleFields, EvaluatorFields, ActionFields):
    """Only what is sent changes. A rule as it was read can be sent back whole."""

    model_config = ConfigDict(extra="allow")

    display_name: str | None = None
    backfill_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _lift_evaluator(cls, body: Any) -> Any:
        match body:
            case {"evaluators": [{"structured": {"model": dict(judge)} as structured}]}:
                whole = dict.fromkeys(("model", *_ADDRESS)) | judge
                return structured | whole | body
            case {"evaluators": [{"structured": dict(without_judge)}]}:
                return without_judge | body
        return body

    def check_against(self, rule: AnyRule, shown: JsonObject) -> None:
        """`shown` is the rule as it reads now, whose read-only fields may be sent back."""
        extra = self.model_extra or {}
        fixed = {name: extra.get(name) for name in ("session_id", "dataset_id")}
        if isinstance(rule, Rule):
            fixed["evaluator_id"] = self.evaluator_id
            if asked := self.other_actions:
                raise Invalid(
                    f"This rule only judges, and cannot be given `{asked[0]}`. Make a new rule "
                    "for that, with a filter on this one's feedback."
                )
        elif sent := self.model_fields_set & EvaluatorFields.model_fields.keys():
            raise Invalid(f"`{min(sent)}` is an evaluator's, and this rule is an automation.")
        for name, value in fixed.items():
            if value not in (None, shown[name]):
                raise Invalid(f"A rule's `{name}` cannot be changed. Make a new rule.")
        unknown = {name for name, value in extra.items() if value is not None} - shown.keys()
        _refuse_unknown(unknown - JudgeSpec.model_fields.keys())


_INSTEAD = {
    "alerts": "Make an alert, which can page on any feedback key.",
    "transient": "Give `backfill_from`, and delete the rule when its backfill has completed.",
}


def _refuse_unknown(names: set[str]) -> None:
    if names:
        usual = "A rule runs a decision-model evaluator, or an automation's actions."
        raise Invalid(f"`{min(names)}` is not supported here. {_INSTEAD.get(min(names), usual)}")
