"""Keys, secrets and judges, System One included."""

from datetime import date, datetime
from typing import Any, Literal

from tracejudge.access.keys import Role
from tracejudge.api.reference.shapes import Shape
from tracejudge.domain.judges import JudgeSpec


class Health(Shape):
    status: str
    """`ok`, or what is wrong."""


class _KeyFields(Shape):
    id: str
    name: str
    role: Role


class ApiKey(_KeyFields):
    hint: str
    """Its last few characters."""
    created_at: datetime


class CreatedKey(_KeyFields):
    key: str


class TiedHost(Shape):
    host_pattern: str
    source: Literal["DEFAULT", "CUSTOM"]


class SecretName(Shape):
    key: str


class Secret(SecretName):
    configs: list[TiedHost]


class Endpoint(JudgeSpec):
    name: str
    header_names: list[str]
    notices: list[str] = []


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
