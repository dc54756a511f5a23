"""Fitting an evaluator's student again, when that is due."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.learning.examples import Example
from tracejudge.learning.fits import Standing, StudentFit
from tracejudge.rules.learning import corrections, curriculum, findings
from tracejudge.rules.learning.findings import Fitted, StudentFindings, Taught
from tracejudge.rules.learning.student_records import FEWEST_NEW_CALLS
from tracejudge.rules.workspace import Workspace
from tracejudge.store.learning import fits, students
from tracejudge.store.learning.fits import Fit
from tracejudge.store.learning.labelled import Labelled


async def refit(
    workspace: Workspace,
    evaluator: Evaluator,
    labels: Mapping[str, Sequence[Labelled]],
    last: Fit | None,
) -> Fitted | None:
    """None if there is no need. New labels alone are none: each failed try costs the student."""
    definition, database = evaluator.definition, workspace.database
    assert definition.student
    teachers = {key: findings.teacher_of(definition, key) for key in definition.questions}
    in_use = await database.read(fits.student_of, evaluator.pk)
    before = findings.of_student(in_use.findings) if in_use else StudentFindings()
    failed_tries = {
        key: taught.standing.failed_tries
        for key, taught in before.questions.items()
        if taught.teacher == teachers.get(key)
    }
    is_current = last == in_use and failed_tries.keys() == teachers.keys()
    if is_current and not await database.read(students.is_refit_due, evaluator.pk):
        return None
    await database.write(students.refit_after, evaluator.pk, FEWEST_NEW_CALLS)  # should this fail

    course = await database.read(curriculum.Curriculum, evaluator)
    examples = await asyncio.to_thread(curriculum.with_labels, course.examples, labels)
    digests = await asyncio.to_thread(list, map(corrections.digest_of, examples.values()))
    inputs = corrections.digest((teachers, course.since, digests))
    if is_current and before.inputs == inputs:
        return None
    counts = {key: len(each) for key, each in course.examples.items()}
    made = StudentFit(definition.student.target, {})
    if max(counts.values()) >= FEWEST_NEW_CALLS:
        for key, ids in course.uncorrected.items():
            await _apply_correction(workspace, definition, key, examples[key], ids)
        made = await workspace.fitted_models.learner.fit_student(
            definition.questions, examples, made.target, failed_tries
        )
    taught = {
        key: Taught(teachers[key], course.since[key], made.questions.get(key) or _too_few(count))
        for key, count in counts.items()
    }
    # The next fit waits for a quarter more examples, or twice as many if every question qualified.
    unready = [counts[key] // 4 for key, each in taught.items() if not each.standing.qualified]
    wait = max(FEWEST_NEW_CALLS, min(unready or counts.values()))
    await database.write(students.refit_after, evaluator.pk, wait)
    return Fitted(StudentFindings(inputs, taught, float(made.settled_share)), made.model)


async def _apply_correction(
    workspace: Workspace, definition: Definition, key: str, examples: list[Example], ids: set[str]
) -> None:
    fit_id, question = definition.corrections[key].fit_id, definition.questions[key]
    model = await workspace.fitted_models.correction(fit_id, question)
    places = [place for place, each in enumerate(examples) if each.id in ids]
    plain = [examples[place] for place in places]
    corrected = await corrections.corrected_all(workspace.fitted_models.learner, model, plain)
    for place, chances in zip(places, corrected, strict=True):
        examples[place] = replace(examples[place], judged=chances)


def _too_few(count: int) -> Standing:
    reason = f"It has {count} of the judge's answers to learn from, and needs many more."
    return Standing(False, reason, count)
