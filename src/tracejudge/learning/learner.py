"""Fits and applies models in child processes, so that the caller loads no numerical library."""

import asyncio
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Content, Question, Questions
from tracejudge.judges.local import LocalSettings
from tracejudge.judges.process import ModelProcess
from tracejudge.learning.examples import Example
from tracejudge.learning.fits import CorrectionFit, Declined, Model, StudentFit

DEFAULT_TARGET = 0.95
CAPACITY = 32
"""How many states are worth applying a model to at once."""

_IDLE_SECONDS = 60.0


class Learner:
    """One child fits, a job at a time, and ends when idle. Another applies, so it never waits.

    Each starts on first use. Faults are JudgeErrors: NotReady if an encoder cannot be fetched or
    a model cannot be read, Crashed if a child dies.
    """

    def __init__(self, settings: LocalSettings | None = None) -> None:
        settings = settings or LocalSettings()
        self._fitting: ModelProcess[Any, Any] = ModelProcess(
            "Fitting", "tracejudge.learning.children:Fitter", settings
        )
        self._applying: ModelProcess[Any, Any] = ModelProcess(
            "Learning", "tracejudge.learning.children:Applier", settings, concurrency=CAPACITY
        )
        self._fits = 0
        self._resting: asyncio.Task[None] | None = None

    async def fit_correction(
        self, question: Question, examples: Sequence[Example]
    ) -> CorrectionFit:
        """From the examples that have a label. Give them oldest first: the newest are kept."""
        fit: CorrectionFit = await self._fit("correction", question, list(examples))
        return fit

    async def fit_student(
        self,
        questions: Questions,
        examples: Mapping[str, Sequence[Example]],
        target: float = DEFAULT_TARGET,
        failed_tries: Mapping[str, int] | None = None,
    ) -> StudentFit:
        """From each question's examples, oldest first. One state has one id under all of them."""
        if not 0.5 <= target < 1:
            raise Invalid("A student's target is at least 0.5 and under 1, such as 0.95.")
        lists = {name: list(examples.get(name, ())) for name in questions}
        fit: StudentFit = await self._fit("student", questions, lists, target, failed_tries)
        return fit

    async def correct(
        self, state: Content, answers: Sequence[tuple[Model, Sequence[float]]]
    ) -> list[tuple[float, ...]]:
        """Each correction applied to the judge's probabilities. The state is read once."""
        models, judged = [model for model, _ in answers], [chances for _, chances in answers]
        corrected: list[tuple[float, ...]] = await self._apply("correct", models, state, judged)
        return corrected

    async def study(self, model: Model, state: Content) -> dict[str, tuple[float, ...] | Declined]:
        """For each of a student's questions, its probabilities or why it declines."""
        said: dict[str, tuple[float, ...] | Declined] = await self._apply("study", [model], state)
        return said

    async def close(self) -> None:
        if self._resting:
            self._resting.cancel()
        await asyncio.gather(self._fitting.close(), self._applying.close())

    async def _fit(self, *request: object) -> Any:
        if self._resting:
            self._resting.cancel()
        self._fits += 1
        try:
            # Thousands of examples take long enough to pickle that the event loop would notice.
            return await self._fitting.ask(await asyncio.to_thread(pickle.dumps, request))
        finally:
            self._fits -= 1
            if not self._fits:
                self._resting = asyncio.create_task(self._rest())

    async def _rest(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await self._fitting.close()

    async def _apply(self, action: str, models: Sequence[Model], *arguments: object) -> Any:
        """Models are named by digest, and sent whole only when the child does not have them."""
        reply = await self._applying.ask((action, [(m.digest, None) for m in models], arguments))
        if reply is None:
            whole = [(model.digest, model.data) for model in models]
            reply = await self._applying.ask((action, whole, arguments))
        return reply
