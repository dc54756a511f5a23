"""An evaluator's report cards: each question's answers, measured against its labels."""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound, UserError
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.learning import CorrectionInUse
from tracejudge.domain.questions import Question
from tracejudge.learning.bounds import Rate
from tracejudge.learning.examples import Example
from tracejudge.learning.report import ReportCard, report_card
from tracejudge.rules.learning import corrections
from tracejudge.rules.workspace import Workspace
from tracejudge.store.learning import fits, labelled, labelled_jobs, labelled_states
from tracejudge.store.learning.labelled import Labelled, Source

USUAL_PRECISION = 0.95


@dataclass(frozen=True, slots=True)
class Choices:
    precision: float = USUAL_PRECISION
    plain: bool = False
    """Measure the judge alone, although a correction is on."""
    only_random: bool = False
    """Leave labels from files, the SDK and the trace page out of the rates too."""


@dataclass(frozen=True)
class Report:
    key: str
    question: Question
    card: ReportCard
    examples: dict[str, Labelled]
    """By id, with or without an answer."""
    outdated: int
    """Labels that name no outcome of the question as it now stands."""
    is_corrected: bool = False
    plain_agreement: Rate | None = None
    """Of the judge alone, on those of a corrected card's rows that it has answered."""
    correction_problem: str | None = None
    """Why the card is the judge's own, although a correction is on."""
    left_out: int = 0
    """Of a corrected card: not in the fit, and like what it saw or past the limit."""

    @property
    def sources(self) -> Counter[Source]:
        return Counter(each.origin for each in self.examples.values())

    @property
    def unasked(self) -> int:
        return sum(each.is_unasked for each in self.examples.values())

    @property
    def problems(self) -> Counter[str]:
        return Counter(each.problem for each in self.examples.values() if each.problem)


def keys_of(evaluator: Evaluator, chosen: Collection[str] = ()) -> list[str]:
    """The chosen questions, or all."""
    questions = evaluator.definition.questions
    if unknown := set(chosen) - questions.keys():
        raise NotFound(f"This evaluator has no question '{min(unknown)}'.")
    return [key for key in questions if not chosen or key in chosen]


async def reports_of(
    workspace: Workspace, evaluator: Evaluator, keys: Collection[str], choices: Choices
) -> list[Report]:
    found = await workspace.database.read(labelled.survey, evaluator, keys_of(evaluator, keys))
    reports = []
    for key, labels in found.examples.items():
        question, outdated = evaluator.definition.questions[key], found.outdated[key]
        report = await asyncio.to_thread(_plain, key, question, labels, outdated, choices)
        if (used := evaluator.definition.corrections.get(key)) and not choices.plain:
            try:
                report = await _corrected(workspace, used, report, choices)
            except UserError as error:
                report = replace(report, correction_problem=str(error))
        reports.append(report)
    return reports


def _plain(
    key: str, question: Question, labels: Sequence[Labelled], outdated: int, choices: Choices
) -> Report:
    by_id = {each.id: each for each in labels}
    card = _card(question, corrections.usable(labels), by_id, choices)
    return Report(key, question, card, by_id, outdated)


def _card(
    question: Question,
    examples: Sequence[Example],
    by_id: Mapping[str, Labelled],
    choices: Choices,
    held_out: Mapping[str, Sequence[float]] | None = None,
) -> ReportCard:
    if choices.only_random:
        examples = [replace(each, chosen=by_id[each.id].origin != "random") for each in examples]
    return report_card(question, examples, precision=choices.precision, held_out=held_out)


async def _corrected(
    workspace: Workspace, used: CorrectionInUse, plain: Report, choices: Choices
) -> Report:
    question, by_id = plain.question, plain.examples
    labels = list(by_id.values())
    answered = examples = await asyncio.to_thread(corrections.usable, labels)
    if used.stands_in:
        examples = await asyncio.to_thread(corrections.to_learn_from, question, labels)
    held_out = await corrections.out_of_sample(workspace, question, used.fit_id, examples)
    card = await asyncio.to_thread(_card, question, examples, by_id, choices, held_out)
    alone, same_rows = plain.card, [each for each in answered if each.id in held_out]
    if len(same_rows) < len(answered):
        alone = await asyncio.to_thread(_card, question, same_rows, by_id, choices)
    left_out = len(examples) - len(held_out)
    return replace(
        plain, card=card, is_corrected=True, plain_agreement=alone.agreement, left_out=left_out
    )


def ask_again(connection: Connection, evaluator: Evaluator) -> None:
    """About every labelled example that has no answer, whatever kept it from one."""
    labelled_states.clear_problems(connection, evaluator.pk)
    labelled_jobs.catch_up(connection, evaluator.pk, is_asked_for=True)


async def remove_uploaded(workspace: Workspace, evaluator: Evaluator) -> None:
    while await workspace.database.write(labelled_states.remove_uploaded, evaluator.pk):
        pass
    await workspace.database.write(fits.request, evaluator.pk)
