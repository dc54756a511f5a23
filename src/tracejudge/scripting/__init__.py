"""Judging with no server: the Python API, and what `tracejudge judge` runs.

These functions are synchronous, work in a notebook, and keep a model loaded from one call to the
next. Everything that can be refused is checked before a model is downloaded.
"""

import logging
from collections.abc import Callable, Iterator

from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import Invalid, UserError
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges import wire
from tracejudge.judges.protocol import Judge, Refused
from tracejudge.judges.retry import judge_with_retries
from tracejudge.learning import rows as labelled
from tracejudge.learning.grades import Grades
from tracejudge.learning.learned import Learned, fit_corrections
from tracejudge.learning.report import ReportCard
from tracejudge.scripting.inputs import GivenQuestions, GivenRows, as_json, questions_of, rows_of
from tracejudge.scripting.running import in_order, workers

__all__ = [
    "Batch",
    "JudgeSpec",
    "UserError",
    "close",
    "judge",
    "judge_rows",
    "learn",
    "report_cards",
]

logger = logging.getLogger(__name__)


def judge(
    state: Content,
    questions: GivenQuestions,
    model: str | JudgeSpec = "local",
    *,
    learn_from: GivenRows | Learned | None = None,
) -> JsonObject:
    """`{"answers": ...}` about one state. Raises UserError if there is no answer at all."""
    asked = questions_of(questions)
    chosen = _judge_for(asked, model, _learned(learn_from, asked, model))
    return _written(workers.submit(judge_with_retries(chosen, as_json(state), asked)).result())


def judge_rows(
    rows: GivenRows,
    questions: GivenQuestions,
    model: str | JudgeSpec = "local",
    *,
    learn_from: GivenRows | Learned | None = None,
) -> Iterator[JsonObject]:
    """One `{"id", "answers"}` or `{"id", "error"}` for each row, in order, in flat memory.

    `rows` is a JSON Lines or CSV file, or any iterable of texts or of mappings with `id` and
    `state`. `questions` is a System One `questions` object or one bare question, or a JSON file
    of either. `learn_from` is labelled rows, or what `learn` made of them. A fault that every row
    would meet, such as a missing key, raises UserError.
    """
    return Batch(rows, questions, model, learn_from).lines()


def learn(rows: GivenRows, questions: GivenQuestions, model: str | JudgeSpec = "local") -> Learned:
    """Corrections fitted to labelled rows, to pass as `learn_from` any number of times."""
    return _learn(rows, questions_of(questions), model)


def report_cards(
    rows: GivenRows,
    questions: GivenQuestions,
    model: str | JudgeSpec = "local",
    *,
    learn_from: GivenRows | Learned | None = None,
    precision: float = 0.95,
) -> dict[str, ReportCard]:
    """Judge labelled rows, and say for each question how often the answers agree with them."""
    batch = Batch(rows, questions, model, learn_from)
    grades = Grades(batch.questions, batch.learned)
    for _ in batch.lines(grades):
        if grades.unreadable:
            raise Invalid(grades.faults)
    for name, count in grades.unanswered.items():
        logger.warning("%s: %d labelled rows got no answer, and are in no figure.", name, count)
    return grades.cards(precision)


def close() -> None:
    """Unload the models and close the connections. The next call starts afresh."""
    workers.stop()


class Batch:
    """Rows that are ready to be judged. `on_learning` is told (rows done, rows to learn from)."""

    def __init__(
        self,
        rows: GivenRows,
        questions: GivenQuestions,
        model: str | JudgeSpec,
        learn_from: GivenRows | Learned | None,
        on_learning: Callable[[int, int], None] | None = None,
    ) -> None:
        self._rows = rows_of(rows)
        self.questions = questions_of(questions)
        self.learned = _learned(learn_from, self.questions, model, on_learning)
        self._judge = _judge_for(self.questions, model, self.learned)

    def lines(self, grades: Grades | None = None) -> Iterator[JsonObject]:
        for row, verdict in in_order(self._rows, self._judge, self.questions):
            if grades:
                grades.add(row, verdict)
            yield _line(row.id, verdict)


def _judge_for(questions: Questions, model: str | JudgeSpec, learned: Learned | None) -> Judge:
    spec = JudgeSpec(model=model) if isinstance(model, str) else model
    plain = workers.submit(workers.prepared(spec, questions)).result()
    if not learned:
        return plain
    # Equal mappings may differ in order, and a correction knows an option by its place.
    fitted_for, asked = (
        {name: (question, [*question.outcomes]) for name, question in some.items()}
        for some in (learned.questions, questions)
    )
    if learned.judge_name != plain.info.name or fitted_for != asked:
        raise Invalid("These corrections were learnt for another judge or other questions.")
    return learned.correcting(plain, workers.learner)


def _learned(
    given: GivenRows | Learned | None,
    questions: Questions,
    model: str | JudgeSpec,
    on_learning: Callable[[int, int], None] | None = None,
) -> Learned | None:
    if given is None or isinstance(given, Learned):
        return given
    learned = _learn(given, questions, model, on_learning)
    for name, fit in learned.fits.items():
        if not fit.offered:
            logger.warning("%s: using the plain judge, with no correction. %s", name, fit.reason)
    return learned


def _learn(
    rows: GivenRows,
    questions: Questions,
    model: str | JudgeSpec,
    on_learning: Callable[[int, int], None] | None = None,
) -> Learned:
    every = labelled.labelled_only(rows_of(rows), questions)
    lessons = labelled.enough_of(every, questions)
    if len(lessons) < len(every):
        logger.warning("Learning from %d of the %d rows, at random.", len(lessons), len(every))
    plain, judged = _judge_for(questions, model, None), []
    for row, verdict in in_order(iter(lessons), plain, questions):
        judged.append((row, verdict))
        if on_learning:
            on_learning(len(judged), len(lessons))
    if reasons := [verdict for _, verdict in judged if isinstance(verdict, str)]:
        logger.warning(
            "%d rows to learn from got no answer. The first: %s", len(reasons), reasons[0]
        )
    fitting = fit_corrections(workers.learner, plain.info.name, questions, judged)
    return workers.submit(fitting).result()


def _line(row_id: Json, verdict: Verdict | str) -> JsonObject:
    try:
        result = {"error": verdict} if isinstance(verdict, str) else _written(verdict)
    except Refused as error:
        result = {"error": str(error)}
    return {"id": row_id, **result}


def _written(verdict: Verdict) -> JsonObject:
    written = wire.write_answers(verdict)
    for name, answer in verdict.answers.items():
        if answer.by != "judge":
            original = answer.original and answer.original.to_wire()
            written["answers"][name] |= {"answered_by": answer.by, "original": original}
    return written
