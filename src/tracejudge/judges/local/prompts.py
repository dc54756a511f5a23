"""A question as the multiple choice that Flan-T5 was tuned on, and its logits as log-odds.

The constants were fitted on training rows of several tasks at once, and are the same for all.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Choice, Content, Noul, Question
from tracejudge.judges.local.script import quoted, wording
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
        def words(content: Content | None) -> str:
            return wording(content, script)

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

    def calibrated(self, logits: NDArray[np.float32], windows: int = 1) -> NDArray[np.float64]:
        bias = np.zeros(len(logits))
        if isinstance(self.question, Noul):
            bias[0] = _YES_BIAS
            if combine_of(self.question) == "any":
                # The largest of n noisy logits rises with the root of log n, by chance alone.
                bias[0] += _WINDOW_NOISE * np.sqrt(np.log(windows))
        elif not isinstance(self.question, Choice):
            bias += np.linspace(0, _TOP_LEVEL_BIAS, len(logits))
        return (logits - bias) / _TEMPERATURE[self.question.type]


def _spelt_out(name: str) -> str:
    return _CAMEL_CASE.sub(" ", name).replace("_", " ").strip() or name
