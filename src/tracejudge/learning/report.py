"""The report card: how often one question's answers agree with its labels."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tracejudge.domain.answers import DECIMALS, Answer
from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Noul, Question, Score
from tracejudge.learning import bounds
from tracejudge.learning.bounds import Rate
from tracejudge.learning.examples import Example, groups_of

LEAST_LABELS = 20
"""With fewer, an interval is too wide to act on and nothing is fitted."""
WANTED_MARGIN = 0.05
BINS = 10
MOST_DISAGREEMENTS = 20
FEWEST_ABOVE_THRESHOLD = 10


@dataclass(frozen=True, slots=True)
class Bin:
    """Answers of like probability: that of yes for a noul, else that of the likeliest outcome."""

    rows: int
    predicted: float
    observed: Rate


@dataclass(frozen=True, slots=True)
class Threshold:
    """The lowest cut at which the labelled rows reach the precision."""

    on: str
    """`noul`, the probability of yes; or `confidence`, as an answer states it."""
    value: float
    precision: Rate
    """It flatters a little, since the cut was picked on these rows."""
    reach: float
    """On `noul`, the share of true yeses that pass. On `confidence`, the share of all rows."""


@dataclass(frozen=True, slots=True)
class Disagreement:
    example: Example
    label: int
    answer: int
    probability: float
    """That which the judge gave to its own answer."""


@dataclass(frozen=True, slots=True)
class ReportCard:
    outcomes: tuple[str, ...]
    labels: int
    """Examples with both a label and an answer."""
    counted: int
    """Those that were not chosen. Every figure but `disagreements` comes from them."""
    labels_needed: int
    """How many more random labels it takes before the card means much. Usually 0."""
    labels_for_margin: int
    """About how many more would narrow the interval to `WANTED_MARGIN` either way."""
    agreement: Rate | None
    majority: float | None
    """The agreement of always giving the commonest label."""
    kappa: float | None
    """Cohen's: agreement beyond chance. None if labels and answers are all one outcome."""
    levels_off: float | None
    """For a score, the mean distance from the label to the answer's score."""
    confusion: tuple[tuple[int, ...], ...]
    """Counts as `confusion[label][answer]`."""
    recall: tuple[Rate | None, ...]
    precision: tuple[Rate | None, ...]
    """Both for each outcome; None where no row has it."""
    reliability: tuple[Bin, ...]
    calibration_error: float | None
    wanted_precision: float
    threshold: Threshold | None
    """None if no cut reaches `wanted_precision` with 10 rows or more."""
    disagreements: tuple[Disagreement, ...]
    """The worst first."""


@dataclass(frozen=True, slots=True)
class _Row:
    example: Example
    label: int
    answer: Answer
    winner: int
    group: int

    @property
    def agrees(self) -> bool:
        return self.label == self.winner


def report_card(
    question: Question,
    examples: Sequence[Example],
    *,
    precision: float = 0.95,
    held_out: Mapping[str, Sequence[float]] | None = None,
) -> ReportCard:
    """The judge's card or, given a fit's `held_out` answers by example id, the correction's."""
    if not 0 < precision <= 1:
        raise Invalid("The precision is a share above 0 and at most 1, such as 0.95.")
    if held_out is not None:
        examples = [replace(e, judged=tuple(held_out[e.id])) for e in examples if e.id in held_out]
    every = [
        _Row(example, example.label, Answer(question, example.judged, ""), winner, group)
        for example, group in zip(examples, groups_of(examples), strict=True)
        if example.label is not None and example.judged and (winner := example.answer) is not None
    ]
    rows = [row for row in every if not row.example.chosen]
    outcomes, agreement = range(len(question.outcomes)), _agreement(rows)
    pairs = Counter((row.label, row.winner) for row in rows)
    labels = Counter(row.label for row in rows)
    reliability = _reliability(question, rows)
    gaps = sum(part.rows * abs(part.predicted - part.observed.value) for part in reliability)
    return ReportCard(
        outcomes=tuple(question.outcomes),
        labels=len(every),
        counted=len(rows),
        labels_needed=max(0, LEAST_LABELS - len({row.group for row in rows})),
        labels_for_margin=_labels_for_margin(agreement),
        agreement=agreement,
        majority=max(labels.values()) / len(rows) if rows else None,
        kappa=_kappa(rows),
        levels_off=_levels_off(rows) if rows and isinstance(question, Score) else None,
        confusion=tuple(tuple(pairs[label, said] for said in outcomes) for label in outcomes),
        recall=tuple(_agreement([r for r in rows if r.label == o]) for o in outcomes),
        precision=tuple(_agreement([r for r in rows if r.winner == o]) for o in outcomes),
        reliability=reliability,
        calibration_error=gaps / len(rows) if rows else None,
        wanted_precision=precision,
        threshold=_threshold(question, rows, precision),
        disagreements=_worst(question, every),
    )


