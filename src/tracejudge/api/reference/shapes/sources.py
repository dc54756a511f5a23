"""Imported files, and connections to LangSmith."""

from datetime import datetime
from uuid import UUID

from tracejudge.api.reference.shapes import Shape
from tracejudge.domain.connections import Options


class BadRow(Shape):
    line: int
    reason: str


class Imported(Shape):
    project_id: UUID | None
    formats: list[str]
    added: int
    known: int
    bad_count: int
    bad_rows: list[BadRow]


class Connection(Options):
    id: UUID
    project_id: UUID
    project_name: str
    url: str
    workspace_id: UUID | None
    far_project_id: UUID
    far_project_name: str
    since: datetime
    read_until: datetime | None
    lag_seconds: float
    runs_read: int
    answers_written: int
    answers_waiting: int
    answers_refused: int
    answers_failed: int
    waiting_since: datetime | None
    refused_keys: dict[str, str]
    read_error: str | None
    feedback_error: str | None
    write_error: str | None
    last_failure: str | None
