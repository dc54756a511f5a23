"""Which rows are most worth a person's label."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tracejudge.learning.examples import Example, fingerprint

RANDOM_SHARE = 0.4


@dataclass(frozen=True, slots=True)
class Picks:
    """Example ids. Labels on the `informative` ones must come back as `chosen`."""

    random: list[str]
    informative: list[str]


def worth_labelling(
    candidates: Sequence[Sequence[Example]],
    labelled: Sequence[Example] = (),
    count: int = 50,
    *,
    seed: int | None = None,
) -> Picks:
    """A plain random share, and then the rows that would teach most.

    `candidates` holds, for each question, judged examples that have no label yet; one row has the
    same id under every question. The informative rows take turns among the questions and among the
    judge's answers, least sure first, so that a rare answer is seen too. They repeat no thread or
    state, and no state in `labelled`.
    """
    rows = {example.id: example for examples in candidates for example in examples}
    # Drawn first and from every row, or it would be a sample of the easy ones.
    drawn = random.Random(seed).sample(list(rows), min(len(rows), math.ceil(count * RANDOM_SHARE)))
    seen: set[object] = {fingerprint(e.state) for e in (*labelled, *map(rows.__getitem__, drawn))}
    informative: list[str] = []
    for example in _in_turns(candidates):
        if len(drawn) + len(informative) >= count:
            break
        ties = {fingerprint(example.state), example.thread} - {None}
        if seen.isdisjoint(ties):
            seen |= ties
            informative.append(example.id)
    return Picks(drawn, informative)


def _in_turns(candidates: Sequence[Sequence[Example]]) -> list[Example]:
    turns: defaultdict[int, list[Example]] = defaultdict(list)
    for examples in candidates:
        taken: Counter[int | None] = Counter()
        ranked = []
        for example in sorted(examples, key=_margin):
            ranked.append((taken[example.answer], example))
            taken[example.answer] += 1
        for turn, (_, example) in enumerate(sorted(ranked, key=lambda pair: pair[0])):
            turns[turn].append(example)
    return [example for turn in turns.values() for example in turn]


def _margin(example: Example) -> float:
    """How far the likeliest outcome leads. A row with no answer comes last."""
    first, second, *_ = *sorted(example.judged or (2.0,), reverse=True), 0.0
    return first - second
