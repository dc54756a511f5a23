"""What is drawn for traces, and for each type of feedback."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tracejudge.domain.filters import Compare, Filter
from tracejudge.domain.jsontext import as_text
from tracejudge.domain.questions import Choice, Question, Score
from tracejudge.store.charts.cells import LATENCY_EDGES, NO_BIN, SCORE_EDGES
from tracejudge.web.charts.measures import Grid, Measure, View, percentile, ratio, share, shares
from tracejudge.web.charts.parts import COLOURS, Part, commonest, none_of, series

MAX_LEVEL = 10
"""Up to here, the bins tell which whole number a score is nearest to."""


def of_traces(grid: Grid) -> dict[str, list[View]]:
    """By the title of their chart."""
    by_status = grid.by_label([label.value == "error" for label in grid.tally.labels], 2)
    traces = by_status.sum(-1)
    failed = Part("Error rate", "bad", (Compare("eq", "status", "error"),))

    bins = np.arange(len(LATENCY_EDGES))
    counts, totals = (
        grid.by_bin(bins, amounts)[..., NO_BIN + 1 :]
        for amounts in (grid.tally.count, grid.tally.total)
    )
    ended = (Compare("exists", "end_time"),)
    latencies = [
        Measure(
            f"p{p}", series(n), "duration", percentile(p, counts, totals), counts.sum(-1), ended
        )
        for n, p in enumerate((50, 99))
    ]
    return {
        "Traces": [View("Traces", "bars", [Measure("Traces", series(0), "count", traces, traces)])],
        "Latency": [View("Latency", "lines", latencies)],
        "Errors": [View("Errors", "lines", [share(failed, by_status[..., 1], traces)])],
    }


def of_feedback(grid: Grid, question: Question | None, threshold: float) -> list[View]:
    views = [*_of_scores(grid, question, threshold), *_of_values(grid, question)]
    if isinstance(question, Choice):
        views.sort(key=lambda view: view.name != "Shares")
    entries = grid.by_label([0] * len(grid.tally.labels), 1)[..., 0]
    return [*views, View("Count", "bars", [Measure("Count", series(0), "count", entries, entries)])]


def _of_values(grid: Grid, question: Question | None) -> Iterator[View]:
    counts: Counter[str | None] = Counter()
    for label, count in grid.labels:
        counts[label.value] += count
    if not counts.keys() - {None}:
        return
    options = list(question.criteria) if isinstance(question, Choice) else []
    named = commonest(counts)
    # In the question's order, an option keeps its colour from one time range to another.
    every = [*options, *sorted(set(named) - set(options))]
    named = every if len(every) <= COLOURS else sorted(named, key=every.index)
    classes = [
        Part(value or '""', series(n), (Compare("eq", "feedback_value", value),))
        for n, value in enumerate(named)
    ]
    if counts.keys() - {None, *named}:
        unnamed = (Compare("exists", "feedback_value"), *none_of("feedback_value", named))
        classes.append(Part("Other", "other", unnamed))
    places = {None: len(classes)} | {value: n for n, value in enumerate(named)}
    of_labels = [places.get(label.value, len(named)) for label in grid.tally.labels]
    by_value = grid.by_label(of_labels, len(classes) + 1)[..., :-1]
    yield View("Shares", "bars", shares(classes, by_value), top=1)


def _of_scores(grid: Grid, question: Question | None, threshold: float) -> Iterator[View]:
    occupied = np.flatnonzero(np.bincount(grid.tally.bin))
    bins = occupied[occupied != NO_BIN]
    if not len(bins):
        return
    # Only the bins in use are summed. Class 0 takes the entries with no score.
    classes = np.zeros(len(SCORE_EDGES), np.intp)
    classes[bins] = 1 + np.arange(len(bins))
    counts, totals = (
        grid.by_bin(classes, amounts)[..., 1:] for amounts in (grid.tally.count, grid.tally.total)
    )
    scored, floors = counts.sum(-1), SCORE_EDGES[bins]
    if not scored.any():
        return
    has_score = (Compare("exists", "feedback_score"),)
    mean = Measure("Mean", series(0), "number", ratio(totals.sum(-1), scored), scored, has_score)

    def distribution(cuts: list[float], names: list[str]) -> View:
        bands = [
            Part(name, f"level-{n / max(1, len(cuts)):.2f}", _between(low, high))
            for n, (name, (low, high)) in enumerate(
                zip(names, pairwise([None, *cuts, None]), strict=True)
            )
        ]
        band_of_bin = np.eye(len(bands))[np.searchsorted(cuts, floors, side="right")]
        return View("Distribution", "bars", shares(bands, counts @ band_of_bin), top=1)

    least, most = floors[[0, -1]].tolist()
    levels = question.criteria if isinstance(question, Score) else []
    if least >= 0 and most <= 1 and not levels:
        high = Part(f"At least {threshold:g}", series(1), _between(threshold, None))
        above = share(high, counts[..., floors >= threshold].sum(-1), scored)
        # Of thumbs, which are 0 or 1, the two lines would be the same.
        is_same = not question and np.array_equal(mean.values, above.values, equal_nan=True)
        yield View("Trend", "lines", [mean] if is_same else [mean, above], top=1)
        cuts = [0.2, 0.4, 0.6, 0.8]
        yield distribution(cuts, [f"{a:g} to {b:g}" for a, b in pairwise([0, *cuts, 1])])
    elif least >= 0 and most <= MAX_LEVEL and len(levels) <= MAX_LEVEL + 1:
        top = max(len(levels) - 1, int(most + 0.5))
        steps = range(0 if levels else int(least + 0.5), top + 1)
        names = [f"{n}: {as_text(levels[n])}" if n < len(levels) else f"Score {n}" for n in steps]
        if not levels and top == MAX_LEVEL:
            names[-1] += " and up"
        yield distribution([n - 0.5 for n in steps[1:]], names)
        yield View("Mean", "lines", [mean], top=top)
    else:
        yield View("Mean", "lines", [mean])
        groups = np.array_split(floors[floors != np.nextafter(1, 2)], COLOURS)
        if cuts := [float(group[0]) for group in groups if len(group)][1:]:
            inner = [f"{low:g} to {high:g}" for low, high in pairwise(cuts)]
            yield distribution(cuts, [f"Under {cuts[0]:g}", *inner, f"{cuts[-1]:g} and up"])


def _between(low: float | None, high: float | None) -> tuple[Filter, ...]:
    terms = [Compare("gte", "feedback_score", low), Compare("lt", "feedback_score", high)]
    bounds = tuple(term for term in terms if term.value is not None)
    return bounds or (Compare("exists", "feedback_score"),)
