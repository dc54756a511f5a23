"""What rules do with runs: previews, logs, explanations, retries and backfills."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from tracejudge.api import log_views
from tracejudge.api.replies import evaluations as replies
from tracejudge.api.routing import (
    EDITORS,
    READERS,
    Id,
    Limit,
    Offset,
    TheDatabase,
    TheWorkspace,
    new_router,
    time_in,
)
from tracejudge.api.rule_bodies import EvaluatorFields, Placed, RuleFields
from tracejudge.domain import clock
from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.errors import Invalid, NotFound
from tracejudge.domain.evaluations import Status, answer_fields
from tracejudge.domain.rules import Automation
from tracejudge.rules import backfill, explanations, preview, retries
from tracejudge.rules.places import Place
from tracejudge.store.judging import backfills, logs, rules

router = new_router("evaluations")


class TrialBody(Placed, RuleFields, EvaluatorFields):
    """The body that would create a rule; or, with `rule_id`, the one that would change it."""

    model_config = ConfigDict(extra="forbid")

    rule_id: Id | None = None
    display_name: str | None = None
    sample_size: Annotated[int, Field(ge=1, le=50)] = preview.SAMPLE_SIZE
    ask_judge: bool = True


class RetryBody(BaseModel):
    """One run or thread; or else all that lack an answer, perhaps for one cause."""

    model_config = ConfigDict(extra="forbid")

    run_id: Id | None = None
    thread_id: str | None = Field(default=None, min_length=1)
    cause: str | None = None


class BackfillBody(BaseModel):
    backfill_from: datetime


@router.post("/v1/runs/rules/preview", dependencies=EDITORS)
async def preview_rule(workspace: TheWorkspace, body: TrialBody) -> replies.RulePreview:
    """With `backfill_from`, it also estimates that backfill. Nothing is stored."""
    rule = await workspace.database.read(rules.get, body.rule_id) if body.rule_id else None
    trial = preview.Trial(
        Place.of(rule) if rule else body.place,
        body.definition(workspace.definition_of(rule.evaluator) if rule else None),
        body.policy(rule.policy if rule else None),
        rule,
        body.sample_size,
        time_in(body.backfill_from),
    )
    result = await preview.preview(workspace, trial, ask_judge=body.ask_judge)
    estimate = {
        "count": result.backfill_count,
        "cost_usd": result.backfill_cost_usd,
        "seconds": result.backfill_seconds,
    }
    return replies.RulePreview.of(
        result,
        samples=[_sample(sample, trial.policy.threads) for sample in result.samples],
        backfill=estimate if body.backfill_from else None,
    )


@router.get("/v1/runs/rules/{rule_id}/logs", dependencies=READERS)
async def list_logs(
    database: TheDatabase,
    rule_id: Id,
    status: Annotated[list[Status], Query(default_factory=list)],
    include_state: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[replies.LogEntry]:
    """Newest first."""
    rule = await database.read(rules.get_any, rule_id)
    with_state = include_state or isinstance(rule, Automation)
    entries = await database.read(
        logs.entries, rule.pk, statuses=status, limit=limit, offset=offset, with_state=with_state
    )
    return [log_views.log_entry(rule, entry) for entry in entries]


@router.get("/v1/runs/rules/{rule_id}/activity", dependencies=READERS)
async def read_activity(database: TheDatabase, rule_id: Id) -> replies.Activity:
    """Counts by status, what still lacks an answer and why, the lag, and spend by week."""
    rule = await database.read(rules.get_any, rule_id)
    activity = await database.read(logs.activity, rule.pk)
    return replies.Activity.of(activity, lag_seconds=activity.lag / clock.SECOND)


@router.post("/v1/runs/rules/{rule_id}/retry", dependencies=EDITORS)
async def retry_evaluations(
    database: TheDatabase, rule_id: Id, body: RetryBody | None = None
) -> replies.Retried:
    rule, body = await database.read(rules.get_any, rule_id), body or RetryBody()
    if not (body.run_id or body.thread_id):
        return replies.Retried(queued=await retries.retry_all(database, rule, body.cause))
    if not (subject := body.thread_id if rule.policy.threads else body.run_id):
        raise Invalid(f"This rule needs a `{'thread_id' if rule.policy.threads else 'run_id'}`.")
    await database.write(retries.retry_one, rule.id, subject)
    return replies.Retried(queued=1)


@router.post("/v1/runs/rules/{rule_id}/backfills", dependencies=EDITORS)
async def start_backfill(
    workspace: TheWorkspace, rule_id: Id, body: BackfillBody
) -> replies.Backfill:
    rule = await workspace.database.read(rules.get_any, rule_id)
    started = await backfill.start(workspace, rule, clock.from_datetime(body.backfill_from))
    return log_views.backfill(started)


@router.get("/v1/runs/rules/{rule_id}/backfills", dependencies=READERS)
async def list_backfills(database: TheDatabase, rule_id: Id) -> list[replies.Backfill]:
    rule = await database.read(rules.get_any, rule_id)
    return [log_views.backfill(item) for item in await database.read(backfills.of_rules, [rule.pk])]


@router.delete("/v1/runs/rules/{rule_id}/backfills/{backfill_id}", dependencies=EDITORS)
async def cancel_backfill(database: TheDatabase, rule_id: Id, backfill_id: Id) -> replies.Backfill:
    if (await database.read(backfills.get, backfill_id)).rule_id != rule_id:
        raise NotFound("That backfill belongs to another rule.")
    return log_views.backfill(await database.write(backfills.cancel, backfill_id))


@router.get("/v1/runs/{run_id}/evaluations", dependencies=READERS)
async def explain_run(database: TheDatabase, run_id: Id) -> list[replies.Explanation]:
    """Where the run stands with each rule on its project: why it was not scored, if it was not."""
    return [
        log_views.explanation(item) for item in await database.read(explanations.for_run, run_id)
    ]


@router.get("/v1/threads/{thread_id:path}/evaluations", dependencies=READERS)
async def explain_thread(
    database: TheDatabase, thread_id: str, project_id: Id
) -> list[replies.Explanation]:
    found = await database.read(explanations.for_thread, project_id, thread_id)
    return [log_views.explanation(item) for item in found]


@router.get("/v1/runs/{run_id}/automations", dependencies=READERS)
async def explain_actions_on_run(database: TheDatabase, run_id: Id) -> list[replies.Explanation]:
    """Where the run stands with each automation: why it was not acted on, if it was not."""
    found = await database.read(explanations.actions_on_run, run_id)
    return [log_views.explanation(item) for item in found]


@router.get("/v1/threads/{thread_id:path}/automations", dependencies=READERS)
async def explain_actions_on_thread(
    database: TheDatabase, thread_id: str, project_id: Id
) -> list[replies.Explanation]:
    found = await database.read(explanations.actions_on_thread, project_id, thread_id)
    return [log_views.explanation(item) for item in found]


def _sample(sample: preview.Sample, is_thread: bool) -> replies.Sample:
    verdict = sample.verdict or Verdict({})
    answers = {}
    for key, result in verdict.results.items():
        if isinstance(result, Answer):
            score, value, metadata = answer_fields(result)
            answers[key] = {"score": score, "value": value, **metadata}
        else:
            answers[key] = {"error": result.reason}
    thread_id = sample.subject if is_thread else None
    return replies.Sample.of(
        sample, verdict, run_id=sample.run.id, thread_id=thread_id, answers=answers
    )
