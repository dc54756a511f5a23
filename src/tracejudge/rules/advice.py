"""Warnings about an evaluator that will run, but probably not do what its author hopes."""

import re
from collections.abc import Iterator, Sequence

from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.evaluations import answer_fields
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.questions import Choice
from tracejudge.domain.rules import Policy, Rule
from tracejudge.judges.protocol import JudgeInfo

ENOUGH_TO_COMPARE = 4
BARELY = 0.1
"""Of the question's whole range."""

_WAY_OUT = re.compile(
    r"\b(other|others|else|none|neither|unknown|unclear|unsure|misc|miscellaneous|n a|"
    r"not applicable)\b|其他|其它",
    re.IGNORECASE,
)
_GRADING = re.compile(
    r"\b(you are an? |your (task|job) is|on a scale|(answer|respond|reply) (only |with |yes|true)|"
    r"(rate|grade|score|evaluate|assess|judge|classify) (the|this|each|how|whether)|"
    r"(determine|decide) (if|whether)|give (it )?a score)",
    re.IGNORECASE,
)


def on_wording(definition: Definition) -> Iterator[str]:
    for key, question in definition.questions.items():
        if isinstance(question, Choice):
            names = (re.sub(r"[_/-]", " ", option) for option in question.criteria)
            if not any(map(_WAY_OUT.search, names)):
                yield (
                    f"'{key}' has no \"other\" option, so the judge must pick one of these even "
                    "when none fits."
                )
    for _, text in definition.state.prompt:
        if found := _GRADING.search(text):
            yield (
                f'The state has what look like grading instructions ("{found[0].strip()}…"). It '
                "should hold only evidence: move them into the questions."
            )
    if not definition.state.variables:
        yield "The state has no variable, so every run would be judged on the same text."


def on_keys(definition: Definition, neighbours: Sequence[Rule]) -> Iterator[str]:
    for rule in neighbours:
        for key in definition.questions:
            if key in rule.evaluator.definition.questions:
                yield f"The rule '{rule.name}' already writes '{key}'. Charts would mix the two."


def on_spend_limit(policy: Policy, judge: JudgeInfo) -> Iterator[str]:
    if policy.weekly_limit_usd and judge.host and not judge.usd_per_million_tokens:
        yield (
            f"The weekly limit will never be reached, because the price of {judge.name} is not "
            "known. Save it as an endpoint with `usd_per_million_tokens`."
        )


def on_answers(definition: Definition, verdicts: Sequence[Verdict]) -> Iterator[str]:
    for key, question in definition.questions.items():
        results = (verdict.results[key] for verdict in verdicts)
        answers = [answer_fields(result) for result in results if isinstance(result, Answer)]
        if len(answers) < ENOUGH_TO_COMPARE:
            continue
        scores = [score or 0.0 for score, _, _ in answers]
        is_flat = max(scores) - min(scores) < BARELY * (len(question.outcomes) - 1)
        if is_flat and len({value for _, value, _ in answers}) == 1:
            yield (
                f"The answers to '{key}' barely vary over these {len(answers)}. That is right for "
                "something rare; otherwise check that the state holds what the question is about."
            )
