"""System One's replies."""

from datetime import date
from typing import Any, Literal

from tracejudge.api.replies import Shape


class Answer(Shape):
    type: Literal["noul", "choice", "score"]
    noul: float = 0
    choice: str = ""
    score: float = 0
    legend: dict[str, Any] = {}
    confidence: float = 0
    probabilities: dict[str, float] = {}
    notes: dict[str, Any] = {}


class Answers(Shape):
    model: str
    answers: dict[str, Answer]
    failures: dict[str, str] = {}
    usage: dict[str, int]
    server: str


class FieldFault(Shape):
    type: str
    loc: list[str | int]
    msg: str


class FieldFaults(Shape):
    detail: list[FieldFault]


class Model(Shape):
    name: str
    description: str
    release_date: date


class Models(Shape):
    models: list[Model]
