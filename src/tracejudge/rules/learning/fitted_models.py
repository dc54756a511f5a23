"""The fitted models that this process has in use. None is loaded until an evaluator needs it."""

import asyncio
import time
from collections import OrderedDict
from typing import NamedTuple

from tracejudge.domain.errors import UserError
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.questions import Question
from tracejudge.judges.protocol import JudgeInfo, NotReady
from tracejudge.learning.fits import Model
from tracejudge.learning.learner import Learner
from tracejudge.rules.learning import qualified
from tracejudge.rules.panel import Panel, Student
from tracejudge.store.database import Database
from tracejudge.store.learning import fits

MOST_BYTES = 128 * 2**20
RETRY_SECONDS = 30.0


class _Fault(NamedTuple):
    reason: str
    retry_at: float


class FittedModels:
    """Each model is tried before it is relied on, and one that fails is tried again aside."""

    def __init__(self, database: Database) -> None:
        self.learner = Learner()
        self._database = database
        self._working: OrderedDict[str, Model] = OrderedDict()
        self._trials: dict[str, asyncio.Task[Model | _Fault]] = {}
        self._faults: dict[str, _Fault] = {}

    async def close(self) -> None:
        for trial in self._trials.values():
            trial.cancel()
        await self.learner.close()

    async def panel(
        self, evaluator_pk: int | None, definition: Definition, judge: JudgeInfo
    ) -> Panel:
        """Raises NotReady if a correction cannot be run, before the judge is paid in vain."""
        corrections = {
            key: await self.correction(used.fit_id, definition.questions[key])
            for key, used in definition.corrections.items()
        }
        student = None
        if definition.student and evaluator_pk is not None:
            student = await self._student(evaluator_pk, definition, judge)
        return Panel(definition, self.learner, corrections, student, judge.bills_per_state)

    async def correction(self, fit_id: str, question: Question) -> Model:
        if isinstance(model := await self._model(fit_id, question), _Fault):
            raise NotReady(model.reason)
        return model

    def check(self, definition: Definition) -> None:
        """Raises NotReady, without waiting, while one of its corrections is known not to run."""
        for key, used in definition.corrections.items():
            if fault := self._fault(used.fit_id, definition.questions[key]):
                raise NotReady(fault.reason)

    def problem_with(self, fit_id: str) -> str | None:
        return self._faults[fit_id].reason if fit_id in self._faults else None

    async def _student(
        self, evaluator_pk: int, definition: Definition, judge: JudgeInfo
    ) -> Student | None:
        """Read afresh for each batch, so that a step back holds in every process at once."""
        fit_id, since = await self._database.read(qualified.at_work, evaluator_pk, definition)
        saves_nothing = judge.bills_per_state and len(since) < len(definition.questions)
        if not since or saves_nothing or isinstance(model := await self._model(fit_id), _Fault):
            return None
        return Student(fit_id, model, since)

    async def _model(self, fit_id: str, question: Question | None = None) -> Model | _Fault:
        """A correction comes with its question, and a student without."""
        if fit_id in self._working:
            self._working.move_to_end(fit_id)
            return self._working[fit_id]
        return self._fault(fit_id, question) or await asyncio.shield(self._trial(fit_id, question))

    def _fault(self, fit_id: str, question: Question | None) -> _Fault | None:
        if (fault := self._faults.get(fit_id)) and fault.retry_at <= time.monotonic():
            self._trial(fit_id, question)
        return fault

    def _trial(self, fit_id: str, question: Question | None) -> asyncio.Task[Model | _Fault]:
        if fit_id not in self._trials:
            self._trials[fit_id] = asyncio.create_task(self._try(fit_id, question))
            self._trials[fit_id].add_done_callback(lambda _: self._trials.pop(fit_id))
        return self._trials[fit_id]

    async def _try(self, fit_id: str, question: Question | None) -> Model | _Fault:
        try:
            model = Model(await self._database.read(fits.arrays, fit_id))
            if question:
                count = len(question.outcomes)
                await self.learner.correct("A trial.", [(model, [1 / count] * count)])
            else:
                await self.learner.study(model, "A trial.")
        except UserError as error:
            reason = f"The {'correction' if question else 'student'} cannot be run. {error}"
            self._faults[fit_id] = _Fault(reason, time.monotonic() + RETRY_SECONDS)
            return self._faults[fit_id]
        self._faults.pop(fit_id, None)
        while sum(len(each.data) for each in self._working.values()) > MOST_BYTES:
            self._working.popitem(last=False)
        self._working[fit_id] = model
        return model
