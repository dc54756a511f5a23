"""Which questions a student may answer now, by its last fit and the audits since."""

from collections.abc import Mapping

from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.evaluators import Definition
from tracejudge.rules.learning import findings
from tracejudge.rules.learning.findings import StudentFindings, teacher_of
from tracejudge.store.learning import fits, students
from tracejudge.store.learning.students import AuditState


def audits_of(
    connection: Connection, evaluator_pk: int, definition: Definition
) -> dict[str, AuditState]:
    bases = {(key, definition.basis(key)) for key in definition.questions}
    return students.audit_states(connection, evaluator_pk, bases)


def stepped_back_at(audits: Mapping[str, AuditState], key: str) -> Micros | None:
    return audits[key].stepped_back_at if key in audits else None


def may_answer(
    found: StudentFindings, definition: Definition, audits: Mapping[str, AuditState]
) -> dict[str, Micros | None]:
    """The questions that a student qualified for, as they are now, and has not failed since.

    Each comes with the step back that it was fitted after, if there was one.
    """
    return {
        key: taught.since
        for key, taught in found.questions.items()
        if taught.standing.qualified
        and key in definition.questions
        and taught.teacher == teacher_of(definition, key)
        and taught.since == stepped_back_at(audits, key)
    }


def at_work(
    connection: Connection, evaluator_pk: int, definition: Definition
) -> tuple[str, dict[str, Micros | None]]:
    """The id of the student's fit, and what it `may_answer`."""
    if not (fit := fits.student_of(connection, evaluator_pk)):
        return "", {}
    audits = audits_of(connection, evaluator_pk, definition)
    return fit.id, may_answer(findings.of_student(fit.findings), definition, audits)
