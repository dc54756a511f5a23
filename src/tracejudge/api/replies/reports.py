"""Report cards and comparisons."""

from typing import Literal

from tracejudge.api.replies import Id, Shape, Time
from tracejudge.api.replies.learning import Share
from tracejudge.api.replies.systemone import Answer


class Asking(Shape):
    status: str
    reason: str | None
    asked: int
    remaining: int | None
    cost_usd: float
    started_at: Time


class _Labelled(Shape):
    row_id: str | None = None
    run_id: Id | None = None
    url: str = ""
    thread_id: str | None = None
    project_id: Id | None = None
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
    evaluator_id: Id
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
    queue_id: Id
    url: str
    random: int
    informative: int


class StartedComparison(Shape):
    id: Id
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
    id: Id
    questions: dict[str, QuestionComparison]
