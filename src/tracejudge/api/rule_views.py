"""Rules and evaluators as LangSmith's clients read them, with our own fields beside theirs."""

from collections.abc import Mapping, Sequence

from tracejudge.api.action_bodies import SWITCHES, TARGETS
from tracejudge.api.routing import TENANT_ID, time_out
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Evaluator, model_change
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import AnyRule, Automation, Rule
from tracejudge.domain.written_questions import write_out
from tracejudge.rules import advice
from tracejudge.rules.automations import targets
from tracejudge.rules.learning import switches
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import backfills, evaluators
from tracejudge.store.judging.backfills import Backfill

_REQUIRED_BY_CLIENTS = (
    "add_to_dataset_prefer_correction", "extend_only", "include_extended_stats",
    "is_managed_evaluator", "transient", "use_corrections_dataset",
)  # fmt: skip


def structured(evaluator: Evaluator) -> JsonObject:
    definition = evaluator.definition
    return definition.state.model_dump() | {
        "questions": {name: write_out(asked) for name, asked in definition.questions.items()},
        "model": definition.judge.model_dump(exclude={"headers"}, exclude_none=True),
    }


async def show_rules(workspace: Workspace, rules: Sequence[AnyRule]) -> list[JsonObject]:
    database = workspace.database
    every_backfill = await database.read(backfills.of_rules, [rule.pk for rule in rules])
    latest = {backfill.rule_pk: backfill for backfill in every_backfill}
    versions = [rule.version_pk for rule in rules]
    models = await database.read(evaluators.models, versions)
    automations = [rule for rule in rules if isinstance(rule, Automation)]
    aims = iter(await database.read(targets.of_each, automations))
    shown = []
    for rule in rules:
        if isinstance(rule, Automation):
            own = _actions(rule, next(aims))
        else:
            own = _evaluator(rule) | _models(models.get(rule.version_pk, {}))
            own["notices"] = await _notices(workspace, rule)
        shown.append(_rule(rule) | own | _backfill_fields(latest.get(rule.pk)))
    return shown


def as_v2(shown: JsonObject) -> JsonObject:
    renamed = {"session_id": "project_id", "session_name": "project_name"}
    limit = shown["spend_limit"]
    return {renamed.get(name, name): value for name, value in shown.items()} | {
        "group_by": shown["group_by"] and "THREAD_ID",
        "spend_limit": limit and limit | {"window": "WEEKLY"},
    }


def _rule(rule: AnyRule) -> JsonObject:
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
        **dict.fromkeys((*TARGETS, "evaluators", "webhooks")),
        **dict.fromkeys(_REQUIRED_BY_CLIENTS, False),
        "is_tracing_disabled": True,
        "created_at": time_out(rule.created_at),
        "updated_at": time_out(rule.updated_at),
    }


def _evaluator(rule: Rule) -> JsonObject:
    return {
        "spend_usd": rule.spent_this_week,
        "evaluator_id": rule.evaluator.id,
        "evaluator_name": rule.evaluator.name,
        "evaluator_version": rule.evaluator.version,
        "evaluators": [{"structured": structured(rule.evaluator)}],
    }


def _actions(automation: Automation, aims: targets.Targets) -> JsonObject:
    """A webhook's URL is shown only as far as its host, since the path is often a password."""
    actions, (names, receivers, companion) = automation.actions, aims
    name_of = {step.kind: name for step, name in names.items()}
    webhooks = [{"destination_id": each.id, "url": each.target} for each in receivers]
    notices = [targets.why_missing(step) for step, name in names.items() if name is None]
    notices += [each.trouble for each in receivers if each.trouble]
    if automation.enabled and companion and companion.stopped_because:
        notices.append(f"Its evaluator has stopped. {companion.stopped_because}")
    return {theirs: getattr(actions, ours) for theirs, ours in (TARGETS | SWITCHES).items()} | {
        "add_to_annotation_queue_name": name_of.get("queue"),
        "add_to_dataset_name": name_of.get("dataset"),
        "webhooks": webhooks or None,
        "evaluator_name": name_of.get("evaluator"),
        "evaluator_version": companion.evaluator.version if companion else 0,
        "evaluator_rule_id": companion and companion.id,
        "spend_usd": companion and companion.spent_this_week,
        "notices": notices,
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
        notices = await switches.notices_for(workspace, workspace.definition_of(rule.evaluator))
    except UserError as error:
        return (str(error),)
    return (*notices, *advice.on_spend_limit(rule.policy, info))
