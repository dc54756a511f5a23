"""Reading the labels in a file's rows."""

import random
from collections import Counter
from collections.abc import Iterable

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.labels import outcome_of
from tracejudge.domain.questions import Questions
from tracejudge.ingest.rows import BadRow, Row, labels_in
from tracejudge.learning.fits import MOST_LABELS

MOST_FAULTS_SHOWN = 3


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
        raise Invalid(f"The rows to learn from have faults. {listed(faults, len(faults))}")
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


def listed(faults: list[str], count: int) -> str:
    more = count - MOST_FAULTS_SHOWN
    return " ".join(faults[:MOST_FAULTS_SHOWN]) + (f" And {more:,} more." if more > 0 else "")


def thread_in(row: Row) -> str | None:
    thread = row.others.get("thread_id", row.others.get("thread"))
    return None if thread is None else as_text(thread)
