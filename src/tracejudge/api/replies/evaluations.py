"""What rules did, or would do."""

from typing import Literal

from pydantic import Field

from tracejudge.api.replies import Id, Object, Shape, Time
from tracejudge.domain.evaluations import Status
from tracejudge.rules.explanations import Standing


class Sample(Shape):
    run_id: Id
    thread_id: str | None
    state: str | None
    answers: dict[str, Object] = Field(
        description="By question: `score`, `value` and the feedback's metadata, or else `error`."
    )
    problem: str | None
    seconds: float | None
    input_tokens: int
    cost_usd: float


class Estimate(Shape):
    count: int | None
    cost_usd: float | None
    seconds: float | None


class RulePreview(Shape):
    samples: list[Sample]
    warnings: list[str]
    notices: list[str]
    matches_last_day: int
    matches_per_second: float
    judged_per_second: float | None
    suggested_sampling_rate: float | None
    cost_each_usd: float | None
    backfill: Estimate | None


class Outcome(Shape):
    outcome: Literal["success", "skipped", "error"]
    payload: Object


class Step(Outcome):
    action: str


class LogEntry(Shape):
    rule_id: Id
    run_id: Id | None
    thread_id: str | None
    trace_id: Id | None
    run_name: str | None
    start_time: Time | None
    end_time: Time | None
    queued_at: Time
    application_time: Time | None
    status: Status
    cause: str | None
    reason: str | None
    evaluators: Outcome | None

    evaluator_version: int | None = None
    attempts: int = 0
    seconds: float | None = None
    input_tokens: int | None = None
    cost_usd: float | None = None
    state: str | None = None

    add_to_annotation_queue: Outcome | None = None
    add_to_dataset: Outcome | None = None
    webhooks: Outcome | None = None
    extend_only: Outcome | None = None
    steps: list[Step] = Field(default=[], description="An automation's actions.")


class Week(Shape):
    week_start: Time
    evaluations: int
    input_tokens: int
    cost_usd: float


class Activity(Shape):
    counts: dict[str, int]
    causes: dict[str, dict[str, int]]
    lag_seconds: float
    weeks: list[Week]


class Retried(Shape):
    queued: int


class Backfill(Shape):
    id: Id
    backfill_from: Time
    status: Literal["running", "completed", "cancelled"]
    done: int
    total: int
    progress: float
    created_at: Time
    finished_at: Time | None


class Explanation(Shape):
    rule_id: Id
    rule_name: str
    standing: Standing
    message: str
    evaluation: LogEntry | None
