"""What can be done to a rule from its page."""

from fastapi import Request, Response

from tracejudge.domain.errors import NotFound
from tracejudge.domain.rules import Rule
from tracejudge.rules import backfill, editing, preview, retries
from tracejudge.store import backfills, rules
from tracejudge.web.errors import at_field
from tracejudge.web.evaluators.policy_fields import past_moment
from tracejudge.web.evaluators.rule_page import TheHome, TheRule
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import EDITORS, TheDatabase, TheForm, TheWorkspace, new_router

router = new_router()


@router.post("/rules/{rule_id}/pause", dependencies=EDITORS)
async def pause(request: Request, workspace: TheWorkspace, rule: TheRule) -> Response:
    await editing.update_rule(workspace, rule, enabled=False)
    return _back(request, rule, "Paused")


@router.post("/rules/{rule_id}/resume", dependencies=EDITORS)
async def resume(request: Request, workspace: TheWorkspace, rule: TheRule) -> Response:
    await editing.update_rule(workspace, rule, enabled=True)
    return _back(request, rule, "Resumed. A backfill judges what came meanwhile.")


@router.post("/rules/{rule_id}/delete", dependencies=EDITORS)
async def delete(request: Request, database: TheDatabase, rule: TheRule, home: TheHome) -> Response:
    await database.write(rules.delete, rule.id)
    return redirect(request, f"{home.path}/evaluators", "Deleted")


@router.post("/rules/{rule_id}/retry", dependencies=EDITORS)
async def retry(request: Request, database: TheDatabase, rule: TheRule, form: TheForm) -> Response:
    """One run or thread; or else all that lack an answer, perhaps for one cause."""
    if subject := form.get("subject"):
        await database.write(retries.retry_one, rule.id, subject)
        return _back(request, rule, "Queued again")
    count = await retries.retry_all(database, rule, form.get("cause"))
    return _back(request, rule, f"{count:,} queued again")


@router.post("/rules/{rule_id}/backfills/estimate", dependencies=EDITORS)
async def estimate_backfill(
    request: Request, workspace: TheWorkspace, rule: TheRule, home: TheHome, form: TheForm
) -> Response:
    """Only the button that is named `timed` asks the judge."""
    with at_field("backfill_from"):
        since = past_moment(form.get("backfill_from", ""))
    definition = workspace.definition_of(rule.evaluator)
    trial = preview.Trial(
        home.place, definition, rule.policy, rule, backfill_from=since, samples_from=since
    )
    result = await preview.preview(workspace, trial, ask_judge="timed" in form)
    problems = (each.problem for each in result.samples if not result.judged_per_second)
    return render(
        request,
        "evaluators/backfill_estimate.html",
        rule=rule,
        judge=(await workspace.judges.get(definition.judge)).info,
        result=result,
        problem=next(filter(None, problems), None),
    )


@router.post("/rules/{rule_id}/backfills", dependencies=EDITORS)
async def start_backfill(
    request: Request, workspace: TheWorkspace, rule: TheRule, form: TheForm
) -> Response:
    with at_field("backfill_from"):
        await backfill.start(workspace, rule, past_moment(form.get("backfill_from", "")))
    return _back(request, rule, "Backfill started")


@router.post("/rules/{rule_id}/backfills/{backfill_id}/cancel", dependencies=EDITORS)
async def cancel_backfill(
    request: Request, database: TheDatabase, rule: TheRule, backfill_id: str
) -> Response:
    if (await database.read(backfills.get, backfill_id)).rule_id != rule.id:
        raise NotFound("That backfill belongs to another rule.")
    await database.write(backfills.cancel, backfill_id)
    return _back(request, rule, "Backfill cancelled. What it judged stays.")


def _back(request: Request, rule: Rule, notice: str) -> Response:
    return redirect(request, f"/ui/rules/{rule.id}", notice)
