"""How the bundled models turn a state and questions into answers. Runs in the child process."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import zip_longest
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.questions import Choice, Content, Question, Questions
from tracejudge.judges import windows
from tracejudge.judges.fields import is_empty
from tracejudge.judges.local import encoder, t5
from tracejudge.judges.local.languages import Legibility, legibility, legibility_of_letters
from tracejudge.judges.local.prompts import Form
from tracejudge.judges.local.script import as_script
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.local.spelling import Speller
from tracejudge.judges.protocol import Unavailable

MOST_SHOWN = 10
"""With more options than this, T5 is shown only those that are nearest to the state."""
SHORTLIST = 8
MOST_QUESTION_TOKENS = 768

# T5's positions are relative, so a long question or a long kept field may overrun its context.
_LEAST_ROOM = 256
_STRETCH = 256
_SEARCHED_PART = 200  # the more text there is, the more T5 leans to finding anything in it
_FRAME_TOKENS = 24  # the prompt's own words, and quotation marks
_T5_WEIGHT, _COSINE_WEIGHT = 0.33, 13.0  # when both models have a say
_LONE_COSINE_WEIGHT = 22.0
_BARE_ANSWERS = {"yes", "no", "true", "false"}
_ENGLISH = {"english", "en"}
_OTHER_JUDGES = "Use a multilingual judge: `semif`, Jev (`jev-latest`) or a saved endpoint."


@dataclass(slots=True)
class _Look:
    """One question about one window."""

    model: str
    notes: JsonObject = field(default_factory=dict)
    cosines: NDArray[np.float64] | None = None
    prompt: t5.Prompt | None = None
    shown: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class _Plan:
    form: Form
    reading: windows.Reading
    looks: list[_Look]


class Recipe:
    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings
        self._t5 = t5.T5(settings)
        self._speller = Speller(self._t5.tokenizer)
        # Not NotReady: the states that do without an encoder must not wait for it.
        self._encoders = encoder.Encoders(settings, Unavailable)

    def __call__(self, request: tuple[Content, Questions]) -> Verdict:
        state, questions = request
        ceiling = self._settings.max_state_tokens
        whole = windows.read(
            "" if is_empty(state) else as_script(state), ceiling, self._t5.count, ceiling
        )
        script = str(whole.windows[0])
        level = legibility(script, self._t5.count)
        count = cache(self._count)  # each question cuts the script into much the same pieces
        plans = {name: self._plan(script, level, asked, count) for name, asked in questions.items()}

        # One call for every question and window, so that they share batches.
        looks = [look for plan in plans.values() if isinstance(plan, _Plan) for look in plan.looks]
        prompts = [look.prompt for look in looks if look.prompt]
        logits = iter(self._t5.logits(prompts))
        results: dict[str, Answer | Failure] = {}
        for name, plan in plans.items():
            if isinstance(plan, Failure):
                results[name] = plan
                continue
            answers = _answers(plan, [next(logits) for look in plan.looks if look.prompt])
            reading = replace(plan.reading, notes={**whole.notes, **plan.reading.notes})
            results[name] = reading.combine(answers)
        return Verdict(results, input_tokens=sum(map(len, prompts)))

    def _plan(
        self, script: str, state_level: Legibility, question: Question, count: windows.Count
    ) -> _Plan | Failure:
        form = Form.of(question, script)
        # Options are often names, which look like no language: only their letters count.
        level = min(
            state_level,
            legibility(form.instructions, self._t5.count),
            legibility_of_letters(form.text),
            median_high(map(legibility_of_letters, form.options)),
        )
        if level <= Legibility.GIST:
            if failure := _unreadable(form, level, "state" if level == state_level else "question"):
                return failure
            return self._plan_by_meaning(script, form)

        options = sorted(map(count, form.options), reverse=True)
        shown = options if len(options) <= MOST_SHOWN else options[:SHORTLIST]
        size = count(form.instructions) + sum(shown) + 2 * len(shown)
        if size > MOST_QUESTION_TOKENS:
            return Failure(
                f"The question and its criteria come to {size:,} tokens, and `local` takes "
                f"{MOST_QUESTION_TOKENS}. Shorten them, or use `semif` or Jev (`jev-latest`)."
            )
        room = max(t5.CONTEXT - _FRAME_TOKENS - size, _LEAST_ROOM)
        is_search = windows.combine_of(question) in ("any", "all") and count(script) > room
        reading = self._read(
            script, room + _STRETCH, count, part=_SEARCHED_PART if is_search else room
        )
        looks = [self._look(text, form, level) for text in _worth_reading(reading, question)]
        notes = self._speller.notes(f"{script} {form.text}")
        if level is Legibility.PARTLY:
            notes["language"] = "only partly understood"
        return _Plan(form, replace(reading, notes={**reading.notes, **notes}), looks)

    def _look(self, window: str, form: Form, level: Legibility) -> _Look:
        look = _Look(self._settings.model, shown=form.order)
        is_long, is_foreign = len(form.options) > MOST_SHOWN, level is Legibility.PARTLY
        if isinstance(form.question, Choice) and (is_long or is_foreign):
            name = self._settings.multilingual_model if is_foreign else self._settings.english_model
            cosines = self._encoders[name].similarities(window, form.instructions, form.options)
            look.cosines, look.notes = cosines, {"helped_by": name}
            if is_long:
                look.shown = sorted(form.order, key=lambda index: -cosines[index])[:SHORTLIST]
        respell = self._speller.respell
        text, answers = form.prompt(window, look.shown, lambda o: self._t5.first_token(respell(o)))
        look.prompt = self._t5.prompt(respell(text), [respell(answer) for answer in answers])
        return look

    def _plan_by_meaning(self, script: str, form: Form) -> _Plan:
        name = self._settings.multilingual_model
        model = self._encoders[name]
        reading = self._read(script, encoder.CONTEXT, model.count, part=encoder.CONTEXT)
        notes = {"language": "read only for its likeness to each option"}
        looks = [
            _Look(name, notes, model.similarities(text, form.instructions, form.options))
            for text in _worth_reading(reading, form.question)
        ]
        return _Plan(form, reading, looks)

    def _count(self, text: str) -> int:
        return self._t5.count(self._speller.respell(text))

    def _read(self, script: str, room: int, count: windows.Count, part: int) -> windows.Reading:
        return windows.read(script, room, count, self._settings.max_state_tokens, part)


def _worth_reading(reading: windows.Reading, question: Question) -> list[str]:
    texts = list(map(str, reading.windows))
    return texts[-1:] if windows.combine_of(question) == "last" else texts


def _unreadable(form: Form, level: Legibility, culprit: str) -> Failure | None:
    """The encoder beats chance only at matching a text with options that name a subject."""
    if level is Legibility.NONE:
        return Failure(f"`local` cannot read the script that the {culprit} is in. {_OTHER_JUDGES}")
    names = {name.lower() for name in form.question.outcomes}
    # It is blind to which language a text is in, too: that is what it was trained for.
    if isinstance(form.question, Choice) and not names <= _BARE_ANSWERS and not names & _ENGLISH:
        return None
    return Failure(
        f"In the language of this {culprit}, `local` can only choose among topics, and would be "
        f"guessing at this {form.question.type}. {_OTHER_JUDGES}"
    )


def _answers(plan: _Plan, logits: list[NDArray[np.float32]]) -> list[Answer]:
    """One for each window that was read."""
    form, answers = plan.form, []
    for look, calibrated in zip_longest(plan.looks, form.calibrated(logits) if logits else ()):
        if calibrated is None:
            assert look.cosines is not None
            scores = _LONE_COSINE_WEIGHT * look.cosines
        else:
            # An option that was not shown does as badly as the worst that was.
            scores = np.full(len(form.options), calibrated.min())
            scores[list(look.shown)] = calibrated
            if look.cosines is not None:
                scores = _T5_WEIGHT * scores + _COSINE_WEIGHT * look.cosines
        odds = np.exp(scores - scores.max())
        chances = tuple((odds / odds.sum()).tolist())
        answers.append(Answer(form.question, chances, look.model, look.notes))
    return answers
