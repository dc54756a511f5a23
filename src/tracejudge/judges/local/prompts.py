"""A question as the multiple choice that Flan-T5 was tuned on, and its logits as log-odds.

The constants were fitted on training rows of several tasks at once, and are the same for all.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracejudge.domain.questions import Choice, Noul, Question
from tracejudge.judges.local.script import quoted, wording_for
from tracejudge.judges.windows import combine_of

_YES_BIAS = 0.7  # in logits: how far the model leans to yes whatever it reads
_TOP_LEVEL_BIAS = 0.5  # and to the highest level over the lowest
_WINDOW_NOISE = 0.95
_TEMPERATURE = {"noul": 1.0, "choice": 1.1, "score": 1.6}
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


@dataclass(frozen=True, slots=True)
class Form:
    """A question in words. Its options stand in the order of the question's outcomes."""

    question: Question
    instructions: str
    options: list[str]

    @classmethod
    def of(cls, question: Question, script: str) -> "Form":
        words = wording_for(script)
        meanings = [words(meaning) for meaning in question.outcomes.values()]
        if isinstance(question, Noul):
            options = [f"Yes. {meanings[0]}", f"No. {meanings[1]}"]
        elif isinstance(question, Choice):
            names = map(_spelt_out, question.criteria)
            options = [
                f"{name}: {meaning}" if meaning else name
                for name, meaning in zip(names, meanings, strict=True)
            ]
        else:
            options = meanings
        return cls(question, words(question.instructions) or "Which fits best?", options)

    @property
    def text(self) -> str:
        return " ".join([self.instructions, *self.options])

    @property
    def order(self) -> list[int]:
        """Choices are shown sorted, so the order that they were given in cannot matter."""
        indices = range(len(self.options))
        if isinstance(self.question, Choice):
            return sorted(indices, key=list(self.question.criteria).__getitem__)
        return list(indices)

    def prompt(
        self, script: str, shown: Sequence[int], first_token: Callable[[str], int | None]
    ) -> tuple[str, list[str]]:
        """The prompt with the `shown` options, and the word that stands for each in the answer."""
        options = [self.options[index] for index in shown]
        head = f"{quoted(script)}\n\nQuestion: {self.instructions}\n"
        if isinstance(self.question, Choice) and len(shown) == len(self.options):
            # Names beat letters, if the first token is enough to tell them apart.
            firsts = set(map(first_token, options))
            if len(firsts - {None}) == len(options):
                listing = "".join(f"- {option}\n" for option in options)
                return f"{head}OPTIONS:\n{listing}Answer:", options
        letters = list(ascii_uppercase[: len(options)])
        listing = "".join(f"{a}. {option}\n" for a, option in zip(letters, options, strict=True))
        return f"{head}Options:\n{listing}Answer:", letters

    def calibrated(self, logits: ArrayLike) -> NDArray[np.float64]:
        """From a row of logits for each window."""
        scores = np.array(logits, dtype=np.float64)
        if isinstance(self.question, Noul):
            scores[:, 0] -= _YES_BIAS
            if combine_of(self.question) == "any":
                scores[:, 0] -= _luck(scores[:, 0] - scores[:, 1])
        elif not isinstance(self.question, Choice):
            scores -= np.linspace(0, _TOP_LEVEL_BIAS, scores.shape[1])
        return scores / _TEMPERATURE[self.question.type]


def _luck(log_odds: NDArray[np.float64]) -> float:
    """How much of the best window's lead to put down to there being many windows.

    The largest of n noisy values rises with the root of log n. One that stands out from the rest
    by twice that much is no accident, and loses nothing.
    """
    expected = _WINDOW_NOISE * np.sqrt(np.log(len(log_odds)))
    lead = log_odds.max() - np.median(log_odds)
    return float(np.clip(2 * expected - lead, 0, expected))


def _spelt_out(name: str) -> str:
    return _CAMEL_CASE.sub(" ", name).replace("_", " ").strip() or name
