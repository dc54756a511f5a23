"""The background jobs that keep each evaluator's corrections and student up to date."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Evaluator
from tracejudge.learning.fits import CorrectionFit
from tracejudge.learning.report import LEAST_LABELS
from tracejudge.rules.learning import corrections, findings, student_fitting
from tracejudge.rules.learning.findings import CorrectionFindings, Fitted, StudentFindings
from tracejudge.rules.workspace import Workspace
from tracejudge.store.judging import evaluators
from tracejudge.store.learning import fits, labelled, labelled_jobs, students
from tracejudge.store.learning.fits import Fit
from tracejudge.store.learning.labelled import Labelled
from tracejudge.work.timers import Job

log = logging.getLogger(__name__)

GATHER = 2 * clock.SECOND
"""Labels come in bursts, and one fit serves for all of a burst."""
REST = 3
"""After a fit, the next unasked one waits this many times as long as it took."""
LONGEST_REST = 2 * clock.MINUTE

_RECIPE = 2  # raise it when the same labels would give a better correction


def jobs(workspace: Workspace) -> dict[str, Job]:
    teacher = Teacher(workspace)
    return {
        fits.WISH_TIMER: lambda wishes: workspace.database.write(grant, wishes),
        fits.FIT_TIMER: teacher.bring_up_to_date,
    }


def request_fit(connection: Connection, evaluator: Evaluator) -> None:
    """On a user's word: ask the judge whatever is missing, and fit without the usual rest."""
    labelled_jobs.catch_up(connection, evaluator.pk, is_asked_for=True)
    if evaluator.definition.student:
        students.refit_after(connection, evaluator.pk, 0)
    fits.request(connection, evaluator.pk, at_once=True)


def grant(connection: Connection, wishes: list[str]) -> dict[str, clock.Micros]:
    """Turns wishes into fits that are due. Those for an evaluator in mid-fit come back."""
    now, current = clock.now(), evaluators.all_current(connection)
    wanted = {wish: [each for each in current if wish in fits.wishes_for(each)] for wish in wishes}
    due: dict[int, clock.Micros] = {}
    for wish, concerned in wanted.items():
        for evaluator in concerned:
            at = now if fits.is_urgent(wish) else _rested_at(connection, evaluator, now)
            due[evaluator.pk] = min(at, due.get(evaluator.pk, at))
    busy = fits.schedule(connection, due)
    labelled_anew = {each.pk for wish in wishes if fits.is_of_labels(wish) for each in wanted[wish]}
    for pk in sorted(labelled_anew - busy):
        labelled_jobs.catch_up(connection, pk)
    return {wish: now + GATHER for wish in wishes if any(each.pk in busy for each in wanted[wish])}


def _rested_at(connection: Connection, evaluator: Evaluator, now: clock.Micros) -> clock.Micros:
    earlier = fits.of_evaluator(connection, evaluator.pk)
    ends = (fit.created_at + min(REST * fit.duration, LONGEST_REST) for fit in earlier)
    return max([now + GATHER, *ends])


class Teacher:
    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.database
        self._workspace = workspace

    async def bring_up_to_date(self, evaluator_pks: list[str]) -> dict[str, clock.Micros]:
        for pk in evaluator_pks:
            if evaluator := await self._database.read(evaluators.current, int(pk)):
                await self._teach(evaluator)
        return {}

    async def _teach(self, evaluator: Evaluator) -> None:
        labels = await self._database.read(labelled.examples, evaluator)
        latest = fits.latest(await self._database.read(fits.of_evaluator, evaluator.pk))
        wanted = {*labels, fits.STUDENT} if evaluator.definition.student else labels.keys()
        if unwanted := latest.keys() - wanted:
            await self._database.write(fits.discard, evaluator.pk, unwanted)
        asking = await self._database.read(labelled_jobs.find, evaluator.id)
        for key, examples in labels.items():
            is_early = sum(each.is_unasked for each in examples) > len(examples) / 10
            # The job that asks the judge calls for a fit when it ends.
            if not (is_early and asking and asking.status == "running"):
                await self._correct(evaluator, key, examples, latest.get(key))
        if evaluator.definition.student:
            await self._attempt(
                evaluator,
                fits.STUDENT,
                StudentFindings(),
                lambda: student_fitting.refit(
                    self._workspace, evaluator, labels, latest.get(fits.STUDENT)
                ),
            )

    async def _correct(
        self, evaluator: Evaluator, key: str, labels: Sequence[Labelled], last: Fit | None
    ) -> None:
        question, basis = evaluator.definition.questions[key], evaluator.definition.basis(key)
        asked = (each for each in labels if not each.is_unasked)
        labels = await asyncio.to_thread(corrections.newest, asked)
        examples = corrections.to_learn_from(question, labels)
        inputs = f"{_RECIPE}/{corrections.digest_of(examples)}"
        before = findings.of_correction(last.findings) if last and not last.problem else None
        if before and (before.basis, before.inputs) == (basis, inputs):
            return
        if (needed := LEAST_LABELS - len(examples)) > 0 and not last:
            return

        async def fit() -> Fitted:
            made = CorrectionFit(False, "There are too few labels.", len(examples), needed)
            if needed <= 0:
                made = await self._workspace.fitted_models.learner.fit_correction(
                    question, examples
                )
            found = corrections.findings_of(made, basis, inputs, labels)
            if not made.offered:
                return Fitted(found)
            held_out = await asyncio.to_thread(corrections.held_out_text, made, examples)
            return Fitted(found, made.model, held_out)

        await self._attempt(evaluator, key, CorrectionFindings(basis, inputs), fit)

    async def _attempt(
        self,
        evaluator: Evaluator,
        key: str,
        on_failure: CorrectionFindings | StudentFindings,
        fit: Callable[[], Awaitable[Fitted | None]],
    ) -> None:
        """A fit that fails is stored with its reason, and tried again when there is news."""
        started, problem = clock.now(), None
        try:
            fitted = await fit()
        except UserError as error:
            fitted, problem = Fitted(on_failure), str(error)
        except Exception as error:
            log.exception("A fit for evaluator %s failed", evaluator.id)
            fitted, problem = Fitted(on_failure), f"Fitting failed: {type(error).__name__}."
        if fitted:
            now, text = clock.now(), findings.to_text(fitted.findings)
            row = Fit(str(uuid.uuid4()), key, text, problem, now, now - started)
            arrays = fitted.model.data if fitted.model else None
            await self._database.write(fits.save, evaluator.pk, row, arrays, fitted.held_out)
