"""Fits a correction, and finds by cross-validation whether it beats the plain judge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.questions import Choice, Noul, Question, Score
from tracejudge.learning import bounds, regression
from tracejudge.learning.examples import Example, groups_of, no_opinion
from tracejudge.learning.features import Reader, Views
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, MOST_LABELS, CorrectionFit
from tracejudge.learning.heads import Floats
from tracejudge.learning.models import Correction
from tracejudge.learning.regression import Indices, Table
from tracejudge.learning.report import LEAST_LABELS

MANY_OPTIONS = 10

_FOLDS = 5
_FEWEST_OF_AN_OUTCOME = 3
_LEAST_SHARE_OF_A_LAYOUT = 0.02
_CLEAR_GAIN = 1.28  # standard errors: luck gives as much one time in ten


@dataclass(frozen=True, slots=True)
class _Lessons:
    question: Question
    labels: Indices
    judged: Floats
    answered: NDArray[np.bool_]
    """The other rows have only a label, which still teaches the first stage."""
    groups: Indices
    encoders: Sequence[str] = ()
    table: Table | None = None
    options: Views | None = None

    def fit(self, mask: NDArray[np.bool_]) -> Correction:
        question, labels, judged = self.question, self.labels[mask], self.judged[mask]
        stage, strange = regression.FirstStage([], []), np.zeros(2, dtype=bool)
        if self.table:
            layouts = np.bincount(self.table.views.layouts[mask], minlength=2)
            strange = layouts < _LEAST_SHARE_OF_A_LAYOUT * len(labels)
            stage = regression.first_stage(
                question, self.table, self.options, np.flatnonzero(mask), labels, self.groups[mask]
            )
        has, count = self.answered[mask], len(question.outcomes)
        opinions = [opinion[has] for opinion in stage.left_out]
        head = regression.blend(question, stage.linear, opinions, judged[has], labels[has])
        given = np.bincount(judged[has].argmax(axis=1), minlength=count)
        untested = (np.bincount(labels, minlength=count) == 0) & (given < _FEWEST_OF_AN_OUTCOME)
        return Correction(self.encoders, head, untested, strange)

    def held_out(self) -> Floats:
        """Both stages are fitted afresh without each fold."""
        chances = np.zeros_like(self.judged)
        for fold in regression.folds_of(self.groups, _FOLDS):
            views = Views(*(view[fold] for view in self.table.views)) if self.table else None
            chances[fold] = self.fit(~fold).apply(views, self.judged[fold])
        return chances

    def losses(self, chances: Floats) -> Floats:
        """Brier's score. For levels it is taken of the running sums, so a near miss costs less."""
        errors = chances - np.eye(chances.shape[1])[self.labels]
        if isinstance(self.question, Score):
            errors = errors.cumsum(axis=1)
        losses: Floats = (errors**2).sum(axis=1)
        return losses


