"""The step of the edit form that compares the edit with the evaluator, on its labels."""

from fastapi import Request, Response

from tracejudge.domain.errors import Invalid
from tracejudge.domain.rules import Rule
from tracejudge.rules.reports import comparisons
from tracejudge.rules.workspace import Workspace
from tracejudge.store.learning import labelled_jobs
from tracejudge.web.evaluators.editor import TheEditor, TheFields
from tracejudge.web.evaluators.rule_page import TheRule
from tracejudge.web.pages import render
from tracejudge.web.routing import EDITORS, TheWorkspace, new_router

router = new_router()


@router.post("/rules/{rule_id}/comparisons", dependencies=EDITORS)
async def start(request: Request, rule: TheRule, editor: TheEditor, form: TheFields) -> Response:
    trial = await editor.read(form)
    try:
        id = await comparisons.start(editor.workspace, rule, trial.definition)
    except Invalid as error:
        return render(request, "learning/comparison.html", refusal=str(error))
    return await _shown(request, editor.workspace, rule, id)


@router.get("/rules/{rule_id}/comparisons/{id}")
async def progress(request: Request, workspace: TheWorkspace, rule: TheRule, id: str) -> Response:
    return await _shown(request, workspace, rule, id)


@router.post("/rules/{rule_id}/comparisons/{id}/stop", dependencies=EDITORS)
async def stop(request: Request, workspace: TheWorkspace, rule: TheRule, id: str) -> Response:
    await workspace.database.read(labelled_jobs.comparison, rule.evaluator.pk, id)
    await workspace.database.write(labelled_jobs.cancel, id)
    return await _shown(request, workspace, rule, id)


async def _shown(request: Request, workspace: Workspace, rule: Rule, id: str) -> Response:
    found = await comparisons.read(workspace, rule.evaluator, id)
    return render(request, "learning/comparison.html", refusal=None, rule=rule, comparison=found)
