"""How sure a measured share is. Plain Python, so that the server loads nothing for it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

Z = 1.96  # of a 95% interval


@dataclass(frozen=True, slots=True)
class Rate:
    """A share of rows, with its 95% interval."""

    hits: int
    rows: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.hits / self.rows


def rate(hits: Sequence[bool], groups: Sequence[int]) -> Rate | None:
    """Wilson's interval. Rows of one group that go together count for less than separate ones."""
    if not hits:
        return None
    share, size = sum(hits) / len(hits), effective_size(hits, groups)
    centre = share + Z**2 / (2 * size)
    margin = Z * math.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2)
    low, high = ((centre + sign * margin) / (1 + Z**2 / size) for sign in (-1, 1))
    return Rate(sum(hits), len(hits), max(0.0, min(low, share)), min(1.0, max(high, share)))


def effective_size(hits: Sequence[bool], groups: Sequence[int]) -> float:
    """How many independent rows would measure the share as well as these grouped ones do."""
    count, share = len(hits), sum(hits) / len(hits)
    residuals: dict[int, float] = dict.fromkeys(groups, 0.0)
    for hit, group in zip(hits, groups, strict=True):
        residuals[group] += hit - share
    variance = sum(residual**2 for residual in residuals.values()) / count**2
    if variance < 1e-12:  # nothing shows how far a group's rows go together, so assume fully
        return count**2 / sum(size**2 for size in Counter(groups).values())
    return min(count, share * (1 - share) / variance)


def shows_at_least(share: float, misses: int, rows: int, doubt: float) -> bool:
    """Clopper and Pearson's test: whether so few misses rule out a true share under `share`."""
    if misses >= rows * (1 - share):
        return False
    ways = math.lgamma(rows + 1)
    chance = sum(
        math.exp(
            ways
            - math.lgamma(count + 1)
            - math.lgamma(rows - count + 1)
            + count * math.log(1 - share)
            + (rows - count) * math.log(share)
        )
        for count in range(misses + 1)
    )
    return chance <= doubt


def rows_to_show(share: float, doubt: float) -> int:
    """The fewest rows, with no miss among them, that pass `shows_at_least`."""
    return math.ceil(math.log(doubt) / math.log(share))
