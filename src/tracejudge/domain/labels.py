"""A label: feedback from a person that says what the answer should have been."""

import re
import unicodedata
import uuid
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json, as_text
from tracejudge.domain.questions import Choice, Noul, Question, Score
from tracejudge.domain.spelling import did_you_mean

Origin: TypeAlias = Literal["manual", "automation", "escalation", "random", "informative"]
"""How its subject came to be reviewed. Only `random` is a fair sample of the traffic."""

FINAL = ".final"
"""Ends the key of a label that settles a disagreement between reviewers."""

_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1"), 0),
    **dict.fromkeys(("false", "no", "n", "f", "0"), 1),
}
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0+)?")


class Author(NamedTuple):
    """The API key that gave a label."""

    id: str
    name: str


@dataclass(frozen=True, slots=True)
class Label:
    pk: int
    """A later label has a higher one, also where it replaces another."""
    id: str
    key: str
    project_pk: int
    run_id: str
    """For a thread, its last turn at that revision."""
    thread_id: str | None
    """Set only on a label about a whole thread."""
    revision: int
    """0 for a run."""
    score: float | None
    value: Json
    levels: int | None
    """How many levels the score question had that it was given for."""
    author: Author
    origin: Origin
    given_at: Micros

    @property
    def subject(self) -> str:
        return self.thread_id or self.run_id

    def outcome(self, question: Question) -> int | None:
        """None if it says nothing to the question as it is now asked."""
        if self.levels and self.levels != levels_of(question):
            return None
        return outcome_in(question, self.score, self.value)


def outcome_of(question: Question, given: Json) -> int:
    """The index in `question.outcomes` of what a person wrote. A noul's yes is 0."""
    if isinstance(question, Noul):
        if (truth := _TRUTHS.get(_plain(given))) is None:
            raise Invalid(f"The label {_shown(given)} is neither yes nor no.")
        return truth
    if isinstance(question, Choice):
        options = list(question.criteria)
        if (option := _find(given, options)) is None:
            hint = did_you_mean(as_text(given), options)
            raise Invalid(f"The label {_shown(given)} is not one of the options. {hint}".strip())
        return option
    return _level(question, given)


def outcome_in(question: Question, score: float | None, value: Json) -> int | None:
    """The outcome that a feedback entry's score or value names, if either does."""
    for given in (value, score) if isinstance(question, Choice) else (score, value):
        if given is not None:
            try:
                return outcome_of(question, given)
            except Invalid:
                continue
    return None


def fields_of(question: Question, outcome: int) -> tuple[float | None, str | None]:
    """The feedback score and value of a judge that was certain of this outcome."""
    if isinstance(question, Choice):
        return None, list(question.criteria)[outcome]
    return float(1 - outcome if isinstance(question, Noul) else outcome), None


def new_label(
    key: str,
    question: Question,
    outcome: int,
    *,
    run_id: str | None = None,
    thread_id: str | None = None,
    project_id: str | None = None,
) -> Feedback:
    """What `store.review.labels.give` takes. A thread needs its project, or the run of any turn."""
    return saying(blank(key, run_id, thread_id, project_id), question, outcome)


def blank(key: str, run_id: str | None, thread_id: str | None, project_id: str | None) -> Feedback:
    now = clock.now()
    return Feedback(
        id=str(uuid.uuid4()),
        key=key,
        source={"type": "app"},
        run_id=run_id,
        thread_id=thread_id,
        project_id=project_id,
        created_at=now,
        modified_at=now,
    )


def saying(entry: Feedback, question: Question, outcome: int) -> Feedback:
    """With this outcome, written as a judge's answer is."""
    score, value = fields_of(question, outcome)
    details = entry.details | {"outcome": text_of(question, outcome), "levels": levels_of(question)}
    source = (entry.source or {}) | {"metadata": details}
    return msgspec.structs.replace(entry, score=score, value=value, source=source)


def text_of(question: Question, outcome: int) -> str:
    if isinstance(question, Noul):
        return ("yes", "no")[outcome]
    return as_text(list(question.criteria)[outcome])


def levels_of(question: Question) -> int | None:
    return len(question.criteria) if isinstance(question, Score) else None


def _level(question: Score, given: Json) -> int:
    """A number is an index. Text is a level's own, or an index unless the levels are numerals."""
    texts = [as_text(level) for level in question.criteria]
    if isinstance(given, str):
        if (level := _find(given, texts)) is not None:
            return level
        if all(_plain(text).isdecimal() for text in texts):
            raise Invalid(f"The label {_shown(given)} is not one of {', '.join(texts)}.")
    if (index := _plain(given)) in map(str, range(len(texts))):
        return int(index)
    raise Invalid(
        f"The label {_shown(given)} is neither a level's text nor its index, from 0 to "
        f"{len(texts) - 1}."
    )


def _find(given: Json, names: list[str]) -> int | None:
    if given in names:
        return names.index(given)
    wanted = _plain(given)
    alike = [index for index, name in enumerate(names) if _plain(name) == wanted]
    if len(alike) > 1:
        both = " or ".join(_shown(names[index]) for index in alike[:2])
        raise Invalid(f"The label {_shown(given)} could mean {both}.")
    return alike[0] if alike else None


def _plain(given: Json) -> str:
    """Without what people and spreadsheets vary: case, width, spacing, a trailing .0."""
    text = unicodedata.normalize("NFKC", as_text(given)).strip().casefold()
    if number := _WHOLE_NUMBER.fullmatch(text):
        return number[1]
    return re.sub(r"(?<=\S)[\s_-]+", " ", text)


def _shown(given: Json) -> str:
    return f"'{as_text(given)[:60]}'"
