"""A confusion matrix arranged for reading, which past a few outcomes means as lists."""

from typing import NamedTuple

from tracejudge.learning.bounds import Rate
from tracejudge.learning.report import ReportCard

MOST_IN_A_GRID = 10
SHADES = 5


class Cell(NamedTuple):
    label: int
    answer: int
    rows: int
    shade: int
    """From 1 to `SHADES`, by its share of the rows with this label."""


class Outcome(NamedTuple):
    place: int
    labels: int
    recall: Rate | None
    precision: Rate | None
    usual_mistake: Cell | None


class Mistakes(NamedTuple):
    fits_a_grid: bool
    cells: dict[tuple[int, int], Cell]
    """By label and answer. Empty ones are left out."""
    commonest: list[Cell]
    outcomes: list[Outcome]
    """If there are many, the most often missed come first."""


def of(card: ReportCard) -> Mistakes:
    totals = [sum(row) for row in card.confusion]
    cells = {
        (label, answer): Cell(label, answer, rows, -(-rows * SHADES // totals[label]))
        for label, row in enumerate(card.confusion)
        for answer, rows in enumerate(row)
        if rows
    }
    wrong = sorted((c for c in cells.values() if c.label != c.answer), key=lambda c: -c.rows)
    usual = {cell.label: cell for cell in reversed(wrong)}
    outcomes = [
        Outcome(place, total, card.recall[place], card.precision[place], usual.get(place))
        for place, total in enumerate(totals)
    ]
    if not (fits_a_grid := len(totals) <= MOST_IN_A_GRID):
        outcomes.sort(key=lambda each: each.recall.hits - each.labels if each.recall else 1)
    return Mistakes(fits_a_grid, cells, wrong, outcomes)
