"""An evaluator's report cards: each question's answers, measured against its labels."""

import asyncio
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound, UserError
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.questions import Question
from tracejudge.learning.bounds import Rate
from tracejudge.learning.report import ReportCard, report_card
from tracejudge.rules.learning import corrections
from tracejudge.rules.workspace import Workspace
from tracejudge.store import fits, labelled, labelled_jobs, labelled_states
from tracejudge.store.labelled import Labelled, Source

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
    """Of the judge alone, on the rows of a corrected card."""
    correction_problem: str | None = None
    """Why the card is the judge's own, although a correction is on."""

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
    return [
        await _report(workspace, evaluator, key, examples, found.outdated[key], choices)
        for key, examples in found.examples.items()
    ]


async def _report(
    workspace: Workspace,
    evaluator: Evaluator,
    key: str,
    labels: list[Labelled],
    outdated: int,
    choices: Choices,
) -> Report:
    question, by_id = evaluator.definition.questions[key], {each.id: each for each in labels}
    examples, held_out, problem = corrections.usable(labels), None, None
    if choices.only_random:
        examples = [replace(each, chosen=by_id[each.id].origin != "random") for each in examples]
    if (used := evaluator.definition.corrections.get(key)) and not choices.plain:
        try:
            held_out = await corrections.out_of_sample(
                workspace, evaluator, key, used.fit_id, examples
            )
            examples = [each for each in examples if each.id in held_out]
        except UserError as error:
            problem = str(error)

    def work_out() -> Report:
        card = report_card(question, examples, precision=choices.precision, held_out=held_out)
        plain = None if held_out is None else report_card(question, examples).agreement
        return Report(key, question, card, by_id, outdated, held_out is not None, plain, problem)

    return await asyncio.to_thread(work_out)


def ask_again(connection: Connection, evaluator: Evaluator) -> None:
    """About every labelled example that has no answer, whatever kept it from one."""
    labelled_states.clear_problems(connection, evaluator.pk)
    labelled_jobs.catch_up(connection, evaluator.pk, is_asked_for=True)


async def remove_uploaded(workspace: Workspace, evaluator: Evaluator) -> None:
    while await workspace.database.write(labelled_states.remove_uploaded, evaluator.pk):
        pass
    await workspace.database.write(fits.request, evaluator.pk)
