"""An evaluator's corrections, student and escalation. Each change makes a new version."""

from typing import Annotated

from fastapi import Depends
from pydantic import BaseModel, ConfigDict, Field

from tracejudge.api.replies import learning as replies
from tracejudge.api.routing import EDITORS, READERS, Id, TheWorkspace, Words, new_router
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.learning import TERMS_NOTICE, Escalation, StudentSetting
from tracejudge.rules.learning import switches, teacher
from tracejudge.rules.learning.status import FittedCorrection, status_of
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import evaluators

router = new_router("learning")

_PATH = "/v1/evaluators/{evaluator_id}"


class CorrectionsBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fit_ids: list[Id] | None = Field(default=None, min_length=1)
    """Left out, every correction that is on offer."""


class RollbackBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int


async def _evaluator(workspace: TheWorkspace, evaluator_id: Id) -> Evaluator:
    return await workspace.database.read(evaluators.get, evaluator_id)


TheEvaluator = Annotated[Evaluator, Depends(_evaluator)]


@router.get(f"{_PATH}/learning", dependencies=READERS)
async def read_learning(workspace: TheWorkspace, evaluator: TheEvaluator) -> replies.Learning:
    return await _shown(workspace, evaluator)


@router.post(f"{_PATH}/fit", dependencies=EDITORS, status_code=202)
async def request_fit(workspace: TheWorkspace, evaluator: TheEvaluator) -> replies.Learning:
    """Fits whatever is out of date, in the background. `is_fitting` is true until it is done."""
    await workspace.database.write(teacher.request_fit, evaluator)
    return await _shown(workspace, evaluator)


@router.post(f"{_PATH}/corrections", dependencies=EDITORS)
async def use_corrections(
    workspace: TheWorkspace, evaluator: TheEvaluator, body: CorrectionsBody | None = None
) -> replies.Learning:
    if not (fit_ids := body.fit_ids if body else None):
        each = (await status_of(workspace, evaluator)).corrections
        fit_ids = [c.latest.id for c in each.values() if c.latest and c.latest.findings.offered]
        if not fit_ids:
            key = next(iter(each))
            raise Invalid(f"No correction is on offer. For '{key}': {each[key].message}")
    return await _shown(workspace, await switches.use_corrections(workspace, evaluator, fit_ids))


@router.delete(f"{_PATH}/corrections", dependencies=EDITORS)
async def drop_corrections(
    workspace: TheWorkspace, evaluator: TheEvaluator, key: Words
) -> replies.Learning:
    """Those of the questions named by `key`, or all."""
    keys = key or evaluator.definition.questions
    return await _shown(workspace, await switches.drop_corrections(workspace, evaluator, keys))


@router.put(f"{_PATH}/student", dependencies=EDITORS)
async def set_student(
    workspace: TheWorkspace, evaluator: TheEvaluator, body: StudentSetting | None = None
) -> replies.Learning:
    """A student is trained on the judge's answers, which some providers' terms forbid."""
    student = body or evaluator.definition.student or StudentSetting()
    return await _shown(workspace, await switches.set_student(workspace, evaluator, student))


@router.delete(f"{_PATH}/student", dependencies=EDITORS)
async def drop_student(workspace: TheWorkspace, evaluator: TheEvaluator) -> replies.Learning:
    return await _shown(workspace, await switches.set_student(workspace, evaluator, None))


@router.put(f"{_PATH}/escalation", dependencies=EDITORS)
async def set_escalation(
    workspace: TheWorkspace, evaluator: TheEvaluator, body: Escalation
) -> replies.Learning:
    return await _shown(workspace, await switches.set_escalation(workspace, evaluator, body))


@router.delete(f"{_PATH}/escalation", dependencies=EDITORS)
async def drop_escalation(workspace: TheWorkspace, evaluator: TheEvaluator) -> replies.Learning:
    return await _shown(workspace, await switches.set_escalation(workspace, evaluator, None))


@router.post(f"{_PATH}/rollback", dependencies=EDITORS)
async def roll_back(
    workspace: TheWorkspace, evaluator: TheEvaluator, body: RollbackBody
) -> replies.Learning:
    """Makes a new version that is all that an earlier one was."""
    return await _shown(workspace, await switches.roll_back(workspace, evaluator, body.version))


async def _shown(workspace: Workspace, evaluator: Evaluator) -> replies.Learning:
    status, definition = await status_of(workspace, evaluator), evaluator.definition
    escalation = definition.escalation and definition.escalation.model_dump(
        exclude={"judge": {"headers"}}, exclude_none=True
    )
    return replies.Learning.of(
        status,
        evaluator_id=evaluator.id,
        version=evaluator.version,
        corrections={
            key: replies.Correction.of(each, latest=_fit(each.latest), in_use=_fit(each.in_use))
            for key, each in status.corrections.items()
        },
        student=replies.Student.of(
            status.student,
            is_on=bool(definition.student),
            target=definition.student and definition.student.target,
            notice=TERMS_NOTICE,
            savings=replies.Savings.of(status.student, status.student.tally),
        ),
        escalation=escalation and escalation | status.escalations._asdict(),
        notices=await switches.notices_for(workspace, definition),
    )


def _fit(fit: FittedCorrection | None) -> replies.Fit | None:
    return replies.Fit.of(fit, fit.findings) if fit else None
