"""The fitted models that this process has in use. None is loaded until an evaluator needs it."""

from collections import OrderedDict
from collections.abc import Mapping

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import NotFound
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.questions import Question
from tracejudge.judges.protocol import JudgeError, JudgeInfo, NotReady
from tracejudge.learning.fits import Model
from tracejudge.learning.learner import Learner
from tracejudge.rules.learning import findings
from tracejudge.rules.learning.findings import StudentFindings, teacher_of
from tracejudge.rules.learning.panel import Panel, Student
from tracejudge.store import fits, students
from tracejudge.store.database import Database
from tracejudge.store.students import AuditState

MOST_BYTES = 256 * 2**20


class Heads:
    def __init__(self, database: Database) -> None:
        self.learner = Learner()
        self._database = database
        self._models: OrderedDict[str, Model] = OrderedDict()
        self._working: set[str] = set()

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
        try:
            model = await self._model(fit_id)
            if fit_id not in self._working:
                count = len(question.outcomes)
                await self.learner.correct("A trial.", [(model, [1 / count] * count)])
                self._working.add(fit_id)
        except (JudgeError, NotFound) as error:
            raise NotReady(f"The correction cannot be run. {error}") from None
        return model

    async def _student(
        self, evaluator_pk: int, definition: Definition, judge: JudgeInfo
    ) -> Student | None:
        """Read afresh for each batch, so that a step back holds in every process at once."""
        fit_id, since = await self._database.read(_at_work, evaluator_pk, definition)
        saves_nothing = judge.bills_per_state and len(since) < len(definition.questions)
        if not since or saves_nothing:
            return None
        try:
            return Student(fit_id, await self._model(fit_id), since)
        except NotFound:
            return None  # a refit has just replaced it

    async def _model(self, fit_id: str) -> Model:
        if fit_id not in self._models:
            model = Model(await self._database.read(fits.arrays, fit_id))
            while sum(len(each.data) for each in self._models.values()) > MOST_BYTES:
                self._models.popitem(last=False)
            self._models.setdefault(fit_id, model)
        self._models.move_to_end(fit_id)
        return self._models[fit_id]


def audits_of(
    connection: Connection, evaluator_pk: int, definition: Definition
) -> dict[str, AuditState]:
    bases = {(key, definition.basis(key)) for key in definition.questions}
    return students.audit_states(connection, evaluator_pk, bases)


def may_answer(
    found: StudentFindings, definition: Definition, audits: Mapping[str, AuditState]
) -> dict[str, Micros | None]:
    """The questions that a student qualified for, as they are now, and has not failed since."""
    return {
        key: taught.since
        for key, taught in found.questions.items()
        if taught.standing.qualified
        and key in definition.questions
        and taught.teacher == teacher_of(definition, key)
        and taught.since == (audits[key].stepped_back_at if key in audits else None)
    }


def _at_work(
    connection: Connection, evaluator_pk: int, definition: Definition
) -> tuple[str, dict[str, Micros | None]]:
    if not (fit := fits.student_of(connection, evaluator_pk)):
        return "", {}
    audits = audits_of(connection, evaluator_pk, definition)
    return fit.id, may_answer(findings.of_student(fit.findings), definition, audits)
