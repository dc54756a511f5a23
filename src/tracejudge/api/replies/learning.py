"""Corrections, students and escalation."""

from tracejudge.api.replies import Id, Shape, Time
from tracejudge.domain.learning import Escalation
from tracejudge.rules.learning.status import CorrectionState, StudentState


class Interval(Shape):
    hits: int
    rows: int
    low: float
    high: float


class Share(Interval):
    value: float


class Fit(Shape):
    id: Id
    fitted_at: Time
    offered: bool
    reason: str
    labels: int
    labels_needed: int
    kind: str | None
    plain: Interval | None
    corrected: Interval | None
    plain_loss: float | None
    corrected_loss: float | None
    models: list[str]
    stands_in: bool


class Correction(Shape):
    state: CorrectionState
    message: str
    labels: int
    labels_needed: int
    warning: str | None
    latest: Fit | None
    in_use: Fit | None


class Standing(Shape):
    qualified: bool
    reason: str
    examples: int
    share: float
    agreement: Interval | None
    recall: list[Interval | None]


class StudentQuestion(Shape):
    state: StudentState
    message: str
    standing: Standing | None
    audited: int
    agreed: int
    stepped_back_at: Time | None


class Savings(Shape):
    since: Time | None
    judge_calls: int
    calls_saved: int
    answers: int
    student_answers: int
    audit_calls: int
    saved_usd: float | None


class Student(Shape):
    is_on: bool
    target: float | None
    notice: str
    fitted_at: Time | None
    problem: str | None
    settled_share: float
    questions: dict[str, StudentQuestion]
    savings: Savings


class EscalationStatus(Shape, Escalation):
    waiting: int
    reason: str | None


class Learning(Shape):
    evaluator_id: Id
    version: int
    is_fitting: bool
    corrections: dict[str, Correction]
    student: Student
    escalation: EscalationStatus | None
    notices: list[str]