def _agreement(rows: Sequence[_Row]) -> Rate | None:
    return bounds.rate([row.agrees for row in rows], [row.group for row in rows])


def _labels_for_margin(agreement: Rate | None) -> int:
    if agreement is None:
        return math.ceil((bounds.Z / WANTED_MARGIN) ** 2 * 0.8 * 0.2)  # for a middling judge
    margin = (agreement.high - agreement.low) / 2
    return max(0, math.ceil(agreement.rows * ((margin / WANTED_MARGIN) ** 2 - 1)))


def _kappa(rows: Sequence[_Row]) -> float | None:
    labels = Counter(row.label for row in rows)
    by_chance = sum(labels[row.winner] for row in rows)
    room = len(rows) ** 2 - by_chance
    return (len(rows) * sum(row.agrees for row in rows) - by_chance) / room if room else None


def _levels_off(rows: Sequence[_Row]) -> float:
    return sum(map(_distance, rows)) / len(rows)


def _distance(row: _Row) -> float:
    return abs(sum(level * p for level, p in enumerate(row.answer.probabilities)) - row.label)


def _came_true(question: Question, rows: Sequence[_Row]) -> list[bool]:
    """Whether what each row's probability is about was so: a yes, or the likeliest outcome."""
    return [row.label == 0 if isinstance(question, Noul) else row.agrees for row in rows]


def _reliability(question: Question, rows: Sequence[_Row]) -> tuple[Bin, ...]:
    def probability(row: _Row) -> float:
        return row.answer.probabilities[0 if isinstance(question, Noul) else row.winner]

    bins = []
    for _, members in itertools.groupby(
        sorted(rows, key=probability), lambda row: min(int(probability(row) * BINS), BINS - 1)
    ):
        part = list(members)
        observed = bounds.rate(_came_true(question, part), [row.group for row in part])
        assert observed is not None
        bins.append(Bin(len(part), sum(map(probability, part)) / len(part), observed))
    return tuple(bins)


def _threshold(question: Question, rows: Sequence[_Row], precision: float) -> Threshold | None:
    is_noul = isinstance(question, Noul)

    def value(row: _Row) -> float:
        """Rounded as it is in feedback, so that a filter on the threshold passes these rows."""
        answer = row.answer
        return round(answer.probabilities[0] if is_noul else answer.confidence, DECIMALS)

    rows = sorted(rows, key=value, reverse=True)
    values, right = [*map(value, rows), -1.0], _came_true(question, rows)
    passing = [
        count
        for count, hits in enumerate(itertools.accumulate(right), 1)
        if count >= FEWEST_ABOVE_THRESHOLD
        and values[count] < values[count - 1]  # no cut can part equal values
        and hits / count >= precision
    ]
    if not passing:
        return None
    count = passing[-1]
    reached = bounds.rate(right[:count], [row.group for row in rows[:count]])
    assert reached is not None
    reach = reached.hits / sum(right) if is_noul else count / len(rows)
    return Threshold("noul" if is_noul else "confidence", values[count - 1], reached, reach)


def _worst(question: Question, rows: Sequence[_Row]) -> tuple[Disagreement, ...]:
    def badness(row: _Row) -> float:
        chances = row.answer.probabilities
        return _distance(row) if isinstance(question, Score) else max(chances) - chances[row.label]

    wrong = sorted((row for row in rows if not row.agrees), key=badness, reverse=True)
    return tuple(
        Disagreement(row.example, row.label, row.winner, max(row.answer.probabilities))
        for row in wrong[:MOST_DISAGREEMENTS]
    )