def fit_correction(
    reader: Reader, question: Question, examples: Sequence[Example]
) -> CorrectionFit:
    rows = [e for e in examples if e.label is not None][-MOST_LABELS:]
    answered = np.array([e.judged is not None for e in rows], dtype=bool)
    counted = answered & np.array([not e.chosen for e in rows], dtype=bool)
    groups = np.array(groups_of(rows))
    if too_few := _too_few(rows, len(set(groups[counted]))):
        return too_few

    labels = np.array([e.label for e in rows])
    judged = np.array([e.judged or no_opinion(question) for e in rows], dtype=float)
    candidates = [_Lessons(question, labels, judged, answered, groups)]
    if len(rows) >= LABELS_FOR_A_HEAD:
        states = [example.state for example in rows]
        fine = isinstance(question, Choice) and len(question.criteria) > MANY_OPTIONS
        encoders = reader.encoders_for(states, fine=fine)
        table = Table(reader.read(states, encoders).views)
        options = regression.options_of(question, reader, encoders)
        candidates.append(replace(candidates[0], encoders=encoders, table=table, options=options))
    lessons, held_out = min(
        ((candidate, candidate.held_out()) for candidate in candidates),
        key=lambda pair: pair[0].losses(pair[1])[counted].mean(),
    )

    plain, corrected = (
        bounds.rate((chances.argmax(axis=1) == labels)[counted].tolist(), groups[counted].tolist())
        for chances in (judged, held_out)
    )
    assert plain is not None
    assert corrected is not None
    before, after = (lessons.losses(chances)[counted] for chances in (judged, held_out))
    objection = _objection(lessons, held_out, counted)
    figures = (
        f"On {plain.rows:,} labels that it did not learn from, it agrees with "
        f"{corrected.value:.0%} and the plain judge with {plain.value:.0%}."
    )
    gain = f"Its probabilities are nearer the truth.{_price(lessons, held_out)}"
    return CorrectionFit(
        offered=objection is None,
        reason=f"{figures} {objection or gain}",
        labels=len(rows),
        kind="head" if lessons.table else "calibration",
        model=lessons.fit(np.ones(len(rows), dtype=bool)).packed(),
        plain=plain,
        corrected=corrected,
        plain_loss=float(before.mean()),
        corrected_loss=float(after.mean()),
        held_out={e.id: tuple(p) for e, p in zip(rows, held_out.tolist(), strict=True) if e.judged},
    )


def _too_few(rows: Sequence[Example], separate: int) -> CorrectionFit | None:
    if (needed := LEAST_LABELS - separate) > 0:
        reason = f"It needs {needed} more label{'s' * (needed > 1)}"
        if separate < len(rows):
            reason += " on judged rows, picked at random from separate threads and states"
        return CorrectionFit(False, f"{reason}.", len(rows), needed)
    others = len(rows) - max(Counter(example.label for example in rows).values())
    if (needed := _FEWEST_OF_AN_OUTCOME - others) > 0:
        reason = f"The labels hardly differ. It needs {needed} more with another answer."
        return CorrectionFit(False, reason, len(rows), needed)
    return None


def _objection(lessons: _Lessons, held_out: Floats, counted: NDArray[np.bool_]) -> str | None:
    """Why the correction is no improvement, if it is not."""
    was, now = (chances.argmax(axis=1) == lessons.labels for chances in (lessons.judged, held_out))
    if now[counted].sum() < was[counted].sum():
        return "The plain judge does better."
    gains = (lessons.losses(lessons.judged) - lessons.losses(held_out))[counted]
    by_group = np.bincount(lessons.groups[counted], gains - gains.mean())
    if gains.sum() <= _CLEAR_GAIN * np.linalg.norm(by_group) + 1e-3 * len(gains):
        return "The gain could be luck, or is too small to matter."
    # Never saying yes to something rare raises agreement, and makes the question useless.
    for name, _, before, found in _finds(lessons, held_out):
        if 2 * found < before:
            return f"But it finds under half as many of the rows labelled {name}."
    return None


def _price(lessons: _Lessons, held_out: Floats) -> str:
    """Agreement hides a loss on something rare, which may be all that the user cares about."""
    return "".join(
        f" But of the {rows:,} labelled {name} it finds {found:,}, and the plain judge {before:,}."
        for name, rows, before, found in _finds(lessons, held_out)
        if found < 0.9 * before
    )


def _finds(lessons: _Lessons, held_out: Floats) -> Iterator[tuple[str, int, int, int]]:
    """A noul's yeses and noes: how many, and how many the judge and the correction find."""
    for outcome, name in enumerate(("yes", "no") if isinstance(lessons.question, Noul) else ()):
        rows = lessons.answered & (lessons.labels == outcome)
        said = (chances[rows].argmax(axis=1) for chances in (lessons.judged, held_out))
        before, found = (int((answers == outcome).sum()) for answers in said)
        yield name, int(rows.sum()), before, found
