"""Runs: what a sender says about one, how those pieces merge, and the stored whole."""

from hashlib import sha256

import msgspec

from tracejudge.domain.clock import SECOND, Micros
from tracejudge.domain.jsontext import Json, JsonObject

DEFAULT_PROJECT = "default"
MAX_THREAD_ID_LENGTH = 500
THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
"""The metadata keys that name a thread, strongest first."""


class RunWrite(msgspec.Struct, kw_only=True, gc=False):
    """A post, a patch, or several of them merged. None means "not said".

    Ids are UUIDs in their canonical lower-case form.
    """

    id: str
    posted: bool = False
    patched: bool = False
    project_name: str | None = None
    project_id: str | None = None
    trace_id: str | None = None
    parent_id: str | None = None
    parent_is_remote: bool | None = None
    """The parent belongs to another service, which may never send it."""
    name: str | None = None
    run_type: str | None = None
    start_time: Micros | None = None
    end_time: Micros | None = None
    example_id: str | None = None
    error: str | None = None
    tags: list[str] | None = None
    inputs: JsonObject | None = None
    outputs: JsonObject | None = None
    metadata: JsonObject | None = None
    extra: JsonObject | None = None
    """LangSmith's `extra`, less its `metadata`."""
    events: list[Json] | None = None
    serialized: JsonObject | None = None


def merge(earlier: RunWrite, later: RunWrite) -> RunWrite:
    """Combine two writes to one run, so that a post and its patch can come in either order.

    A patch outranks a post, and a post that ends the run outranks one that does not. Between
    equals, the later one wins.
    """
    is_stale = not later.patched and (
        earlier.patched or (earlier.end_time is not None and later.end_time is None)
    )
    weak, strong = (later, earlier) if is_stale else (earlier, later)
    said = {name: v for name, v in msgspec.structs.asdict(strong).items() if v is not None}
    said["posted"] = weak.posted or strong.posted
    said["patched"] = weak.patched or strong.patched
    for name in ("metadata", "extra"):
        if name in said:
            said[name] = (getattr(weak, name) or {}) | said[name]
    # The SDKs send {} for "nothing yet".
    for name in ("inputs", "outputs"):
        if not said.get(name) and getattr(weak, name) is not None:
            said.pop(name, None)
    return msgspec.structs.replace(weak, **said)


def thread_of(metadata: JsonObject | None) -> str | None:
    if metadata:
        for key in THREAD_KEYS:
            if (value := metadata.get(key)) != "" and type(value) in (str, int):
                return _indexable(str(value))
    return None


def _indexable(thread_id: str) -> str:
    """A very long id is shortened in a way that keeps it distinct."""
    if len(thread_id) <= MAX_THREAD_ID_LENGTH:
        return thread_id
    return f"{thread_id[:100]}…{sha256(thread_id.encode()).hexdigest()}"


def usage_of(write: RunWrite) -> tuple[int | None, int | None, int | None]:
    """Input, output and total tokens."""
    for holder in (write.metadata, write.outputs):
        if holder and type(usage := holder.get("usage_metadata")) is dict:
            sent, received = _count(usage.get("input_tokens")), _count(usage.get("output_tokens"))
            total = _count(usage.get("total_tokens")) or (sent or 0) + (received or 0)
            return sent, received, total
    return None, None, None


def _count(value: Json) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < 2**40 else None


class Attachment(msgspec.Struct, frozen=True):
    run_id: str
    name: str
    content_type: str
    content: bytes


class Payload(msgspec.Struct, kw_only=True):
    """The bulky part of a run, which is stored apart and loaded only when needed."""

    inputs: JsonObject | None = None
    outputs: JsonObject | None = None
    error: str | None = None
    tags: list[str] | None = None
    metadata: JsonObject | None = None
    extra: JsonObject | None = None
    events: list[Json] | None = None
    serialized: JsonObject | None = None


class Run(msgspec.Struct, kw_only=True):
    """A stored run."""

    pk: int
    id: str
    project_pk: int
    trace_id: str
    parent_id: str | None = None
    is_root: bool = True
    """It has no parent, or stands in for one that never came."""
    thread_id: str | None = None
    example_id: str | None = None
    name: str = ""
    run_type: str = "chain"
    status: str = "success"
    """`pending`, `success` or `error`."""
    start_time: Micros = 0
    end_time: Micros | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    received_at: Micros = 0
    """When the last write came, by our clock."""
    finished_at: Micros | None = None
    """When both the post and an end time had come, by our clock."""
    payload: Payload = msgspec.field(default_factory=Payload)

    @property
    def latency(self) -> float | None:
        """In seconds. The JS SDK rounds end times down, so a quick run can end before it starts."""
        return None if self.end_time is None else max(0, self.end_time - self.start_time) / SECOND
