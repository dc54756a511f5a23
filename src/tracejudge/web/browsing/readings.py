"""An answer, or any other feedback, in a few words and as bars."""

from dataclasses import dataclass

import msgspec

from tracejudge.domain.feedback import Feedback
from tracejudge.domain.jsontext import Json, JsonObject, as_text

UNSURE = (0.4, 0.6)
"""A noul's probabilities, both included, that read as neither yes nor no."""


@dataclass(frozen=True, slots=True)
class Reading:
    word: str = ""
    """Yes, no, unsure, an option or a level."""
    score: float | None = None
    tone: str = ""
    type: str | None = None
    """Of the question. None for feedback that has no probabilities."""
    shares: tuple[tuple[str, float], ...] = ()


class _Noul(msgspec.Struct, tag="noul"):
    noul: float


class _Choice(msgspec.Struct, tag="choice"):
    choice: str
    probabilities: dict[str, float]


class _Score(msgspec.Struct, tag="score"):
    score: float
    probabilities: dict[str, float]
    legend: JsonObject


def of_answer(wire: Json) -> Reading:
    """From System One's format."""
    answer: _Noul | _Choice | _Score = msgspec.convert(wire, _Noul | _Choice | _Score)
    match answer:
        case _Noul(yes):
            word = "no" if yes < UNSURE[0] else "yes" if yes > UNSURE[1] else "unsure"
            tone = {"yes": "accent", "unsure": "warning"}.get(word, "")
            return Reading(word, yes, tone, "noul", (("yes", yes), ("no", 1 - yes)))
        case _Choice(choice, chances):
            ranked = sorted(chances.items(), key=lambda share: -share[1])
            return Reading(choice, None, "", "choice", tuple(ranked))
        case _Score(score, chances, legend):
            levels = (
                (f"{level} {as_text(legend.get(level, ''))}", p) for level, p in chances.items()
            )
            nearest = as_text(legend.get(f"{score:.0f}", ""))
            return Reading(nearest, score, "", "score", tuple(levels))


def of_feedback(entry: Feedback) -> Reading:
    if entry.kind == "label" and (outcome := entry.details.get("outcome")):
        return Reading(as_text(outcome), tone="accent" if outcome == "yes" else "")
    try:
        reading = of_answer(entry.details.get("typesafe"))
    except msgspec.ValidationError:
        reading = None
    # Anyone may send feedback, and its score is what filters and sorting go by.
    if reading and reading.score == entry.score:
        return reading
    return Reading("" if entry.value is None else as_text(entry.value), entry.score)
