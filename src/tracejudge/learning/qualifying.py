"""Whether a student has shown that it may answer, and above which probability.

It answers its surest states. Wider and wider shares of the held-out states are tested in order,
stopping at the first that fails, which spends no confidence on trying many. One early miss would
end such a walk, so three set out from different shares, and divide the doubt between them.

Agreement says little of a rare outcome, which a student could lose whole. So recall is bounded too:
for each class of a noul, and for the rare options or levels of any other question together. Each of
those must also meet the target on its own rows, which may be too few for a bound.

A student that fails is fitted again, and luck would let it through in the end. So all its tries
share one allowance of doubt: half for the first, a sixth for the second, a twelfth for the third.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Noul, Question
from tracejudge.learning import bounds
from tracejudge.learning.bounds import Rate
from tracejudge.learning.examples import Example, fingerprint, groups_of
from tracejudge.learning.fits import Standing
from tracejudge.learning.guards import RARE
from tracejudge.learning.heads import Floats

Mask = NDArray[np.bool_]

DOUBT = 0.1
"""The chance that luck passes a bound, in any number of tries."""

_STEPS = 50
_STARTS = (5, 15, 28)  # in steps: a student that takes under a tenth is not worth having
_CLASSES = ("yes", "no")
_MOST_NAMED = 3


def too_few(
    question: Question, examples: Sequence[Example], target: float, failed_tries: int
) -> Standing | None:
    """The standing of a student that could not qualify even if it never missed. It is no try."""
    doubt = _doubt_after(failed_tries)
    fair = [example for example in examples if not example.chosen]
    grouped = list(zip(map(_reference, fair), groups_of(fair), strict=True))
    least = bounds.rows_to_show(target, doubt / len(_STARTS)) * _STEPS // _STARTS[-1] + 1
    if (needed := least - len({group for _, group in grouped})) > 0:
        reason = f"It needs at least {needed:,} more answers, on separate threads and states."
        return Standing(False, reason, len(examples), failed_tries=failed_tries)
    least = bounds.rows_to_show(target, doubt)
    for outcomes in _watched(question, fair):
        if (seen := len({group for said, group in grouped if said in outcomes})) < least:
            reason = (
                f"The judge has said {_named(question, outcomes)} {seen:,} times, on separate "
                f"threads and states. It takes {least:,} to show that a student would find "
                f"{target:.0%} of them."
            )
            return Standing(False, reason, len(examples), failed_tries=failed_tries)
    return None


class Trial:
    """A student's probabilities on a fair sample of states that it did not learn from."""

    def __init__(
        self, question: Question, examples: Sequence[Example], chances: Floats, familiar: Mask
    ) -> None:
        self._references = np.array([_reference(example) for example in examples])
        self._agrees = chances.argmax(axis=1) == self._references
        self._sureness = np.where(familiar, chances.max(axis=1), 0.0)
        self._groups = np.array(groups_of(examples))
        firsts = {fingerprint(example.state): row for row, example in enumerate(examples)}
        self._distinct = np.isin(np.arange(len(examples)), list(firsts.values()))
        self._question = question
        self._watched = _watched(question, examples)

    def taken(self, cut: float) -> Mask:
        return (self._sureness >= cut) & (self._sureness > 0)

    def standing(
        self, target: float, examples: int, failed_tries: int = 0
    ) -> tuple[Standing, float | None]:
        """With the least probability at which it may answer, if there is one."""
        doubt = _doubt_after(failed_tries)
        shares = 1 - np.arange(_STEPS + 1) / _STEPS
        cuts = np.quantile(self._sureness[self._distinct], shares, method="lower").tolist()
        agreeing = set()
        for start in _STARTS:
            for cut in cuts[start:]:
                if not self._shows(target, self._agrees, self.taken(cut), doubt / len(_STARTS)):
                    break
                agreeing.add(cut)
        if not agreeing:
            reason = f"Even where it is surest, it has not shown {target:.0%} agreement."
            return Standing(False, reason, examples, failed_tries=failed_tries + 1), None

        # Recall only falls as the student takes more, so trying many cuts spends nothing here.
        for cut in sorted(agreeing):
            taken = self.taken(cut)
            kept = self._agrees | ~taken
            if all(self._keeps(target, kept, outcomes, doubt) for outcomes in self._watched):
                agreement = self._rate(self._agrees, taken)
                assert agreement is not None
                reason = (
                    f"On states that it did not learn from, it would answer {taken.mean():.0%}, "
                    f"and agree with the judge on {agreement.value:.1%} of those."
                )
                classes = (0, 1) if isinstance(self._question, Noul) else ()
                recall = tuple(self._rate(kept, self._references == each) for each in classes)
                standing = Standing(True, reason, examples, float(taken.mean()), agreement, recall)
                return standing, float(self._sureness[taken].min())
        lost = "both the yeses and the noes"
        if not isinstance(self._question, Noul):
            lost = f"the judge's rare answers: {_named(self._question, self._watched[0])}"
        reason = f"It has not shown that it keeps {target:.0%} of {lost}."
        return Standing(False, reason, examples, failed_tries=failed_tries + 1), None

    def _keeps(self, target: float, kept: Mask, outcomes: Sequence[int], doubt: float) -> bool:
        return self._shows(target, kept, np.isin(self._references, outcomes), doubt) and all(
            kept[self._references == outcome].mean() >= target for outcome in outcomes
        )

    def _shows(self, target: float, hits: Mask, among: Mask, doubt: float) -> bool:
        """Repeats of a state are no further evidence, but the traffic must meet the target too."""
        rows = among & self._distinct
        if not rows.any() or hits[among].mean() < target:
            return False
        size = bounds.effective_size(hits[rows].tolist(), self._groups[rows].tolist())
        return bounds.shows_at_least(target, round(size * (~hits[rows]).mean()), round(size), doubt)

    def _rate(self, hits: Mask, among: Mask) -> Rate | None:
        return bounds.rate(hits[among].tolist(), self._groups[among].tolist())


def _watched(question: Question, examples: Sequence[Example]) -> list[list[int]]:
    """Sets of outcomes, each of which needs a bound on its recall."""
    if isinstance(question, Noul):
        return [[0], [1]]
    counts = Counter(said for said in map(_reference, examples) if said is not None)
    rare = sorted(
        said for said, seen in counts.items() if seen < RARE * len(examples) / len(counts)
    )
    return [rare] if rare else []


def _named(question: Question, outcomes: Sequence[int]) -> str:
    names = _CLASSES if isinstance(question, Noul) else list(question.outcomes)
    shown = " or ".join(f'"{names[outcome]}"' for outcome in outcomes[:_MOST_NAMED])
    return shown + (" or another rare answer" if len(outcomes) > _MOST_NAMED else "")


def _doubt_after(failed_tries: int) -> float:
    return DOUBT / ((failed_tries + 1) * (failed_tries + 2))


def _reference(example: Example) -> int | None:
    """What a student must agree with: the judge, for which a label may stand in."""
    return example.label if example.answer is None else example.answer
