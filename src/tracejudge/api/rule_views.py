"""Rules and evaluators as LangSmith's clients read them, with our own fields beside theirs."""

from collections.abc import Mapping

from tracejudge.api.routing import TENANT_ID, time_out
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Evaluator, model_change
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import Rule
from tracejudge.domain.written_questions import write_out
from tracejudge.rules import advice
from tracejudge.rules.workspace import Workspace
from tracejudge.store import backfills, evaluators
from tracejudge.store.backfills import Backfill


def structured(evaluator: Evaluator) -> JsonObject:
    definition = evaluator.definition
    return definition.state.model_dump() | {
        "questions": {name: write_out(asked) for name, asked in definition.questions.items()},
        "model": definition.judge.model_dump(exclude={"headers"}, exclude_none=True),
    }


async def show_rules(workspace: Workspace, rules: list[Rule]) -> list[JsonObject]:
    database = workspace.database
    every_backfill = await database.read(backfills.of_rules, [rule.pk for rule in rules])
    latest = {backfill.rule_pk: backfill for backfill in every_backfill}
    models = await database.read(evaluators.models, [rule.evaluator.version_pk for rule in rules])
    return [
        _rule(rule)
        | _backfill_fields(latest.get(rule.pk))
        | _models(models.get(rule.evaluator.version_pk, {}))
        | {"notices": await _notices(workspace, rule)}
        for rule in rules
    ]


def as_v2(shown: JsonObject) -> JsonObject:
    renamed = {"session_id": "project_id", "session_name": "project_name"}
    limit = shown["spend_limit"]
    return {renamed.get(name, name): value for name, value in shown.items()} | {
        "group_by": shown["group_by"] and "THREAD_ID",
        "spend_limit": limit and limit | {"window": "WEEKLY"},
    }


def _rule(rule: Rule) -> JsonObject:
    policy, limit = rule.policy, rule.policy.weekly_limit_usd
    copied = {
        "filter",
        "trace_filter",
        "tree_filter",
        "thread_filter",
        "sampling_rate",
        "idle_seconds",
    }
    return policy.model_dump(include=copied) | {
        "id": rule.id,
        "tenant_id": TENANT_ID,
        "display_name": rule.name,
        "session_id": rule.project_id,
        "session_name": rule.project_name,
        "dataset_id": rule.dataset_id,
        "group_by": "thread_id" if policy.threads else None,
        "is_enabled": rule.enabled,
        "disabled_reason": rule.stopped_because,
        "extend_evaluator_trace_retention": policy.extend_retention,
        "spend_limit": None if limit is None else {"limit_usd": str(limit), "window": "weekly"},
        "spend_usd": rule.spent_this_week,
        "evaluator_id": rule.evaluator.id,
        "evaluator_name": rule.evaluator.name,
        "evaluator_version": rule.evaluator.version,
        "evaluators": [{"structured": structured(rule.evaluator)}],
        "webhooks": None,
        "created_at": time_out(rule.created_at),
        "updated_at": time_out(rule.updated_at),
    }


def _backfill_fields(backfill: Backfill | None) -> JsonObject:
    if not backfill:
        return {}
    return {
        "backfill_id": backfill.id,
        "backfill_from": time_out(backfill.since),
        "backfill_status": backfill.status,
        "backfill_progress": backfill.progress,
        "backfill_completed_at": time_out(backfill.finished_at),
    }


def _models(first_seen: Mapping[str, Micros]) -> JsonObject:
    return {
        "models": {model: time_out(seen_at) for model, seen_at in first_seen.items()},
        "model_change": model_change(first_seen),
    }


async def _notices(workspace: Workspace, rule: Rule) -> tuple[str, ...]:
    try:
        info = (await workspace.judge_of(rule.evaluator)).info
    except UserError as error:
        return (str(error),)
    return (*info.notices, *advice.on_spend_limit(rule.policy, info))
