"""Fits a correction, and finds by cross-validation whether it beats the plain judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracejudge.domain.labels import text_of
from tracejudge.domain.questions import Choice, Question, Score
from tracejudge.learning import bounds, regression
from tracejudge.learning.examples import Example, groups_of, no_opinion
from tracejudge.learning.features import Reader, Views
from tracejudge.learning.fits import LABELS_FOR_A_HEAD, MOST_LABELS, CorrectionFit
from tracejudge.learning.guards import guarded, guards_for
from tracejudge.learning.heads import Floats
from tracejudge.learning.models import Correction
from tracejudge.learning.regression import Indices, Table
from tracejudge.learning.report import LEAST_LABELS

MANY_OPTIONS = 10

_FOLDS = 5
_FEWEST_DIFFERING_LABELS = 3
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
        """With no guards yet: those are set from its held-out answers."""
        question, labels, judged = self.question, self.labels[mask], self.judged[mask]
        stage, unknown_layouts = regression.FirstStage([], []), np.zeros(2, dtype=bool)
        if self.table:
            layouts = np.bincount(self.table.views.layouts[mask], minlength=2)
            unknown_layouts = layouts < _LEAST_SHARE_OF_A_LAYOUT * len(labels)
            stage = regression.first_stage(
                question, self.table, self.options, np.flatnonzero(mask), labels, self.groups[mask]
            )
        has, count = self.answered[mask], len(question.outcomes)
        opinions = [opinion[has] for opinion in stage.left_out]
        head = regression.blend(question, stage.linear, opinions, judged[has], labels[has])
        return Correction(self.encoders, head, np.zeros(count), unknown_layouts)

    def guards(self, unguarded: Floats, mask: NDArray[np.bool_]) -> Floats:
        return guards_for(self.question, self.labels[mask], self.judged[mask], unguarded[mask])

    def trial(self) -> "_Trial":
        """Both stages and the guards are fitted afresh without each fold."""
        folds = regression.folds_of(self.groups, _FOLDS)
        unguarded, held_out = np.zeros((2, *self.judged.shape))
        for fold in folds:
            views = Views(*(view[fold] for view in self.table.views)) if self.table else None
            unguarded[fold] = self.fit(~fold).apply(views, self.judged[fold])
        for fold in folds:
            guards = self.guards(unguarded, ~fold)
            held_out[fold] = guarded(self.judged[fold], unguarded[fold], guards)
        return _Trial(self, unguarded, held_out)

    def losses(self, chances: Floats) -> Floats:
        """Brier's score. For levels it is taken of the running sums, so a near miss costs less."""
        errors = chances - np.eye(chances.shape[1])[self.labels]
        if isinstance(self.question, Score):
            errors = errors.cumsum(axis=1)
        losses: Floats = (errors**2).sum(axis=1)
        return losses


class _Trial(NamedTuple):
    lessons: _Lessons
    unguarded: Floats
    held_out: Floats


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
    lessons, unguarded, held_out = min(
        (candidate.trial() for candidate in candidates),
        key=lambda trial: trial.lessons.losses(trial.held_out)[counted].mean(),
    )
    every = np.ones(len(rows), dtype=bool)
    correction = replace(lessons.fit(every), guards=lessons.guards(unguarded, every))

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
    verdict = objection or "Its probabilities are nearer the truth."
    return CorrectionFit(
        offered=objection is None,
        reason=f"{figures} {verdict}{_left_to_the_judge(question, correction)}",
        labels=len(rows),
        kind="head" if lessons.table else "calibration",
        model=correction.packed(),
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
    if (needed := _FEWEST_DIFFERING_LABELS - others) > 0:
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
    return None


def _left_to_the_judge(question: Question, correction: Correction) -> str:
    outcomes = np.flatnonzero(correction.guards == 1)
    if not len(outcomes):
        return ""
    others = f" or {len(outcomes) - 1} more" if len(outcomes) > 1 else ""
    named = f"'{text_of(question, outcomes[0])[:80]}'{others}"
    return f" Where the judge says {named}, its answer stands until more such labels are given."
