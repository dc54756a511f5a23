"""One thing that a reviewer is asked: an evaluator's question, or a key of the queue's rubric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from tracejudge.domain import labels
from tracejudge.domain.errors import Invalid
from tracejudge.domain.evaluations import answer_in
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Question
from tracejudge.domain.review import RubricItem, Scale
from tracejudge.ingest.feedback import read_score

MOST_STEPS = 10
"""A range of up to this many whole numbers is offered as options."""


class Option(NamedTuple):
    id: str
    text: str
    meaning: str
    score: float | None
    value: str | None
    probability: float | None = None


@dataclass(frozen=True, slots=True)
class Prompt:
    key: str
    text: str
    type: str
    """`noul`, `choice` or `score`, which have options; or `number` or `text`, which are typed."""
    options: Sequence[Option] = ()
    judged: Option | None = None
    question: Question | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    is_required: bool = False

    def option_of(self, label: Feedback) -> Option | None:
        outcome = (
            labels.outcome_in(self.question, label.score, label.value) if self.question else None
        )
        return None if outcome is None else self.options[outcome]

    def named(self, score: float | None, value: str | None) -> str:
        """A script's score or value, as `answered` takes it."""
        given = score if value is None else value
        if self.question:
            return self.options[labels.outcome_of(self.question, given)].id
        fitting = (option.id for option in self.options if given in (option.score, option.value))
        return next(fitting, str(given))

    def answered(self, entry: Feedback, given: str) -> Feedback:
        """`given` is an option's id, or what was typed."""
        if self.type == "text":
            return replace(entry, value=given)
        if self.type == "number":
            return replace(entry, score=self._number(given))
        ids = [option.id for option in self.options]
        if given not in ids:
            raise Invalid(f"'{self.key}' has no option '{given[:60]}'.")
        if self.question:
            return labels.saying(entry, self.question, ids.index(given))
        option = self.options[ids.index(given)]
        return replace(entry, score=option.score, value=option.value)

    def _number(self, given: str) -> float:
        try:
            number = read_score(given) or 0.0
        except Invalid:
            raise Invalid(f"'{self.key}' takes a number, not '{given[:60]}'.") from None
        low, high = self.bounds
        if low is not None and number < low:
            raise Invalid(f"'{self.key}' must be at least {low:g}.")
        if high is not None and number > high:
            raise Invalid(f"'{self.key}' must be at most {high:g}.")
        return number


def of_question(key: str, question: Question, said: Feedback | None = None) -> Prompt:
    answer = answer_in(question, said.details) if said else None
    options = []
    for index, (id, meaning) in enumerate(question.outcomes.items()):
        is_described = meaning is not None and question.type != "score"
        words = labels.text_of(question, index), as_text(meaning) if is_described else ""
        chance = answer.probabilities[index] if answer else None
        options.append(Option(id, *words, *labels.fields_of(question, index), chance))
    text = as_text(question.instructions or "")
    judged = options[answer.winner] if answer else None
    if said and said.value:
        # Stored probabilities are rounded, so the option that won may now be in a tie.
        judged = next((option for option in options if option.value == said.value), judged)
    return Prompt(key, text, question.type, options, judged, question)


def of_rubric(item: RubricItem, scale: Scale | None) -> Prompt:
    key, text = item.feedback_key, item.description or ""
    if not scale or scale.type == "freeform":
        return Prompt(key, text, "text")
    meanings = (item.score_descriptions or {}) | (item.value_descriptions or {})
    if scale.type == "categorical":
        kind, marks = "choice", [(each.value, each.label) for each in scale.categories or ()]
    elif steps := _whole_steps(scale):
        kind, marks = "score", [(float(step), None) for step in steps]
    else:
        return Prompt(key, text, "number", bounds=(scale.min, scale.max))
    options = []
    for score, name in marks:
        id = f"{score:.15g}"
        meaning = meanings.get(name or id) or meanings.get(id, "")
        options.append(Option(id, name or id, meaning, score, name))
    return Prompt(key, text, kind, options)


def _whole_steps(scale: Scale) -> range:
    """From 0 to 1 usually means any share in between."""
    low, high = scale.min, scale.max
    if low is None or high is None or not (low.is_integer() and high.is_integer()):
        return range(0)
    return range(int(low), int(high) + 1) if 1 < high - low < MOST_STEPS else range(0)
