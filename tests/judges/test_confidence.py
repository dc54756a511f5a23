"""`score` and `confidence` of our own judges, against published answers of Jev."""

import pytest

from tracejudge.domain.answers import Answer
from tracejudge.domain.questions import Choice, Noul, Score

ROUNDING = 0.01  # Jev computes first, and publishes everything rounded to two decimals


@pytest.mark.parametrize(
    ("probabilities", "score", "confidence"),
    [
        ((0, 0.57, 0.43), 1.43, 0.35),
        ((0, 0, 0.48, 0.52), 2.52, 0.52),
        ((0, 0.14, 0.86, 0, 0), 1.86, 0.89),
    ],
)
def test_published_scores(probabilities, score, confidence):
    question = Score(criteria=list("abcde"[: len(probabilities)]))
    answer = Answer(question, probabilities, "model").to_wire()
    assert answer["score"] == score
    assert answer["confidence"] == pytest.approx(confidence, abs=ROUNDING)


def test_published_choice():
    answer = Answer(Choice(criteria=dict.fromkeys("abc")), (0.99, 0.01, 0), "model").to_wire()
    assert answer["choice"] == "a"
    assert answer["confidence"] == pytest.approx(0.98, abs=ROUNDING)


def test_only_a_score_cares_how_far_away_the_doubt_lies():
    far = (0.48, 0, 0, 0.52)
    assert Answer(Score(criteria=list("abcd")), far, "model").confidence == 0
    assert Answer(Choice(criteria=dict.fromkeys("abcd")), far, "model").confidence == pytest.approx(
        0.36
    )


def test_a_noul_has_only_its_probability():
    answer = Answer(Noul(instructions="So?"), (0.97, 0.03), "model")
    assert answer.to_wire() == {"type": "noul", "noul": 0.97}
