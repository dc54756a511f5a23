"""What a judge says: for each question, an answer or the reason that there is none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Choice, Noul, Question

DECIMALS = 4  # the most that LangSmith accepts in a score
_REPORTED = ("choice", "score", "confidence")

Answerer: TypeAlias = Literal["judge", "correction", "student", "second_judge"]


@dataclass(frozen=True, slots=True)
class Answer:
    question: Question
    probabilities: tuple[float, ...]
    """One for each of `question.outcomes`, in that order."""
    model: str
    """The model that answered, never the alias that was asked for."""
    notes: Mapping[str, Json] = field(default_factory=dict)
    """Whatever a reader must know of how the state was read, such as in how many windows."""
    reported: Mapping[str, Json] = field(default_factory=dict)
    """An endpoint's own `choice`, `score` and `confidence`, which it worked out before rounding."""
    by: Answerer = "judge"
    original: "Answer | None" = None
    """What the evaluator's own judge said, if a correction or a second judge has replaced that."""
    learning: Mapping[str, Json] = field(default_factory=dict)
    """What a student, a correction or escalation had to do with it."""

    @classmethod
    def from_wire(cls, question: Question, wire: JsonObject, model: str) -> Self:
        """Reads what `to_wire` wrote for this question."""
        if isinstance(question, Noul):
            return cls(question, (wire["noul"], 1 - wire["noul"]), model)
        chances = tuple(wire["probabilities"][outcome] for outcome in question.outcomes)
        reported = {name: said for name, said in wire.items() if name in _REPORTED}
        return cls(question, chances, model, reported=reported)

    def to_wire(self) -> JsonObject:
        """The answer in System One's format."""
        question, chances = self.question, self.probabilities
        if isinstance(question, Noul):
            return {"type": "noul", "noul": round(chances[0], DECIMALS)}
        outcomes = question.outcomes
        by_outcome = {name: round(p, DECIMALS) for name, p in zip(outcomes, chances, strict=True)}
        if isinstance(question, Choice):
            verdict: JsonObject = {"choice": list(outcomes)[self.winner]}
        else:
            mean = sum(level * p for level, p in enumerate(chances))
            verdict = {"score": round(mean, DECIMALS), "legend": outcomes}
        return {
            "type": question.type,
            **verdict,
            "confidence": self.reported.get("confidence") or round(self.confidence, DECIMALS),
            "probabilities": by_outcome,
            **self.reported,
        }

    def noting(self, **learning: Json) -> "Answer":
        return replace(self, learning={**self.learning, **learning})

    def corrected(self, probabilities: tuple[float, ...]) -> "Answer":
        return replace(
            self, probabilities=probabilities, reported={}, by="correction", original=self
        )

    @property
    def winner(self) -> int:
        """The index of the likeliest outcome; the first on a tie."""
        return self.probabilities.index(max(self.probabilities))

    @property
    def stated_confidence(self) -> float:
        """As a reader of the feedback finds it, or works it out from a noul's probability."""
        wire = self.to_wire()
        stated: float = abs(2 * wire["noul"] - 1) if "noul" in wire else wire["confidence"]
        return round(stated, DECIMALS)

    @property
    def confidence(self) -> float:
        """From 0 (no idea) to 1, by TypeSafe's formulas. For a noul this comes to |2p - 1|."""
        chances, count, winner = self.probabilities, len(self.probabilities), self.winner
        if count == 1:
            return 1.0
        if isinstance(self.question, Noul | Choice):
            return max(0.0, (chances[winner] - 1 / count) / (1 - 1 / count))
        spread = sum(p * abs(level - winner) for level, p in enumerate(chances))
        uniform_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
        return max(0.0, 1 - spread / uniform_spread)


@dataclass(frozen=True, slots=True)
class Failure:
    """One question that went unanswered. It never becomes a score."""

    reason: str


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judge's reply about one state."""

    results: Mapping[str, Answer | Failure]
    """One for every question that was asked, under its name and in its order."""
    input_tokens: int = 0
    cost_usd: float = 0.0

    @property
    def answers(self) -> dict[str, Answer]:
        return {key: said for key, said in self.results.items() if isinstance(said, Answer)}

    def with_results(self, changed: Mapping[str, Answer | Failure]) -> "Verdict":
        return replace(self, results={**self.results, **changed})
