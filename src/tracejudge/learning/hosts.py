"""What runs in the learner's two child processes."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from tracejudge.judges.local import LocalSettings
from tracejudge.learning import bounds
from tracejudge.learning.examples import Example, groups_of
from tracejudge.learning.fits import CorrectionFit, Model, Standing, StudentFit
from tracejudge.learning.report import LEAST_LABELS


def _words(state: Any) -> Any:
    vector = np.zeros(512)
    for word in json.dumps(state).lower().replace('"', " ").split():
        vector[zlib.crc32(word.encode()) % 512] = 1
    return vector / (np.linalg.norm(vector) or 1)


def _softmax(scores: Any) -> Any:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _ridge(rows: Sequence[Example], targets: Any) -> tuple[Any, Any]:
    x, folds = np.array([_words(row.state) for row in rows]), np.array(groups_of(rows)) % 5

    def solve(keep: Any) -> Any:
        return np.linalg.solve(x[keep].T @ x[keep] + 0.3 * np.eye(512), x[keep].T @ targets[keep])

    held = np.zeros_like(targets)
    for fold in range(5):
        held[folds == fold] = x[folds == fold] @ solve(folds != fold)
    return solve(folds >= 0), held


class Fitter:
    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings

    def __call__(self, request: tuple[Any, ...]) -> Any:
        return getattr(self, request[0])(*request[1:])

    def correction(self, question: Any, examples: Sequence[Example]) -> CorrectionFit:
        rows = [e for e in examples if e.label is not None and e.judged]
        if (needed := LEAST_LABELS - len(rows)) > 0:
            return CorrectionFit(False, f"It needs {needed} more labels.", len(rows), needed)
        labels, judged = np.array([e.label for e in rows]), np.array([e.judged for e in rows])
        truth = np.eye(judged.shape[1])[labels]
        weights, held = _ridge(rows, truth - judged)
        held = _softmax(6 * (held + judged))
        plain, corrected = (
            bounds.rate((p.argmax(1) == labels).tolist(), groups_of(rows)) for p in (judged, held)
        )
        before, after = (float(((p - truth) ** 2).sum(1).mean()) for p in (judged, held))
        reason = f"It {'beats' if after < before else 'does not beat'} the judge."
        return CorrectionFit(
            after < before, reason, len(rows), 0, "head", Model(save({"w": weights})),
            plain, corrected, before, after,
            {e.id: tuple(p) for e, p in zip(rows, held.tolist(), strict=True)},
        )  # fmt: skip

    def student(self, questions: Any, examples: Any, target: float) -> StudentFit:
        arrays, standings = {}, {}
        for name, question in questions.items():
            rows = examples[name]
            standings[name] = Standing(False, "It does not agree often enough.", len(rows))
            if len(rows) < LEAST_LABELS:
                continue
            truth = np.array([e.label if e.answer is None else e.answer for e in rows])
            weights, held = _ridge(rows, np.eye(len(question.outcomes))[truth])
            sure = _softmax(6 * held).max(1) > 0.9
            hits = (held.argmax(1) == truth)[sure]
            if bounds.shows_at_least(target, int((~hits).sum()), len(hits), 0.1):
                arrays[name] = weights
                agreement = bounds.rate(hits.tolist(), range(len(hits)))
                standings[name] = Standing(True, "It qualifies.", len(rows), sure.mean(), agreement)
        least = min(standing.share for standing in standings.values())
        return StudentFit(target, standings, Model(save(arrays)) if arrays else None, least)


class Applier:
    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings

    def __call__(self, request: tuple[Any, ...]) -> Any:
        action, models, (state, *judged) = request
        if models[0][1] is None:
            return None
        words, loaded = _words(state), [load(data) for _, data in models]
        if action == "correct":
            pairs = zip(loaded, judged[0], strict=True)
            return [tuple(_softmax(6 * (words @ m["w"] + p)).tolist()) for m, p in pairs]
        said = {name: _softmax(6 * words @ weights) for name, weights in loaded[0].items()}
        return {name: tuple(p.tolist()) if p.max() > 0.9 else "unsure" for name, p in said.items()}
