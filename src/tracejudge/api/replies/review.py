"""Review queues, their items and reviews."""

from typing import Literal

from pydantic import Field

from tracejudge.api.replies import Id, Object, Page, Shape, Time
from tracejudge.api.replies.traces import Run
from tracejudge.domain.review import RubricItem, Scale


class FeedbackConfig(Shape):
    id: Id
    tenant_id: Id
    feedback_key: str
    feedback_config: Scale
    is_lower_score_better: bool
    is_first: bool
    modified_at: Time


class ConfiguredRubricItem(Shape, RubricItem):
    feedback_config: FeedbackConfig | None = None
    feedback_config_id: Id | None = None


class Queue(Shape):
    id: Id
    tenant_id: Id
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
    default_dataset: Id | None
    total_runs: int
    created_at: Time
    updated_at: Time


class _Queued(Shape):
    added_at: Time
    effective_added_at: Time
    last_reviewed_time: Time | None
    completed_by: list[str]


class QueueItem(_Queued):
    id: Id
    queue_id: Id
    item_type: Literal["RUN", "THREAD"]
    run_id: Id | None = None
    thread_id: str | None = None
    project_id: Id
    start_time: Time
    is_reserved: bool
    source_type: Literal["API", "RULE"]
    source_rule_id: Id | None
    origin: str


class QueueItems(Page[QueueItem]):
    previous_cursor: str | None


class QueuedRun(Run, _Queued):
    queue_run_id: Id
    app_path: str


class Size(Shape):
    size: int


class Count(Shape):
    count: int


class Placement(Shape):
    item_type: Literal["RUN", "THREAD"]
    section: Literal["needs_my_review", "needs_others_review", "archived"]
    position: int
    cursor: str | None


class ItemStatus(Shape):
    queue_item_id: Id
    is_archived: bool
    status: Literal["viewed", "completed"] | None
    override_added_at: Time | None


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
    final_set_at: Time | None


class Identity(Shape):
    identity_id: str = Field(description="The id of an API key.")


class Completion(Identity):
    ls_user_id: str
    name: str | None
    completed_at: Time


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
    last_active_at: Time | None
