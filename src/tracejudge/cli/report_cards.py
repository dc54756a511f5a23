"""Report cards as plain text on standard error, fit for a terminal or a CI log."""

from collections.abc import Iterator, Mapping, Sequence

import typer

from tracejudge.domain.questions import Noul, Question
from tracejudge.learning.bounds import Rate
from tracejudge.learning.grades import Grades
from tracejudge.learning.report import WANTED_MARGIN, ReportCard

_WIDEST_MATRIX = 8
_MOST_LISTED = 5
_LONGEST_NAME = 40


def show(grades: Grades, cards: Mapping[str, ReportCard]) -> None:
    for name, card in cards.items():
        lines = list(_card(grades.questions[name], card))
        if count := grades.unanswered[name]:
            lines.append(f"Left out, having no answer: {count:,}")
        if count := grades.left_out[name]:
            lines.append(f"Left out, being in threads that were learnt from: {count:,}")
        body = "\n".join(f"  {line}".rstrip() for line in lines)
        typer.echo(f"\nReport card: {_name(name)}\n{body}\n", err=True)
    if grades.unreadable:
        left_out = f"Left out, having a label that cannot be read: {grades.unreadable:,}."
        typer.echo(f"{left_out} {grades.faults}", err=True)


def _card(question: Question, card: ReportCard) -> Iterator[str]:
    if not card.agreement:
        return
    names = [_name(outcome) for outcome in card.outcomes]
    yield f"Agreement: {_rate(card.agreement)}, on {card.counted:,} labels"
    if card.labels_needed:
        yield f"Too few to go by: add {card.labels_needed} more, on separate threads and states."
    elif card.labels_for_margin:
        margin = f"{100 * WANTED_MARGIN:g} points"
        yield f"About {card.labels_for_margin:,} more would narrow that to {margin} either way."
    yield f"Always giving the commonest label: {card.majority:.1%}"
    if card.kappa is not None:
        yield f"Cohen's kappa: {card.kappa:.2f}"
    if card.levels_off is not None:
        yield f"Mean distance from the label: {card.levels_off:.2f} levels"
    yield f"Calibration error: {card.calibration_error:.3f}"
    yield _threshold(card)
    yield from _confusion(card, names)
    event = "yes" if isinstance(question, Noul) else "right"
    yield from _table(
        ["Probability", "rows", f"were {event}"],
        [
            [f"{b.predicted:.2f}", f"{b.rows:,}", f"{b.observed.value:.0%}"]
            for b in card.reliability
        ],
    )
    yield from _table(
        ["Worst rows", "label", "answer", "probability"],
        [
            [_name(row.example.id), names[row.label], names[row.answer], f"{row.probability:.2f}"]
            for row in card.disagreements[:_MOST_LISTED]
        ],
    )


def _threshold(card: ReportCard) -> str:
    start, found = f"For {100 * card.wanted_precision:g}% precision:", card.threshold
    if not found:
        return f"{start} no threshold reaches it on these rows"
    passing = "true yeses" if found.on == "noul" else "rows"
    return (
        f"{start} {found.on} of at least {found.value:g} gives {_rate(found.precision)}, "
        f"and keeps {found.reach:.0%} of the {passing}"
    )


def _confusion(card: ReportCard, names: Sequence[str]) -> Iterator[str]:
    if len(names) <= _WIDEST_MATRIX:
        rows = [
            [name, *(f"{count:,}" for count in counts), f"{recall.value:.0%}" if recall else ""]
            for name, counts, recall in zip(names, card.confusion, card.recall, strict=True)
        ]
        return _table(["Label \\ answer", *names, "recall"], rows)
    mistakes = [
        (count, names[label], names[answer])
        for label, counts in enumerate(card.confusion)
        for answer, count in enumerate(counts)
        if count and answer != label
    ]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[0])[:_MOST_LISTED]
    return _table(["Most confused", "with", "rows"], [[a, b, f"{n:,}"] for n, a, b in commonest])


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    if rows:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        yield ""
        for first, *rest in (header, *rows):
            yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])


def _rate(rate: Rate) -> str:
    return f"{rate.value:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"


def _name(text: str) -> str:
    """Users' text, which must not steer the terminal."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[: _LONGEST_NAME + 1])
    return shown if len(shown) <= _LONGEST_NAME else f"{shown[: _LONGEST_NAME - 1]}…"
