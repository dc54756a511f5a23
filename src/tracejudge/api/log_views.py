"""Log entries, explanations and backfills, as the API shows them."""

from tracejudge.api.replies.evaluations import Backfill, Explanation, LogEntry
from tracejudge.domain import clock
from tracejudge.domain.automations import read_outcomes
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.rules import AnyRule, Automation
from tracejudge.rules import explanations
from tracejudge.rules.explanations import R
from tracejudge.store.judging import backfills, logs

_OUTCOMES = {"done": "success", "skipped": "skipped", "partial": "error", "failed": "error"}
_ACTION_NAMES = {
    "queue": "add_to_annotation_queue",
    "dataset": "add_to_dataset",
    "webhook": "webhooks",
    "evaluator": "evaluators",
    "retention": "extend_only",
}


def log_entry(rule: AnyRule, entry: logs.Entry) -> LogEntry:
    evaluation = entry.evaluation
    own = _actions_taken(evaluation.state) if isinstance(rule, Automation) else _judging(entry)
    return LogEntry.of(
        entry,
        rule_id=rule.id,
        run_id=None if evaluation.is_thread else evaluation.subject,
        thread_id=evaluation.subject if evaluation.is_thread else None,
        trace_id=evaluation.trace_id,
        start_time=entry.run_start,
        end_time=entry.run_end,
        queued_at=evaluation.queued_at,
        application_time=evaluation.finished_at,
        status=evaluation.status,
        cause=evaluation.cause,
        reason=evaluation.reason,
        **own,
    )


def _judging(entry: logs.Entry) -> JsonObject:
    evaluation, outcome = entry.evaluation, _OUTCOMES.get(entry.evaluation.status)
    return {
        "evaluators": outcome and {"outcome": outcome, "payload": {"reason": evaluation.reason}},
        "evaluator_version": entry.version,
        "attempts": evaluation.attempts,
        "seconds": evaluation.duration and evaluation.duration / clock.SECOND,
        "input_tokens": evaluation.input_tokens,
        "cost_usd": evaluation.cost_usd,
        "state": evaluation.state,
    }


def _actions_taken(state: str | None) -> JsonObject:
    """LangSmith has one outcome for each kind of action. `steps` has one for each webhook too."""
    taken: JsonObject = dict.fromkeys(_ACTION_NAMES.values()) | {"steps": []}
    for done in read_outcomes(state):
        name, outcome = _ACTION_NAMES[done.step.kind], "success" if done.succeeded else "error"
        payload = {"target_id": done.step.target_id or None, "id": done.made_id}
        taken[name] = {"outcome": outcome, "payload": payload | {"reason": done.message}}
        taken["steps"].append({"action": name, **taken[name]})
    return taken


def explanation(item: explanations.Explanation[R]) -> Explanation:
    entry = item.entry and log_entry(item.rule, item.entry)
    return Explanation.of(item, rule_id=item.rule.id, rule_name=item.rule.name, evaluation=entry)


def backfill(item: backfills.Backfill) -> Backfill:
    return Backfill.of(item, backfill_from=item.since)
