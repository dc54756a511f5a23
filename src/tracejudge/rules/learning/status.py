"""How an evaluator's learning stands, in words and figures for a page or a reply."""

import json
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros, to_datetime
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.learning import Tally
from tracejudge.learning.audit import Audit
from tracejudge.learning.fits import Standing
from tracejudge.learning.report import LEAST_LABELS
from tracejudge.rules.learning import cautions, findings, qualified
from tracejudge.rules.learning.corrections import stands_in
from tracejudge.rules.learning.findings import CorrectionFindings, StudentFindings
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import evaluators
from tracejudge.store.learning import escalations, fits, labelled, labelled_jobs, students
from tracejudge.store.learning.fits import Fit
from tracejudge.store.learning.labelled import Labelled
from tracejudge.store.learning.labelled_jobs import Job

CorrectionState: TypeAlias = Literal[
    "needs_labels", "asking", "fitting", "not_fitted", "failed", "not_better", "offered", "on"
]
StudentState: TypeAlias = Literal["learning", "answering", "standing_by", "stepped_back"]


@dataclass(frozen=True, slots=True)
class FittedCorrection:
    id: str
    fitted_at: Micros
    findings: CorrectionFindings


@dataclass(frozen=True, slots=True)
class CorrectionStatus:
    state: CorrectionState
    """Of the latest fit. An earlier one can be `in_use` whatever this says."""
    message: str
    labels: int
    labels_needed: int
    latest: FittedCorrection | None
    """For the question as it is now. While `offered`, this is the one to turn on."""
    in_use: FittedCorrection | None
    warning: str | None


@dataclass(frozen=True, slots=True)
class StudentQuestion:
    state: StudentState
    message: str
    standing: Standing | None
    """From its last fit, on states that the fit did not see."""
    audited: int
    agreed: int
    stepped_back_at: Micros | None


@dataclass(frozen=True, slots=True)
class StudentStatus:
    questions: dict[str, StudentQuestion]
    """Empty while the student is off."""
    fit_id: str | None
    fitted_at: Micros | None
    problem: str | None
    """Why it cannot be run, or why the last fit failed, which leaves the one before at work."""
    settled_share: float
    """Of all states, those on which the last fit expected to save the call."""
    tally: Tally
    since: Micros | None


@dataclass(frozen=True, slots=True)
class Status:
    is_fitting: bool
    """A fit is under way, or waiting its turn."""
    corrections: dict[str, CorrectionStatus]
    student: StudentStatus
    escalations: escalations.Backlog


async def status_of(workspace: Workspace, evaluator: Evaluator) -> Status:
    try:
        bills_per_state = (await workspace.judge_of(evaluator)).info.bills_per_state
    except UserError:
        bills_per_state = False
    status = await workspace.database.read(_read, evaluator, bills_per_state)
    if problem := workspace.fitted_models.problem_with(status.student.fit_id or ""):
        return replace(status, student=replace(status.student, problem=problem))
    return status


def _read(connection: Connection, evaluator: Evaluator, bills_per_state: bool) -> Status:
    definition = evaluator.definition
    # Read first, so that a fit which ends meanwhile is not taken for one that never ran.
    asking = labelled_jobs.find(connection, evaluator.id)
    is_fitting = fits.is_coming(connection, evaluator)
    every_fit = fits.of_evaluator(connection, evaluator.pk)
    latest, by_id = fits.latest(every_fit), {fit.id: fit for fit in every_fit}
    answering = evaluators.models(connection, [evaluator.version_pk]).get(evaluator.version_pk, {})
    once_corrected = {
        key
        for version in evaluators.history(connection, evaluator.id)
        for key, used in version.definition.corrections.items()
        if key in definition.questions and used.basis != definition.basis(key)
    }
    live = cautions.live_states(connection, evaluator) if every_fit else set()
    corrections = {}
    for key, labels in labelled.examples(connection, evaluator).items():
        fit = latest.get(key)
        if fit and findings.of_correction(fit.findings).basis != definition.basis(key):
            fit = None
        used = definition.corrections.get(key)
        in_use = _fitted(by_id[used.fit_id]) if used else None
        warnings = []
        if in_use and (strangers := answering.keys() - set(in_use.findings.models)):
            warnings += [f"{min(strangers)} has answered too, and the fit saw none of its answers."]
        elif not in_use and key in once_corrected:
            warnings += ["Its correction went off when the question, judge or state changed."]
        fitted = _fitted(fit) if fit and not fit.problem else None
        if shown := (fitted if fitted and fitted.findings.offered else in_use):
            warnings += cautions.of_fit(shown.findings, labels, live)
        corrections[key] = CorrectionStatus(
            *_correction_state(labels, fit, in_use, asking, is_fitting),
            labels=len(labels),
            labels_needed=_labels_needed(labels, fit),
            latest=fitted,
            in_use=in_use,
            warning=" ".join(warnings) or None,
        )
    student = _student(connection, evaluator, latest.get(fits.STUDENT), bills_per_state)
    return Status(is_fitting, corrections, student, escalations.backlog(connection, evaluator.pk))


