"""Report cards, comparisons, corrections and students."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from tracejudge.api.reference.shapes import Shape
from tracejudge.api.reference.shapes.access import Answer
from tracejudge.api.reference.shapes.traces import Object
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
    id: UUID
    fitted_at: datetime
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


class StudentQuestion(Shape):
    state: StudentState
    message: str
    standing: Object | None
    audited: int
    agreed: int
    stepped_back_at: datetime | None


class Savings(Shape):
    since: datetime | None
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
    fitted_at: datetime | None
    problem: str | None
    settled_share: float
    questions: dict[str, StudentQuestion]
    savings: Savings


class EscalationStatus(Escalation):
    waiting: int
    reason: str | None


class Learning(Shape):
    evaluator_id: UUID
    version: int
    is_fitting: bool
    corrections: dict[str, Correction]
    student: Student
    escalation: EscalationStatus | None
    notices: list[str]


class Asking(Shape):
    status: str
    reason: str | None
    asked: int
    remaining: int | None
    cost_usd: float
    started_at: datetime


class _Labelled(Shape):
    row_id: str | None = None
    run_id: UUID | None = None
    url: str = ""
    thread_id: str | None = None
    project_id: UUID | None = None
    state: str | None
    label: str
    origin: str


class Disagreement(_Labelled):
    answer: str
    probability: float


class Bin(Shape):
    rows: int
    predicted: float
    observed: Share


class Threshold(Shape):
    on: str
    value: float
    precision: Share
    reach: float


class ReportCard(Shape):
    type: Literal["noul", "choice", "score"]
    outcomes: list[str]
    labels: int
    counted: int
    left_out: int
    labels_needed: int
    labels_for_margin: int
    is_corrected: bool
    correction_problem: str | None
    agreement: Share | None
    plain_agreement: Share | None
    majority: float | None
    kappa: float | None
    levels_off: float | None
    confusion: list[list[int]]
    recall: list[Share | None]
    precision: list[Share | None]
    reliability: list[Bin]
    calibration_error: float | None
    wanted_precision: float
    threshold: Threshold | None
    disagreements: list[Disagreement]
    sources: dict[str, int]
    unasked: int
    unanswered: dict[str, int]
    outdated_labels: int


class Report(Shape):
    evaluator_id: UUID
    version: int
    asking: Asking | None
    questions: dict[str, ReportCard]


class LabelReceipt(Shape):
    rows: int
    added: int
    changed: int
    unchanged: int
    unlabelled_rows: int
    problem_count: int
    problems: list[str]


class Drawn(Shape):
    queue_id: UUID
    url: str
    random: int
    informative: int


class StartedComparison(Shape):
    id: UUID
    status: str


class Flip(_Labelled):
    change: str
    old: Answer
    new: Answer


class QuestionComparison(Shape):
    rows: int
    old: Share | None
    new: Share | None
    verdict: str | None
    fixed: int
    broken: int
    still_wrong: int
    lost_labels: int
    unanswered: dict[str, int]
    flips: list[Flip]


class Comparison(Asking):
    id: UUID
    questions: dict[str, QuestionComparison]
