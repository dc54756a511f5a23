"""Destinations and deliveries."""

from tracejudge.api.replies import Id, Object, Shape, Time
from tracejudge.domain.deliveries import Status
from tracejudge.domain.destinations import Address, Kind, Outline


class DestinationChange(Address):
    name: str = ""


class Destination(Shape, Outline):
    id: Id
    name: str
    kind: Kind
    last_error: str | None
    last_delivered_at: Time | None
    created_at: Time
    updated_at: Time
    undelivered: dict[str, int] | None = None


class SigningSecret(Shape):
    signing_secret: str | None


class Tested(Shape):
    delivered: bool
    error: str | None


class Resent(Shape):
    resent: int


class Attempted(Shape):
    id: Id
    title: str
    destination_id: Id
    status: Status
    attempts: int
    last_error: str | None


class Delivery(Attempted):
    destination_name: str
    source_id: str
    created_at: Time
    last_attempt_at: Time | None
    next_attempt_at: Time | None
    payload: Object | None = None
