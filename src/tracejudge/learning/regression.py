"""Fits a head's two stages: a ridge regression on each view, and the weights that blend them.

Ridge regression can be solved for every left-out group at once. So the blend is fitted to opinions
on rows that the first stage did not see, and learns how far each view can really be trusted.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Choice, Question, Score
from tracejudge.learning import heads
from tracejudge.learning.features import Reader, Views
from tracejudge.learning.heads import Floats, Head

Indices: TypeAlias = NDArray[np.intp]

_NOISE = 0.15  # against a view's variance, which is scaled to 1
_LEAST_VARIANCE = 0.1  # so that a view which hardly varies is not blown up
_VIEWS_OF_ONE_TEXT = 2  # meaning and wording, the views that an option's description has

# The precisions of the blend's Gaussian priors. They centre on the judge's answer as it stands.
_HOLD_ON_JUDGE = 2.0
_HOLD_ON_OTHERS = 0.1
_HOLD_ON_BIASES = 0.5  # times the number of outcomes


class Table:
    """The training rows' views, and each view's matrix of inner products between them."""

    def __init__(self, views: Views) -> None:
        self.views = views
        self.products = [view @ view.T for view in views]


@dataclass(frozen=True, slots=True)
class FirstStage:
    linear: list[Floats]
    left_out: list[Floats]
    """Each view's opinion on each row, from a fit without that row's group."""


def options_of(question: Question, reader: Reader, encoders: Sequence[str]) -> Views | None:
    """A choice's options, read as one example of each, so that every option has at least one."""
    if not isinstance(question, Choice):
        return None
    texts = [
        f"{name.replace('_', ' ')} {as_text(meaning or '')}".replace(":", "").strip()
        for name, meaning in question.criteria.items()
    ]
    return reader.read(texts, encoders).views


def first_stage(
    question: Question,
    table: Table,
    options: Views | None,
    rows: Indices,
    labels: Indices,
    groups: Indices,
) -> FirstStage:
    """`labels` and `groups` go with `rows`, which are rows of the table."""
    count = len(question.outcomes)
    is_score = isinstance(question, Score)
    codes = heads.levels(count)[:, None] if is_score else np.eye(count) - 1 / count
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)

    linear, left_out = [], []
    for number, (whole, products) in enumerate(zip(table.views, table.products, strict=True)):
        view, kernel, targets = whole[rows], products[np.ix_(rows, rows)], codes[labels]
        scale = 1 / max(kernel.diagonal().mean() - kernel.mean(), _LEAST_VARIANCE)
        if options and number < _VIEWS_OF_ONE_TEXT:
            view, targets = np.vstack([view, options[number]]), np.vstack([targets, codes])
            edge = view @ options[number].T
            kernel = np.block([[kernel, edge[: len(rows)]], [edge.T]])
        system = scale * kernel.astype(np.float64) + 1  # the 1 is the intercept's
        system[np.diag_indices_from(system)] += _NOISE
        inverse = linalg.inv(system, assume_a="pos", overwrite_a=True, check_finite=False)
        duals = inverse @ targets
        opinions = targets[: len(rows)].copy()
        for group in members.values():
            opinions[group] -= np.linalg.solve(inverse[np.ix_(group, group)], duals[group])
        weights = scale * (view.T @ duals.astype(np.float32))
        linear.append(np.vstack([weights, duals.sum(axis=0)]).astype(np.float32))
        left_out.append(opinions)
    return FirstStage(linear, left_out)


def blend(
    question: Question,
    linear: Sequence[Floats],
    opinions: Sequence[Floats],
    judged: Floats | None,
    labels: Indices,
) -> Head:
    """The likeliest weights under the priors. With no opinions, it is a calibration."""
    ordered, count = isinstance(question, Score), len(question.outcomes)
    clues = heads.clues(opinions, judged, count, ordered=ordered)
    width, truth = clues.shape[2], np.eye(count)[labels]
    centre = np.zeros(width + count)
    holds = np.r_[np.full(width, _HOLD_ON_OTHERS), np.full(count, _HOLD_ON_BIASES * count)]
    if judged is not None:
        centre[0], holds[0] = 1.0, _HOLD_ON_JUDGE

    def loss(weights: Floats) -> tuple[float, Floats]:
        chances = heads.softmax(clues @ weights[:width] + weights[width:])
        errors, pull = chances - truth, holds * (weights - centre)
        surprise = -np.log(np.maximum(chances[np.arange(len(labels)), labels], 1e-300)).sum()
        slope = np.r_[np.tensordot(errors, clues, 2), errors.sum(axis=0)]
        return surprise + pull @ (weights - centre) / 2, slope + pull

    # A clue can be useless, but a negative weight would only be fitting the noise.
    limits = [(0, None)] * width + [(None, None)] * count
    best = optimize.minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=limits).x
    return Head(ordered, linear, best[:width], best[width:])


def folds_of(groups: Indices, count: int) -> list[NDArray[np.bool_]]:
    """Masks of near equal size that part the rows, and never part a group."""
    names, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(0).permutation(len(names))
    places, loads = np.zeros(len(names), dtype=int), np.zeros(count)
    for group in sorted(shuffled, key=lambda group: -sizes[group]):
        places[group] = loads.argmin()
        loads[places[group]] += sizes[group]
    return [places[members] == fold for fold in range(min(count, len(names)))]
