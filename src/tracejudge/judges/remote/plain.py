"""A question for servers that take less than TypeSafe does."""

from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Content, Question, Score

_INSTRUCTIONS = {
    "noul": "Is the answer true?",
    "choice": "Which choice fits the input best?",
    "score": "Which level fits the input best?",
}


def plain(question: Question) -> Question:
    """It has instructions, and they and its descriptions are all text."""
    instructions = as_text(question.instructions or _INSTRUCTIONS[question.type])
    meanings = {name: _text(meaning) for name, meaning in question.outcomes.items()}
    criteria = list(meanings.values()) if isinstance(question, Score) else meanings
    return question.model_copy(update={"instructions": instructions, "criteria": criteria})


def _text(meaning: Content | None) -> str | None:
    return None if meaning is None else as_text(meaning)
