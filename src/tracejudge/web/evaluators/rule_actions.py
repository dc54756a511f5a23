"""What can be done to a rule or an automation from its page."""

from typing import Annotated

from fastapi import Depends, Request, Response

from tracejudge.domain.errors import NotFound
from tracejudge.domain.rules import AnyRule, Automation
from tracejudge.rules import backfill, editing, preview, retries
from tracejudge.rules.automations import editing as automations
from tracejudge.rules.places import Place
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import backfills, rules
from tracejudge.web.errors import at_field
from tracejudge.web.evaluators.editor import Home
from tracejudge.web.evaluators.policy_fields import past_moment
from tracejudge.web.evaluators.rule_page import TheHome, TheRule
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import EDITORS, TheDatabase, TheForm, TheWorkspace, new_router

router = new_router()


async def _either(database: TheDatabase, rule_id: str) -> AnyRule:
    return await database.read(rules.get_any, rule_id)


Either = Annotated[AnyRule, Depends(_either)]


@router.post("/rules/{rule_id}/pause", dependencies=EDITORS)
async def pause(request: Request, workspace: TheWorkspace, rule: Either) -> Response:
    await _switch(workspace, rule, enabled=False)
    return _back(request, rule, "Paused")


@router.post("/rules/{rule_id}/resume", dependencies=EDITORS)
async def resume(request: Request, workspace: TheWorkspace, rule: Either) -> Response:
    await _switch(workspace, rule, enabled=True)
    does = "acts on" if isinstance(rule, Automation) else "judges"
    return _back(request, rule, f"Resumed. A backfill {does} what came meanwhile.")


async def _switch(workspace: Workspace, rule: AnyRule, *, enabled: bool) -> None:
    if isinstance(rule, Automation):
        await workspace.database.write(automations.change, rule, enabled=enabled)
    else:
        await editing.update_rule(workspace, rule, enabled=enabled)


@router.post("/rules/{rule_id}/delete", dependencies=EDITORS)
async def delete(request: Request, workspace: TheWorkspace, rule: Either) -> Response:
    home = await Home.of(workspace, Place.of(rule))
    await workspace.database.write(rules.delete, rule.id)
    tab = "automations" if isinstance(rule, Automation) else "evaluators"
    return redirect(request, f"{home.path}/{tab}", "Deleted")


@router.post("/rules/{rule_id}/retry", dependencies=EDITORS)
async def retry(request: Request, database: TheDatabase, rule: Either, form: TheForm) -> Response:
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
    request: Request, workspace: TheWorkspace, rule: Either, form: TheForm
) -> Response:
    with at_field("backfill_from"):
        await backfill.start(workspace, rule, past_moment(form.get("backfill_from", "")))
    return _back(request, rule, "Backfill started")


@router.post("/rules/{rule_id}/backfills/{backfill_id}/cancel", dependencies=EDITORS)
async def cancel_backfill(
    request: Request, database: TheDatabase, rule: Either, backfill_id: str
) -> Response:
    if (await database.read(backfills.get, backfill_id)).rule_id != rule.id:
        raise NotFound("That backfill belongs to another rule.")
    await database.write(backfills.cancel, backfill_id)
    did = "did" if isinstance(rule, Automation) else "judged"
    return _back(request, rule, f"Backfill cancelled. What it {did} stays.")


def _back(request: Request, rule: AnyRule, notice: str) -> Response:
    kind = "automations" if isinstance(rule, Automation) else "rules"
    return redirect(request, f"/ui/{kind}/{rule.id}", notice)
