"""Imported files, and connections to LangSmith."""

from tracejudge.api.replies import Id, Shape, Time
from tracejudge.domain.connections import Options


class BadRow(Shape):
    line: int
    reason: str


class Imported(Shape):
    project_id: Id | None
    formats: list[str]
    added: int
    known: int
    bad_count: int
    bad_rows: list[BadRow]


class Connection(Shape, Options):
    id: Id
    project_id: Id
    project_name: str
    url: str
    workspace_id: Id | None
    far_project_id: Id
    far_project_name: str
    since: Time
    read_until: Time | None
    lag_seconds: float
    runs_read: int
    answers_written: int
    answers_waiting: int
    answers_refused: int
    answers_failed: int
    waiting_since: Time | None
    refused_keys: dict[str, str]
    read_error: str | None
    feedback_error: str | None
    write_error: str | None
    last_failure: str | None
