"""Review queues, their items and reviews."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from tracejudge.api.reference.shapes import Page, Shape
from tracejudge.api.reference.shapes.traces import Object, Run
from tracejudge.api.review.common import Status
from tracejudge.domain.review import RubricItem, Scale


class FeedbackConfig(Shape):
    id: UUID
    tenant_id: UUID
    feedback_key: str
    feedback_config: Scale
    is_lower_score_better: bool
    is_first: bool
    modified_at: datetime


class ConfiguredRubricItem(RubricItem):
    feedback_config: FeedbackConfig | None = None
    feedback_config_id: UUID | None = None


class Queue(Shape):
    id: UUID
    tenant_id: UUID
    queue_type: Literal["single"]
    name: str
    description: str | None
    rubric_instructions: str | None
    rubric_keys: list[str]
    rubric_items: list[ConfiguredRubricItem]
    num_reviewers_per_item: int
    enable_reservations: bool
    reservation_minutes: int
    assigned_reviewers: list[dict[str, str | None]]
    reviewer_access_mode: Literal["any", "assigned"]
    metadata: Object | None
    default_dataset: UUID | None
    total_runs: int
    created_at: datetime
    updated_at: datetime


class _Queued(Shape):
    added_at: datetime
    effective_added_at: datetime
    last_reviewed_time: datetime | None
    completed_by: list[str]


class QueueItem(_Queued):
    id: UUID
    queue_id: UUID
    item_type: Literal["RUN", "THREAD"]
    run_id: UUID | None = None
    thread_id: str | None = None
    project_id: UUID
    start_time: datetime
    is_reserved: bool
    source_type: Literal["API", "RULE"]
    source_rule_id: UUID | None
    origin: str


class QueueItems(Page[QueueItem]):
    previous_cursor: str | None


class QueuedRun(Run, _Queued):
    queue_run_id: UUID
    app_path: str


class Size(Shape):
    size: int


class Count(Shape):
    count: int


class Placement(Shape):
    item_type: Literal["RUN", "THREAD"]
    section: Status
    position: int
    cursor: str | None


class ItemStatus(Shape):
    queue_item_id: UUID
    is_archived: bool
    status: Literal["viewed", "completed"] | None
    override_added_at: datetime | None


class Label(Shape):
    score: float | None
    value: str | None


class Review(Shape):
    ls_user_id: str
    answer: Label


class KeyReviews(Shape):
    key: str
    state: Literal["none", "agreed", "disagreed"]
    answer: Label | None
    reviews: list[Review]
    has_final: bool
    final: Label | None
    final_set_by: str | None
    final_set_at: datetime | None


class Identity(Shape):
    identity_id: str
    """The id of an API key."""


class Completion(Identity):
    ls_user_id: str
    name: str | None
    completed_at: datetime


class Reviews(Shape):
    keys: list[KeyReviews]
    reviewers: list[Completion]


class ReviewedItem(QueueItem, Reviews):
    pass


class Reviewer(Identity):
    name: str | None
    is_on_roster: bool
    completed_count: int
    pending_count: int
    last_active_at: datetime | None
