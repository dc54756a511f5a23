"""How the bundled models turn a state and questions into answers. Runs in the child process."""

import numpy as np

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Content, Noul, Questions
from tracejudge.judges import windows
from tracejudge.judges.fields import fields_of
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.local.t5 import T5

_LETTERS = "ABCDEFGHIJKLMNOPRSTUVW"


class Recipe:
    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings
        self._t5 = T5(settings)

    def __call__(self, request: tuple[Content, Questions]) -> Verdict:
        state, questions = request
        reading = windows.read(state, 400, self._t5.count, self._settings.max_state_tokens)
        return reading.merge([self._judge(window, questions) for window in reading.windows])

    def _judge(self, state: Content, questions: Questions) -> Verdict:
        text = "\n".join(field.label + field.text for field in fields_of(state))
        results: dict[str, Answer | Failure] = {}
        tokens = 0
        for name, question in questions.items():
            if len(question.outcomes) > len(_LETTERS):
                results[name] = Failure(f"local takes at most {len(_LETTERS)} options.")
                continue
            ask = as_text(question.instructions or "")
            answers = ["yes", "no"]
            if not isinstance(question, Noul):
                answers = list(_LETTERS[: len(question.outcomes)])
                for letter, (option, meaning) in zip(
                    answers, question.outcomes.items(), strict=True
                ):
                    ask += f"\n({letter}) {as_text(meaning or option)}"
            prompt = self._t5.prompt(f"{text}\n\n{ask}", answers)
            tokens += len(prompt)
            (logits,) = self._t5.logits([prompt])
            odds = np.exp(logits - logits.max())
            results[name] = Answer(
                question, tuple((odds / odds.sum()).tolist()), self._settings.model
            )
        return Verdict(results, tokens)
