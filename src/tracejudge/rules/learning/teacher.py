"""The background jobs that keep each evaluator's corrections and student up to date."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Evaluator
from tracejudge.learning.examples import Example
from tracejudge.learning.fits import CorrectionFit, Model, Standing, StudentFit
from tracejudge.learning.report import LEAST_LABELS
from tracejudge.rules.learning import corrections, curriculum, findings
from tracejudge.rules.learning.findings import CorrectionFindings, StudentFindings, Taught
from tracejudge.rules.learning.recording import FEWEST_NEW_CALLS
from tracejudge.rules.workspace import Workspace
from tracejudge.store import evaluators, fits, labelled, labelled_jobs, students
from tracejudge.store.fits import Fit
from tracejudge.store.labelled import Labelled
from tracejudge.work.timers import Job

log = logging.getLogger(__name__)

GATHER = 2 * clock.SECOND
"""Labels come in bursts, and one fit serves for all of a burst."""
REST = 3
"""After a fit, the next unasked one waits this many times as long as it took."""
LONGEST_REST = 2 * clock.MINUTE


class _Fitted(NamedTuple):
    findings: CorrectionFindings | StudentFindings
    model: Model | None = None
    held_out: str | None = None


def jobs(workspace: Workspace) -> dict[str, Job]:
    teacher = Teacher(workspace)
    return {
        fits.WISH_TIMER: lambda wishes: workspace.database.write(grant, wishes),
        fits.FIT_TIMER: teacher.bring_up_to_date,
    }


def request_fit(connection: Connection, evaluator: Evaluator) -> None:
    """On a user's word: ask the judge whatever is missing, and fit without the usual rest."""
    labelled_jobs.catch_up(connection, evaluator.pk, is_asked_for=True)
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
        self._heads = workspace.heads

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
                lambda: self._fit_student(evaluator, labels, latest.get(fits.STUDENT)),
            )

    async def _correct(
        self, evaluator: Evaluator, key: str, labels: Sequence[Labelled], last: Fit | None
    ) -> None:
        question, basis = evaluator.definition.questions[key], evaluator.definition.basis(key)
        asked = (each for each in labels if not each.is_unasked)
        labels = await asyncio.to_thread(corrections.newest, asked)
        examples = corrections.to_learn_from(question, labels)
        inputs = corrections.digest_of(examples)
        before = findings.of_correction(last.findings) if last and not last.problem else None
        if before and (before.basis, before.inputs) == (basis, inputs):
            return
        if (needed := LEAST_LABELS - len(examples)) > 0 and not last:
            return

        async def fit() -> _Fitted:
            made = CorrectionFit(False, "There are too few labels.", len(examples), needed)
            if needed <= 0:
                made = await self._heads.learner.fit_correction(question, examples)
            found = corrections.findings_of(made, basis, inputs, labels)
            if not made.offered:
                return _Fitted(found)
            held_out = await asyncio.to_thread(corrections.held_out_text, made, examples)
            return _Fitted(found, made.model, held_out)

        await self._attempt(evaluator, key, CorrectionFindings(basis, inputs), fit)

    async def _fit_student(
        self, evaluator: Evaluator, labels: Mapping[str, Sequence[Labelled]], last: Fit | None
    ) -> _Fitted | None:
        definition, learner = evaluator.definition, self._heads.learner
        assert definition.student
        course = await self._database.read(curriculum.Curriculum, evaluator)
        teachers = {key: findings.teacher_of(definition, key) for key in definition.questions}
        examples = await asyncio.to_thread(curriculum.with_labels, course.examples, labels)
        digests = await asyncio.to_thread(list, map(corrections.digest_of, examples.values()))
        inputs = corrections.digest((teachers, course.since, digests))
        if last and not last.problem and findings.of_student(last.findings).inputs == inputs:
            return None
        counts = {key: len(each) for key, each in course.examples.items()}
        made = StudentFit(definition.student.target, {})
        if max(counts.values()) >= FEWEST_NEW_CALLS:
            for key, ids in course.uncorrected.items():
                await self._apply_correction(evaluator, key, examples[key], ids)
            made = await learner.fit_student(definition.questions, examples, made.target)
        taught = {
            key: Taught(
                teachers[key], course.since[key], made.questions.get(key) or _too_few(count)
            )
            for key, count in counts.items()
        }
        # A student that does its job is fitted again when it could have twice the examples.
        unready = [counts[key] // 4 for key, each in taught.items() if not each.standing.qualified]
        wait = max(FEWEST_NEW_CALLS, min(unready or counts.values()))
        await self._database.write(students.refit_after, evaluator.pk, wait)
        return _Fitted(StudentFindings(inputs, taught, float(made.settled_share)), made.model)

    async def _apply_correction(
        self, evaluator: Evaluator, key: str, examples: list[Example], ids: set[str]
    ) -> None:
        definition = evaluator.definition
        fit_id, question = definition.corrections[key].fit_id, definition.questions[key]
        model = await self._heads.correction(fit_id, question)
        places = [place for place, each in enumerate(examples) if each.id in ids]
        plain = [examples[place] for place in places]
        corrected = await corrections.corrected_all(self._heads.learner, model, plain)
        for place, chances in zip(places, corrected, strict=True):
            examples[place] = replace(examples[place], judged=chances)

    async def _attempt(
        self,
        evaluator: Evaluator,
        key: str,
        on_failure: CorrectionFindings | StudentFindings,
        fit: Callable[[], Awaitable[_Fitted | None]],
    ) -> None:
        """A fit that fails is stored with its reason, and tried again when there is news."""
        started, problem = clock.now(), None
        try:
            fitted = await fit()
        except UserError as error:
            fitted, problem = _Fitted(on_failure), str(error)
        except Exception as error:
            log.exception("A fit for evaluator %s failed", evaluator.id)
            fitted, problem = _Fitted(on_failure), f"Fitting failed: {type(error).__name__}."
        if fitted:
            now, text = clock.now(), findings.to_text(fitted.findings)
            row = Fit(str(uuid.uuid4()), key, text, problem, now, now - started)
            arrays = fitted.model.data if fitted.model else None
            await self._database.write(fits.save, evaluator.pk, row, arrays, fitted.held_out)


def _too_few(count: int) -> Standing:
    reason = f"It has {count} of the judge's answers to learn from, and needs many more."
    return Standing(False, reason, count)
