"""Checks on what an endpoint says. A bad answer fails its own question and no other."""

from typing import TypeGuard

from tracejudge.domain.answers import Answer, Failure
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Choice, Noul, Question, Score
from tracejudge.judges.remote.endpoints import Endpoint

_ROUNDING = 0.005  # the most that rounding to two decimals moves one probability
_LONGEST_NAME = 200


def checked_answer(question: Question, raw: Json, model: str) -> Answer | Failure:
    """Read one answer in System One's format."""
    if not isinstance(raw, dict):
        return Failure(f"{model} gave no answer to this question.")
    if raw.get("type", question.type) != question.type:
        return Failure(f"{model} gave a {_shown(raw['type'])} answer to a {question.type}.")
    if isinstance(question, Noul):
        if not _within(yes := raw.get("noul"), 1):
            return Failure(f"{model} answered {_shown(yes)}, which is not a probability.")
        return Answer(question, (float(yes), 1.0 - yes), model)

    given, outcomes = raw.get("probabilities"), question.outcomes
    if not isinstance(given, dict) or not all(_within(p, 1) for p in given.values()):
        return Failure(f"{model} gave no usable probabilities.")
    named = [*given, raw["choice"]] if "choice" in raw else given
    if unknown := [name for name in named if not isinstance(name, str) or name not in outcomes]:
        return Failure(f"{model} answered {_shown(unknown[0])}, which was not offered.")
    total = sum(given.values())
    if not total or abs(total - 1) > _ROUNDING * (len(outcomes) + 2):
        return Failure(f"{model} gave probabilities that total {total:.2f}, not 1.")

    reported: JsonObject = {}
    if isinstance(question, Choice):
        if "choice" in raw:
            reported["choice"] = raw["choice"]
    elif "score" in raw:
        if not _within(raw["score"], len(outcomes) - 1):
            return Failure(f"{model} gave the score {_shown(raw['score'])}, outside the levels.")
        reported["score"] = float(raw["score"])
    if _within(raw.get("confidence"), 1):
        reported["confidence"] = float(raw["confidence"])
    chances = tuple(float(given.get(name, 0)) for name in outcomes)
    if isinstance(question, Score):
        # A score that is worked out from rounded probabilities could pass the top level.
        reported["probabilities"] = dict(zip(outcomes, chances, strict=True))
        chances = tuple(chance / total for chance in chances)
    return Answer(question, chances, model, reported=reported)


def model_named(reply: JsonObject, endpoint: Endpoint) -> str:
    """The version that answered, or the name that was asked for if the reply gives none."""
    model = reply.get("model")
    if isinstance(model, str) and model and model.isprintable():
        return model[:_LONGEST_NAME]
    return endpoint.model


def tokens_used(reply: JsonObject, field: str = "input_tokens") -> int:
    usage = reply.get("usage")
    count = usage.get(field) if isinstance(usage, dict) else None
    return int(count) if _within(count, 2**31) else 0


def _within(value: Json, top: float) -> TypeGuard[float]:
    return type(value) in (int, float) and 0 <= value <= top


def _shown(value: Json) -> str:
    return repr(value)[:_LONGEST_NAME]
