"""What fitting gives back, as the server sees it: bytes to store, and figures to show."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from tracejudge.learning.bounds import Rate

LABELS_FOR_A_HEAD = 40
"""With fewer, a correction only calibrates."""
MOST_LABELS = 2000

Declined: TypeAlias = Literal["unsure", "unfamiliar", "unqualified"]
"""Why a student leaves a question to the judge."""


@dataclass(frozen=True)
class Model:
    """Plain arrays in the safetensors format, which only the child processes read.

    They are weights and averages over hashed features: no text, no vocabulary and no row's vector.
    """

    data: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True, slots=True)
class CorrectionFit:
    """One question's correction. Every figure is from rows that the fit did not see."""

    offered: bool
    """Whether it beats the plain judge."""
    reason: str
    """A sentence for the user: what it gains, or why it is not offered."""
    labels: int
    labels_needed: int = 0
    kind: Literal["calibration", "head"] | None = None
    model: Model | None = None
    """None when there were too few labels to fit."""
    plain: Rate | None = None
    corrected: Rate | None = None
    """The two agreements, on the same rows."""
    plain_loss: float | None = None
    corrected_loss: float | None = None
    """Brier scores: how far the probabilities are from the labels. Lower is better."""
    held_out: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """By example id, the corrected probabilities from a fit that did not see that example."""


@dataclass(frozen=True, slots=True)
class Standing:
    """What a student may do with one question, as shown on rows that it did not see."""

    qualified: bool
    reason: str
    examples: int
    share: float = 0.0
    """Of all states, those that it would answer."""
    agreement: Rate | None = None
    """With the judge, on those."""
    recall: tuple[Rate | None, ...] = ()
    """For a noul: of the judge's yeses, then of its noes, those that the student did not miss."""
    failed_tries: int = 0
    """Fits in a row that were tested and did not qualify. Each makes the next test stricter."""


@dataclass(frozen=True, slots=True)
class StudentFit:
    target: float
    questions: Mapping[str, Standing]
    model: Model | None = None
    """None when no question qualifies."""
    settled_share: float = 0.0
    """Of all states, those on which it would answer every question, and so save the call."""
