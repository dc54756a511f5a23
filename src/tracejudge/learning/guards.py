"""Keeps a correction from buying agreement with the rows of one outcome.

Never saying "yes" to something rare raises agreement, and makes the question useless. So each
outcome has a guard: where the judge gives that outcome, a correction may overrule it only by giving
the others more probability than the guard. A guard of 1 is never passed.
"""

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Question, Score
from tracejudge.learning.heads import Floats

MOST_LOST = 0.05
"""How far under the judge's an outcome's recall may fall, as a share of that."""
RARE = 0.5
"""An outcome is rare if it has under this much of an even share of the labels."""


def guards_for(
    question: Question, labels: NDArray[np.intp], judged: Floats, held_out: Floats
) -> Floats:
    """The lowest guards that keep each outcome's recall, given a correction's held-out answers.

    Of a score's levels only the rare ones get a guard: to mend a lean is to move between levels.
    """
    count = len(question.outcomes)
    is_rare = np.bincount(labels, minlength=count) < RARE * len(labels) / count
    judge_finds, correction_finds = (each.argmax(axis=1) == labels for each in (judged, held_out))
    guards = np.zeros(count)
    for outcome in np.flatnonzero(is_rare | (not isinstance(question, Score))):
        rows = (labels == outcome) & has_opinion(judged)
        doubts = np.sort(1 - held_out[rows & judge_finds, outcome])[::-1]
        gained = (rows & correction_finds & ~judge_finds).sum()
        # As in conformal prediction, a rare outcome's next row is taken to be lost until enough
        # rows show otherwise. So one that has no label is always left to the judge.
        may_lose = gained + int(MOST_LOST * (len(doubts) + 1)) - is_rare[outcome]
        if may_lose < len(doubts):
            guards[outcome] = 1.0 if may_lose < 0 else doubts[may_lose]
    return guards


def guarded(judged: Floats, corrected: Floats, guards: Floats) -> Floats:
    """The corrected probabilities, but the judge's own in each row that a guard holds."""
    said = judged.argmax(axis=1)
    doubts = 1 - corrected[np.arange(len(said)), said]
    is_held = (corrected.argmax(axis=1) != said) & (doubts <= guards[said]) | (guards[said] == 1)
    return np.where((is_held & has_opinion(judged))[:, None], judged, corrected)


def has_opinion(judged: Floats) -> NDArray[np.bool_]:
    """False in a row that the judge did not answer, which has `no_opinion`."""
    differs: NDArray[np.bool_] = np.ptp(judged, axis=1) > 0
    return differs
