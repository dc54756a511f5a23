"""Feedback as the LangSmith SDKs create it."""

import math
import uuid

from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback, check_key
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.ingest.values import as_name, as_object, as_time, as_uuid, shown

_JUDGE_SOURCES = ("model", "auto_eval")
_SCORE_LIMIT = 1e100  # statistics sum the squares


def read_feedback(data: JsonObject) -> Feedback:
    """The body of `POST /feedback`, which is also a `feedback.<id>` part."""
    if type(data) is not dict:
        raise Invalid(f"Feedback must be a JSON object, not {shown(data)}.")
    field = data.get
    if type(key := field("key")) is not str:
        raise Invalid("Feedback needs a `key`, as text.")
    source = as_object(field("feedback_source"), "type")
    extra = as_object(field("extra"), "extra")
    if field("error") is True:
        extra = (extra or {}) | {"error": True}
    created_at = as_time(field("created_at"), "created_at") or clock.now()
    return Feedback(
        id=as_uuid(field("id"), "id") or str(uuid.uuid4()),
        key=check_key(key),
        kind="judge" if source and source.get("type") in _JUDGE_SOURCES else "user",
        score=read_score(field("score")),
        value=field("value"),
        comment=None if field("comment") is None else as_text(field("comment")),
        correction=field("correction"),
        source=source,
        extra=extra,
        run_id=as_uuid(field("run_id"), "run_id"),
        trace_id=as_uuid(field("trace_id"), "trace_id"),
        thread_id=as_name(field("feedback_thread_id")),
        project_id=as_uuid(field("session_id"), "session_id"),
        extends_retention=field("extend_trace_retention") is not False,
        created_at=created_at,
        modified_at=as_time(field("modified_at"), "modified_at") or created_at,
    )


def read_score(score: Json) -> float | None:
    """True and false are 1 and 0."""
    if score is None:
        return None
    try:
        number = float(score)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) < _SCORE_LIMIT:
        raise Invalid(f"`score` must be a number under 1e100, true or false, not {shown(score)}.")
    # PostgreSQL refuses to square anything much smaller.
    return number if abs(number) > 1 / _SCORE_LIMIT else 0.0
