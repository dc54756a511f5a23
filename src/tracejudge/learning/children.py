"""What runs in the learner's two child processes."""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tracejudge.domain.questions import Content
from tracejudge.judges.local import LocalSettings
from tracejudge.judges.protocol import NotReady
from tracejudge.learning import models
from tracejudge.learning.features import Reader
from tracejudge.learning.fits import CorrectionFit, Declined, StudentFit

_MOST_LOADED_BYTES = 128 * 2**20


class Fitter:
    """It leaves half of the cores to judging."""

    def __init__(self, settings: LocalSettings) -> None:
        from tracejudge.learning import correcting, teaching  # these two load SciPy

        threads = max(1, settings.threads // 2)
        threadpool_limits(threads)
        self._reader = Reader(settings.model_copy(update={"threads": threads}))
        self._jobs: dict[str, Any] = {
            "correction": correcting.fit_correction,
            "student": teaching.fit_student,
        }

    def __call__(self, request: bytes) -> CorrectionFit | StudentFit:
        job, *arguments = pickle.loads(request)
        fit: CorrectionFit | StudentFit = self._jobs[job](self._reader, *arguments)
        return fit


class Applier:
    def __init__(self, settings: LocalSettings) -> None:
        threadpool_limits(1)  # requests already run side by side
        self._reader = Reader(settings)
        self._loaded: OrderedDict[str, tuple[models.Correction | models.Student, int]]
        self._loaded = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, request: tuple[str, list[tuple[str, bytes | None]], Sequence[Any]]) -> Any:
        """None if a model that was only named is not here."""
        action, named, arguments = request
        found = [self._model(digest, data) for digest, data in named]
        if any(model is None for model in found):
            return None
        return (self._correct if action == "correct" else self._study)(found, *arguments)

    def _correct(
        self, corrections: list[Any], state: Content, judged: Sequence[Sequence[float]]
    ) -> list[tuple[float, ...]]:
        needed = {tuple(correction.encoders) for correction in corrections} - {()}
        views = {encoders: self._reader.read([state], encoders).views for encoders in needed}
        corrected = []
        for correction, chances in zip(corrections, judged, strict=True):
            if len(chances) != len(correction.guards):
                raise NotReady("A correction was fitted to other outcomes. Fit it again.")
            rows = correction.apply(views.get(tuple(correction.encoders)), np.array([chances]))
            corrected.append(tuple(rows[0].tolist()))
        return corrected

    def _study(
        self, students: list[Any], state: Content
    ) -> dict[str, tuple[float, ...] | Declined]:
        student: models.Student = students[0]
        return student.study(self._reader.read([state], student.encoders))[0]

    def _model(self, digest: str, data: bytes | None) -> models.Correction | models.Student | None:
        with self._lock:
            if digest not in self._loaded:
                if data is None:
                    return None
                held = sum(size for _, size in self._loaded.values()) + len(data)
                while self._loaded and held > _MOST_LOADED_BYTES:
                    held -= self._loaded.popitem(last=False)[1][1]
                self._loaded[digest] = models.unpacked(data), len(data)
            self._loaded.move_to_end(digest)
            return self._loaded[digest][0]
