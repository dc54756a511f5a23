"""Turning corrections, the student and escalation on and off. Each change is a new version."""

from collections.abc import Collection

from sqlalchemy import Connection

from tracejudge.domain.errors import Conflict, Invalid, NotFound, UserError
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.learning import TERMS_NOTICE, CorrectionInUse, Escalation, StudentSetting
from tracejudge.rules import drafts, editing
from tracejudge.rules.learning import findings
from tracejudge.rules.workspace import Workspace
from tracejudge.store import bulk
from tracejudge.store.judging import evaluators
from tracejudge.store.learning import fits


async def use_corrections(
    workspace: Workspace, evaluator: Evaluator, fit_ids: Collection[str]
) -> Evaluator:
    """Fits are named by id, so that what is turned on is what the user was shown."""
    definition, chosen = evaluator.definition, {}
    known = {fit.id: fit for fit in await workspace.database.read(fits.of_evaluator, evaluator.pk)}
    for id in fit_ids:
        if not (fit := known.get(id)) or fit.key == fits.STUDENT:
            raise NotFound(
                "This evaluator has no such correction. A newer fit may have replaced it."
            )
        found = findings.of_correction(fit.findings)
        if fit.key not in definition.questions or found.basis != definition.basis(fit.key):
            raise Conflict(f"That correction was fitted for an earlier form of '{fit.key}'.")
        if not found.offered:
            raise Invalid(
                f"No correction is on offer for '{fit.key}'. {fit.problem or found.reason}"
            )
        chosen[fit.key] = CorrectionInUse(fit_id=id, basis=found.basis, stands_in=found.stands_in)
    return await change(workspace, evaluator, corrections=definition.corrections | chosen)


async def drop_corrections(
    workspace: Workspace, evaluator: Evaluator, keys: Collection[str]
) -> Evaluator:
    definition = evaluator.definition
    if unknown := set(keys) - definition.questions.keys():
        raise NotFound(f"This evaluator has no question '{min(unknown)}'.")
    kept = {key: used for key, used in definition.corrections.items() if key not in keys}
    return await change(workspace, evaluator, corrections=kept)


async def set_student(
    workspace: Workspace, evaluator: Evaluator, student: StudentSetting | None
) -> Evaluator:
    return await change(workspace, evaluator, student=student)


async def set_escalation(
    workspace: Workspace, evaluator: Evaluator, escalation: Escalation | None
) -> Evaluator:
    """A second judge that is given no headers keeps those stored for its address."""
    if escalation and (judge := escalation.judge) and "headers" not in judge.model_fields_set:
        kept = drafts.headers_kept(workspace.definition_of(evaluator).second_judge, judge)
        judge = judge.model_copy(update={"headers": kept})
        escalation = escalation.model_copy(update={"judge": judge})
    return await change(workspace, evaluator, escalation=escalation)


async def roll_back(workspace: Workspace, evaluator: Evaluator, version: int) -> Evaluator:
    """A new version that is all that an earlier one was, down to its corrections."""
    history = await workspace.database.read(evaluators.history, evaluator.id)
    if not (earlier := next((each for each in history if each.version == version), None)):
        raise NotFound(f"This evaluator has no version {version}.")
    return await change(workspace, evaluator, **dict(workspace.definition_of(earlier)))


async def change(workspace: Workspace, evaluator: Evaluator, **parts: object) -> Evaluator:
    wanted = Definition.model_validate(dict(workspace.definition_of(evaluator)) | parts)
    draft = await drafts.draft_if_changed(workspace, evaluator, wanted)

    def save(connection: Connection) -> Evaluator:
        bulk.take_turns(connection, evaluator.id)
        if evaluators.get(connection, evaluator.id).version != evaluator.version:
            raise Conflict("Someone has just changed this evaluator. Read it again first.")
        return editing.revise(connection, evaluator, draft) if draft else evaluator

    return await workspace.database.write(save)


async def notices_for(workspace: Workspace, definition: Definition) -> tuple[str, ...]:
    """What a user must be told of its judges and its student."""
    notices: list[str] = []
    for spec in definition.judges:
        try:
            notices += (await workspace.judges.get(spec)).info.notices
        except UserError as error:
            notices.append(str(error))
    return tuple(dict.fromkeys([*notices, TERMS_NOTICE] if definition.student else notices))
