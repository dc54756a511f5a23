"""Learning and grading from a file's rows, for callers that have no database."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.labels import outcome_of
from tracejudge.domain.questions import Questions
from tracejudge.ingest.rows import BadRow, Row, labels_in
from tracejudge.judges.protocol import Judge
from tracejudge.learning.examples import Example, fingerprint, no_opinion
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, MOST_LABELS, CorrectionFit
from tracejudge.learning.judges import CorrectedJudge
from tracejudge.learning.learner import Learner
from tracejudge.learning.report import ReportCard, report_card

_MOST_FAULTS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Learned:
    """Corrections for one judge's answers to these questions."""

    judge_name: str
    questions: Questions = field(repr=False)
    fits: Mapping[str, CorrectionFit]
    """For each question. Only those that are `offered` are used."""
    stand_ins: frozenset[str]
    examples: Mapping[str, list[Example]] = field(repr=False)

    def correcting(self, judge: Judge, learner: Learner) -> Judge:
        models = {name: fit.model for name, fit in self.fits.items() if fit.offered and fit.model}
        return CorrectedJudge(judge, learner, models, self.stand_ins)


def outcomes_in(row: Row, questions: Questions) -> dict[str, int]:
    """A row's labels, by question. Raises Invalid."""
    try:
        typed = labels_in({**row.others, "label": row.label}, questions)
        return {name: outcome_of(questions[name], label) for name, label in typed.items()}
    except Invalid as error:
        raise Invalid(f"Row {as_text(row.id)[:60]}: {error}") from None


def labelled_only(rows: Iterable[Row | BadRow], questions: Questions) -> list[Row]:
    """Every row is checked before the judge is asked about any. Raises Invalid."""
    labelled, faults = [], []
    for row in rows:
        try:
            if isinstance(row, BadRow):
                raise Invalid(row.reason)
            if outcomes_in(row, questions):
                labelled.append(row)
        except Invalid as error:
            faults.append(str(error))
    if faults:
        raise Invalid(f"The rows to learn from have faults. {_listed(faults, len(faults))}")
    if not labelled:
        wanted = "`label`" if len(questions) == 1 else "question's name"
        raise Invalid(f"No row to learn from has a label. Put it under the {wanted}.")
    return labelled


def enough_of(rows: list[Row], questions: Questions) -> list[Row]:
    """As many as each question can use. Drawn at random, as a file may be sorted by label."""
    if len(rows) <= MOST_LABELS:
        return rows
    kept, counts = [], Counter[str]()
    for row in random.Random(0).sample(rows, len(rows)):
        names = list(outcomes_in(row, questions))
        if any(counts[name] < MOST_LABELS for name in names):
            kept.append(row)
            counts.update(names)
    return kept


def _listed(faults: list[str], count: int) -> str:
    more = count - _MOST_FAULTS_SHOWN
    return " ".join(faults[:_MOST_FAULTS_SHOWN]) + (f" And {more:,} more." if more > 0 else "")


async def learn(
    learner: Learner, judge_name: str, questions: Questions, judged: list[tuple[Row, Verdict | str]]
) -> Learned:
    """From labelled rows, each with the judge's verdict or the reason that there is none."""
    answered: dict[str, list[Example]] = {name: [] for name in questions}
    failed: dict[str, list[Example]] = {name: [] for name in questions}
    for number, (row, verdict) in enumerate(judged):
        if isinstance(verdict, str):
            continue
        for name, label in outcomes_in(row, questions).items():
            answer = verdict.answers.get(name)
            chances = answer.probabilities if answer else no_opinion(questions[name])
            example = Example(str(number), row.state, label, chances, _thread(row))
            (answered if answer else failed)[name].append(example)
    stand_ins = frozenset(name for name in questions if len(failed[name]) >= LABELS_FOR_A_HEAD)
    examples = {name: answered[name] + failed[name] * (name in stand_ins) for name in questions}
    fits = {name: await learner.fit_correction(q, examples[name]) for name, q in questions.items()}
    heads = frozenset(name for name in stand_ins if fits[name].kind == "head")
    return Learned(judge_name, questions, fits, heads, examples)


class Grades:
    """Gathers labelled rows' answers, without their states, for a report card on each question.

    No answer counts that a correction could have learnt. For a state that it learnt from, the
    answer from its cross-validation is taken. Another state of such a thread is left out.
    """

    def __init__(self, questions: Questions, learned: Learned | None = None) -> None:
        self.questions = questions
        self.unanswered: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        """Both are labelled rows, by question."""
        self.unreadable = 0
        self._bad_rows = 0
        self._faults: list[str] = []
        self._examples: dict[str, list[Example]] = {name: [] for name in questions}
        self._held_out: dict[tuple[str, bytes], tuple[float, ...]] = {}
        self._threads: set[tuple[str, str]] = set()
        if learned:
            self._note_what_was_seen(learned)

    def _note_what_was_seen(self, learned: Learned) -> None:
        for name, fit in learned.fits.items():
            for example in learned.examples[name]:
                if fit.offered and example.id in fit.held_out:
                    self._held_out[name, fingerprint(example.state)] = fit.held_out[example.id]
                    if example.thread:
                        self._threads.add((name, example.thread))

    def add(self, row: Row | BadRow, verdict: Verdict | str) -> None:
        if isinstance(row, BadRow):
            self._bad_rows += 1
            return
        try:
            labels = outcomes_in(row, self.questions)
        except Invalid as error:
            self.unreadable += 1
            self._faults = [*self._faults, str(error)][:_MOST_FAULTS_SHOWN]
            return
        if not labels:
            return
        state, answers = fingerprint(row.state), {} if isinstance(verdict, str) else verdict.answers
        about = Example(as_text(row.id), state.hex(), thread=_thread(row))
        for name, label in labels.items():
            if name not in answers:
                self.unanswered[name] += 1
            elif (name, state) not in self._held_out and (name, about.thread) in self._threads:
                self.left_out[name] += 1
            else:
                chances = self._held_out.get((name, state), answers[name].probabilities)
                self._examples[name].append(replace(about, label=label, judged=chances))

    @property
    def faults(self) -> str:
        """What is wrong with the first few labels that could not be read."""
        return _listed(self._faults, self.unreadable)

    def cards(self, precision: float = 0.95) -> dict[str, ReportCard]:
        """For each question that some row has a label for."""
        return {
            name: report_card(self.questions[name], examples, precision=precision)
            for name, examples in self._examples.items()
            if examples or self.unanswered[name] or self.left_out[name]
        }

    def shortfalls(self, cards: Mapping[str, ReportCard], least: float) -> list[str]:
        """Why the rows do not show this agreement. A label with no answer is a disagreement."""
        found = []
        if unread := self.unreadable + self._bad_rows:
            found.append(f"{unread:,} of the rows or their labels could not be read.")
        elif not cards:
            found.append("no row has a label to agree with.")
        for name, card in cards.items():
            hits = card.agreement.hits if card.agreement else 0
            labels = card.counted + self.unanswered[name]
            if not labels:
                found.append(f"{name} has no label on a thread that it did not learn from.")
            elif hits / labels < least:
                found.append(
                    f"{name} agrees with {hits:,} of {labels:,} labels ({hits / labels:.1%}), "
                    f"which is under {100 * least:g}%."
                )
        return found


def _thread(row: Row) -> str | None:
    thread = row.others.get("thread_id", row.others.get("thread"))
    return None if thread is None else as_text(thread)
