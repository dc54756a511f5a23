"""Report cards from a file's rows, for callers that have no database."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tracejudge.domain.answers import Verdict
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Questions
from tracejudge.ingest.rows import BadRow, Row
from tracejudge.learning.examples import Example, fingerprint
from tracejudge.learning.learned import Learned
from tracejudge.learning.report import ReportCard, report_card
from tracejudge.learning.rows import MOST_FAULTS_SHOWN, listed, outcomes_in, thread_in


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
            self._faults = [*self._faults, str(error)][:MOST_FAULTS_SHOWN]
            return
        if not labels:
            return
        state, answers = fingerprint(row.state), {} if isinstance(verdict, str) else verdict.answers
        about = Example(as_text(row.id), state.hex(), thread=thread_in(row))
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
        return listed(self._faults, self.unreadable)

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
