"""The Learning tab: corrections, the student and escalation."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field

from tracejudge.domain.errors import Conflict
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.learning import TERMS_NOTICE, Escalation, StudentSetting
from tracejudge.domain.review import QueueDefinition
from tracejudge.domain.rules import Rule
from tracejudge.learning import audit
from tracejudge.rules.learning import status, switches, teacher
from tracejudge.rules.reports import doubts
from tracejudge.store.judging import evaluators
from tracejudge.store.review import review_queues
from tracejudge.web.errors import FieldErrors, at_field
from tracejudge.web.evaluators.rule_page import TheHome, TheRule
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.routing import (
    EDITORS,
    TheDatabase,
    TheForm,
    TheWorkspace,
    filled_in,
    new_router,
)

router = new_router()

USUAL_BELOW = 0.5
_PATH = "/rules/{rule_id}/learning"


class StudentForm(BaseModel):
    target: float = Field(ge=50, lt=100)
    """In percent."""


class EscalationForm(BaseModel):
    below: float = Field(gt=0, le=1)
    to: str
    """`queue:ID`, `judge:NAME`, `new` for a queue of its own, or `same` for where it goes now."""


async def _as_shown(rule: TheRule, form: TheForm) -> Evaluator:
    if form.get("version") != str(rule.evaluator.version):
        raise Conflict("This evaluator has changed since you opened the page. Reload it.")
    return rule.evaluator


AsShown = Annotated[Evaluator, Depends(_as_shown)]


@router.get(_PATH)
async def learning(
    request: Request,
    workspace: TheWorkspace,
    rule: TheRule,
    home: TheHome,
    below: Annotated[float | None, Query(ge=0, le=1)] = None,
) -> Response:
    """`below` is a confidence that the report card suggests for escalation."""
    database, evaluator = workspace.database, rule.evaluator
    history = await database.read(evaluators.history, evaluator.id)
    before = history[-2] if len(history) > 1 else None
    now, bases = evaluator.definition, {"judge", "state", "questions"}
    # An edit of the wording is not this tab's to undo.
    if before and before.definition.model_dump(include=bases) != now.model_dump(include=bases):
        before = None
    below = below or (now.escalation.below if now.escalation else USUAL_BELOW)
    return render(
        request,
        f"learning/{'panels' if is_from_script(request) else 'learning'}.html",
        home=home,
        rule=rule,
        standing=await status.status_of(workspace, evaluator),
        before=before,
        below=below,
        doubts=await database.read(doubts.under, rule, {0.2, USUAL_BELOW, 0.8, below}),
        asks_for_terms=_asks_for_terms(evaluator),
        terms_notice=TERMS_NOTICE,
        audit_share=audit.SHARE,
        usual_target=StudentSetting().target,
        queues=await database.read(review_queues.every),
        judges=await workspace.judges.catalogue(),
    )


@router.post(f"{_PATH}/fit", dependencies=EDITORS)
async def fit_now(request: Request, database: TheDatabase, rule: TheRule) -> Response:
    await database.write(teacher.request_fit, rule.evaluator)
    return redirect(request, f"/ui/rules/{rule.id}/learning")


@router.post(f"{_PATH}/correction", dependencies=EDITORS)
async def switch_correction(
    request: Request, workspace: TheWorkspace, rule: TheRule, evaluator: AsShown, form: TheForm
) -> Response:
    if fit_id := form.get("fit_id"):
        return _saved(request, rule, await switches.use_corrections(workspace, evaluator, [fit_id]))
    keys = form.getlist("key")
    return _saved(request, rule, await switches.drop_corrections(workspace, evaluator, keys))


@router.post(f"{_PATH}/student", dependencies=EDITORS)
async def switch_student(
    request: Request, workspace: TheWorkspace, rule: TheRule, evaluator: AsShown, form: TheForm
) -> Response:
    student = None
    if "off" not in form:
        student = StudentSetting(target=filled_in(StudentForm, form).target / 100)
        if "terms" not in form and _asks_for_terms(evaluator):
            raise FieldErrors({"terms": "Check the provider's terms first, and tick this."})
    return _saved(request, rule, await switches.set_student(workspace, evaluator, student))


@router.post(f"{_PATH}/escalation", dependencies=EDITORS)
async def switch_escalation(
    request: Request, workspace: TheWorkspace, rule: TheRule, evaluator: AsShown, form: TheForm
) -> Response:
    if "off" in form:
        return _saved(request, rule, await switches.set_escalation(workspace, evaluator, None))
    given = filled_in(EscalationForm, form)
    below, (kind, _, name) = given.below, given.to.partition(":")
    if kind == "same" and (now := workspace.definition_of(evaluator).escalation):
        escalation = now.model_copy(update={"below": below})
    elif kind == "judge":
        escalation = Escalation(below=below, judge=JudgeSpec(model=name))
    else:
        if kind == "new":
            own = {"name": f"Unsure answers of {evaluator.name[:100]}"}
            definition = QueueDefinition.model_validate(own)
            name = (await workspace.database.write(review_queues.ensure, definition)).id
        escalation = Escalation(below=below, queue_id=name)
    with at_field("to"):
        saved = await switches.set_escalation(workspace, evaluator, escalation)
    return _saved(request, rule, saved)


@router.post(f"{_PATH}/roll-back/{{version}}", dependencies=EDITORS)
async def roll_back(
    request: Request, workspace: TheWorkspace, rule: TheRule, evaluator: AsShown, version: int
) -> Response:
    saved = await switches.roll_back(workspace, evaluator, version)
    return _saved(request, rule, saved, "versions")


def _asks_for_terms(evaluator: Evaluator) -> bool:
    """The bundled judge has no provider whose terms could forbid a student."""
    definition = evaluator.definition
    judge = definition.judge
    is_bundled = judge.model in (None, "local") and not (judge.base_url or judge.provider)
    return not (definition.student or is_bundled)


def _saved(request: Request, rule: Rule, saved: Evaluator, tab: str = "learning") -> Response:
    is_new = saved.version != rule.evaluator.version
    notice = f"Saved as version {saved.version}" if is_new else "Nothing has changed"
    return redirect(request, f"/ui/rules/{rule.id}/{tab}", notice)
