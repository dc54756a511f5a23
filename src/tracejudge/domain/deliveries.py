"""Outgoing messages, and when one that did not arrive is tried again."""

import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from tracejudge.domain import clock, jsontext
from tracejudge.domain.clock import Micros
from tracejudge.domain.destinations import Kind
from tracejudge.domain.jsontext import JsonObject

Status: TypeAlias = Literal["pending", "delivered", "failed"]

RETRIED_FOR = clock.DAY
KEPT_FOR = 7 * clock.DAY
LONGEST_WAIT = 10 * clock.MINUTE
"""Between two attempts at one message."""
LONGEST_PAUSE = clock.MINUTE
"""Between two attempts at a receiver that is down, however many messages wait for it."""


class Notice(BaseModel):
    """What a person is told. Every text is plain: each channel does its own escaping."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    state: Literal["firing", "recovered"]
    incident: str
    """The same for a firing and its recovery. It is PagerDuty's `dedup_key`."""
    title: str
    summary: str
    project: str
    at: Micros
    facts: dict[str, str] = {}
    links: dict[str, str] = {}
    """Our own pages, by label."""

    @property
    def headline(self) -> str:
        return f"{self.state.capitalize()}: {self.title}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    key: str
    """With the destination, it makes the delivery's id. A key that is known is not sent again."""
    destination_id: str
    source_id: str
    """The id of the automation or alert that sends it."""
    title: str
    """Names it in the list of deliveries. It holds none of a trace's text."""
    payload: JsonObject
    """What a webhook is sent."""
    notice: Notice | None = None
    """What the other kinds are sent."""
    project_pk: int | None = None
    trace_ids: Collection[str] = ()
    """The delivery is deleted with any of these traces."""
    order_key: str | None = None
    """Messages with the same key reach a destination in the order that they were stored."""

    def body_for(self, kind: Kind) -> str:
        if kind == "webhook" or self.notice is None:
            return jsontext.dumps(self.payload)
        return self.notice.model_dump_json()


@dataclass(frozen=True, slots=True)
class Delivery:
    pk: int
    id: str
    destination_id: str
    destination_name: str
    source_id: str
    title: str
    status: Status
    attempts: int
    last_error: str | None
    created_at: Micros
    last_attempt_at: Micros | None
    next_attempt_at: Micros | None


class NotDelivered(Exception):
    """Its message is shown to users, so it quotes no part of a sealed address."""

    def __init__(
        self, reason: str, *, is_final: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(reason)
        self.is_final = is_final
        """The receiver refuses this very message, and would again."""
        self.asked_wait = clock.from_seconds(min(retry_after or 0, RETRIED_FOR / clock.SECOND))


def backoff(failures: int, longest: Micros) -> Micros:
    """About 2 s after the first failure, and twice as long after each of the next."""
    return round(min(2 ** min(failures, 30) * clock.SECOND, longest) * random.uniform(0.75, 1))
