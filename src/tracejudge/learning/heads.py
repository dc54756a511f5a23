"""A fitted head: from a state's views and the judge's answer to probabilities. NumPy only.

Each view has a linear model, whose output is an opinion. Each opinion, and the judge's, gives a
clue about every outcome. The outcome's logit is a weighted sum of its clues, plus a bias. One
weight serves all outcomes, so there is little to learn even for a choice of hundreds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tracejudge.learning.arrays import Arrays
from tracejudge.learning.features import Views

Floats: TypeAlias = NDArray[np.floating[Any]]

_LEAST_CHANCE = 1e-3  # an endpoint may round to 0, and no judge is as sure as that
_LEAST_OPINION = 0.02


@dataclass(frozen=True, slots=True)
class Head:
    ordered: bool
    """For a score. An opinion is then one number, a level, and not one for each outcome."""
    linear: Sequence[Floats]
    """For each view, its weights with the intercept as the last row. Empty in a calibration."""
    trust: Floats
    """The weight of each clue."""
    biases: Floats

    def chances(self, opinions: Sequence[Floats], judged: Floats | None) -> Floats:
        found = clues(opinions, judged, len(self.biases), ordered=self.ordered)
        return softmax(found @ self.trust + self.biases)

    def to_arrays(self) -> Arrays:
        linear = zip(Views._fields, self.linear, strict=False)
        return {
            "ordered": np.array([self.ordered]),
            "trust": self.trust,
            "biases": self.biases,
            **{name: weights.astype(np.float16) for name, weights in linear},
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        linear = [arrays[name] for name in Views._fields if name in arrays]
        return cls(bool(arrays["ordered"][0]), linear, arrays["trust"], arrays["biases"])


def opinions_of(views: Views, linear: Sequence[Floats]) -> list[Floats]:
    return [view @ weights[:-1] + weights[-1] for view, weights in zip(views, linear, strict=True)]


def clues(
    opinions: Sequence[Floats], judged: Floats | None, outcomes: int, *, ordered: bool
) -> Floats:
    """By row, outcome and clue. The judge's log-probabilities are the first clue."""
    found = [] if judged is None else [np.log(judged + _LEAST_CHANCE)]
    if ordered:
        # An adjacent-category model: a higher estimate raises each level over the one below.
        steps = levels(outcomes)
        estimates = [*([] if judged is None else [judged @ steps[:, None]]), *opinions]
        found += [estimate * steps for estimate in estimates]
        # Weights are never negative, so these two let the middle levels gain or lose.
        found += [np.broadcast_to(sign * steps**2, found[0].shape) for sign in (-1, 1)]
    elif opinions:
        # An opinion estimates a probability, so its logarithm parts the unlikely outcomes.
        found += [*opinions, np.log(np.maximum(opinions[0] + 1 / outcomes, 0) + _LEAST_OPINION)]
    return np.stack(found, axis=2).astype(np.float64)


def levels(outcomes: int) -> Floats:
    """A score's levels, spread evenly from -1 to 1."""
    return np.linspace(-1, 1, outcomes)


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Floats = odds / odds.sum(axis=1, keepdims=True)
    return chances