def _fitted(fit: Fit) -> FittedCorrection:
    return FittedCorrection(fit.id, fit.created_at, findings.of_correction(fit.findings))


def _labels_needed(labels: list[Labelled], fit: Fit | None) -> int:
    """The fit counts duplicates and picked runs for less, so it may want more than the least."""
    usable = len(labels) if stands_in(labels) else sum(not each.problem for each in labels)
    found = findings.of_correction(fit.findings) if fit else None
    wanted = found.labels + found.labels_needed if found and found.labels_needed else LEAST_LABELS
    return max(0, wanted - usable)


def _correction_state(
    labels: list[Labelled],
    fit: Fit | None,
    in_use: FittedCorrection | None,
    asking: Job | None,
    is_fitting: bool,
) -> tuple[CorrectionState, str]:
    found = findings.of_correction(fit.findings) if fit else None
    if fit and found and in_use and fit.id == in_use.id:
        return "on", found.reason
    if needed := _labels_needed(labels, fit):
        if problem := next((each.problem for each in labels if each.problem), None):
            more = f"A fit needs {needed} more that it can answer"
            return (
                "needs_labels",
                f"The judge has failed at some labelled states: {problem} {more}.",
            )
        if found and found.labels_needed == needed and found.labels >= LEAST_LABELS:
            return "needs_labels", found.reason
        return "needs_labels", f"It needs {needed} more label{'s' * (needed > 1)}."
    if fit and found and not fit.problem and not found.labels_needed:
        return "offered" if found.offered else "not_better", found.reason
    unasked = sum(each.is_unasked for each in labels)
    missing = f"The judge has yet to answer {unasked} of the labelled states."
    if unasked and asking and asking.status == "running":
        return "asking", f"{missing} {asking.reason or ''}".strip()
    if is_fitting:
        return "fitting", "It is being fitted."
    if fit and fit.problem:
        return "failed", fit.problem
    reason = (
        f"{missing} {(asking and asking.reason) or ''}" if unasked else "Nothing has been fitted."
    )
    return "not_fitted", f"{reason.strip()} Ask for a fit to go on."


def _student(
    connection: Connection, evaluator: Evaluator, last: Fit | None, bills_per_state: bool
) -> StudentStatus:
    definition, tally = evaluator.definition, students.tally(connection, evaluator.pk)
    if not definition.student:
        return StudentStatus({}, None, None, None, 0.0, *tally)
    fit = fits.student_of(connection, evaluator.pk)
    found = findings.of_student(fit.findings) if fit else StudentFindings()
    audits = qualified.audits_of(connection, evaluator.pk, definition)
    ready = qualified.may_answer(found, definition, audits)
    unready = [key for key in definition.questions if key not in ready]
    questions = {}
    for key in definition.questions:
        taught, audit = found.questions.get(key), audits.get(key)
        test = Audit(**json.loads(audit.test)) if audit else Audit()
        stepped_back_at = audit.stepped_back_at if audit else None
        is_current = taught and taught.teacher == findings.teacher_of(definition, key)
        standing = (
            taught.standing if taught and is_current and taught.since == stepped_back_at else None
        )
        state: StudentState = "learning"
        message = standing.reason if standing else "It is waiting for the judge's answers."
        if key in ready and unready and bills_per_state:
            state = "standing_by"
            message += f" But the judge is called anyway for '{unready[0]}', at the same price."
        elif key in ready:
            state = "answering"
        elif stepped_back_at and test.failed:
            state = "stepped_back"
            message = (
                f"Audits showed that it had stopped agreeing with the judge, on "
                f"{to_datetime(stepped_back_at):%Y-%m-%d}. It is learning from the answers since "
                f"then. {standing.reason if standing else ''}"
            ).strip()
        counts = (0, 0) if key in ready and test.failed else (test.answered, test.agreed)
        questions[key] = StudentQuestion(state, message, standing, *counts, stepped_back_at)
    share = 0.0 if unready else found.settled_share
    problem = last.problem if last else None
    fit_id, fitted_at = (fit.id, fit.created_at) if fit else (None, None)
    return StudentStatus(questions, fit_id, fitted_at, problem, share, *tally)
