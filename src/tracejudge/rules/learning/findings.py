"""What is stored with a fit's arrays: what it was fitted for, and how it did."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluators import Definition
from tracejudge.learning.bounds import Rate
from tracejudge.learning.fits import Model, Standing


class CorrectionFindings(msgspec.Struct, frozen=True):
    basis: str
    inputs: str
    """A digest of the labels and answers, which shows whether there is anything new."""
    offered: bool = False
    reason: str = ""
    labels: int = 0
    labels_needed: int = 0
    kind: str | None = None
    plain: Rate | None = None
    corrected: Rate | None = None
    plain_loss: float | None = None
    corrected_loss: float | None = None
    models: tuple[str, ...] = ()
    """The models whose answers it was fitted on."""
    stands_in: bool = False
    """It also answers, from the state alone, where the judge fails."""


class Taught(msgspec.Struct, frozen=True):
    """One of a student's questions."""

    teacher: str
    """See `teacher_of`."""
    since: Micros | None
    """After a step back, it learns only from what the judge has said since."""
    standing: Standing


class StudentFindings(msgspec.Struct, frozen=True):
    inputs: str = ""
    questions: dict[str, Taught] = {}
    settled_share: float = 0.0


class Fitted(NamedTuple):
    findings: CorrectionFindings | StudentFindings
    model: Model | None = None
    held_out: str | None = None


def teacher_of(definition: Definition, key: str) -> str:
    """What a student must agree with, and how often. It imitates the corrected judge."""
    correction = definition.corrections.get(key)
    target = definition.student and definition.student.target
    return f"{definition.basis(key)}/{correction and correction.fit_id}/{target}"


def to_text(findings: CorrectionFindings | StudentFindings) -> str:
    return msgspec.json.encode(findings).decode()


@lru_cache(maxsize=1024)
def of_correction(text: str) -> CorrectionFindings:
    return msgspec.json.decode(text, type=CorrectionFindings)


@lru_cache(maxsize=256)
def of_student(text: str) -> StudentFindings:
    return msgspec.json.decode(text, type=StudentFindings)
