"""Feedback: one key with a score or a value, on a run or a thread."""

from typing import Literal, TypeAlias

import msgspec

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject

MAX_KEY_LENGTH = 180

Kind: TypeAlias = Literal["judge", "label", "user"]
"""Who speaks: a judge, a person saying what the answer should have been, or an end user."""


class Feedback(msgspec.Struct, kw_only=True):
    id: str
    key: str
    kind: Kind = "user"
    score: float | None = None
    value: Json = None
    comment: str | None = None
    correction: Json = None
    source: JsonObject | None = None
    """LangSmith's `feedback_source`: a type, and metadata."""
    extra: JsonObject | None = None
    run_id: str | None = None
    trace_id: str | None = None
    thread_id: str | None = None
    """Set only on feedback about a whole thread."""
    revision: int | None = None
    """Of the thread, on an answer or a label that has been stored."""
    project_id: str | None = None
    created_at: Micros
    modified_at: Micros
    extends_retention: bool = False
    """Storing it moves its trace to the extended tier."""
    superseded: bool = False
    """A later answer from the same evaluator has taken its place."""

    @property
    def details(self) -> JsonObject:
        """What its sender said of where it came from."""
        details = (self.source or {}).get("metadata")
        return details if isinstance(details, dict) else {}


def check_key(key: str) -> str:
    if not key.strip():
        raise Invalid("A feedback key cannot be empty.")
    if len(key) > MAX_KEY_LENGTH:
        raise Invalid(f"The key '{key[:40]}…' is longer than {MAX_KEY_LENGTH} characters.")
    if any(character < " " for character in key):
        raise Invalid(f"The key {key!r} has a control character.")
    return key
