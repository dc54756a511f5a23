"""Where messages go."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid

_IN_ANY_CASE = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)

Kind: TypeAlias = Annotated[Literal["webhook", "slack", "pagerduty", "email"], _IN_ANY_CASE]
Severity: TypeAlias = Annotated[Literal["critical", "error", "warning", "info"], _IN_ANY_CASE]
Ids: TypeAlias = Annotated[tuple[str, ...], AfterValidator(lambda ids: tuple(dict.fromkeys(ids)))]
"""Destinations' ids, each once."""

KIND_NAMES: dict[Kind, str] = {
    "webhook": "Webhook",
    "slack": "Slack",
    "pagerduty": "PagerDuty",
    "email": "Email",
}
FIELDS: dict[Kind, tuple[str, ...]] = {
    "webhook": ("url", "headers", "signing_secret"),
    "slack": ("url",),
    "pagerduty": ("routing_key", "severity", "url"),
    "email": ("recipients",),
}
"""What each kind takes. It cannot do without the first."""

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"

_MAILBOX = re.compile(r"(?!.*=\?)[\w!#$%&'*+/=?^`{|}~-]+(\.[\w'+-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)
_SIGNING_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{4}){8,21}([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")


class Address(BaseModel):
    """All that it takes to reach a receiver. It is stored sealed, as a whole."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    kind: Kind = "webhook"
    url: str | None = Field(default=None, repr=False, max_length=4000)
    """A webhook's, or a Slack incoming webhook's. For PagerDuty, only outside its US region."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False, max_length=50)
    """Sent with each of a webhook's requests."""
    signing_secret: str | None = Field(default=None, repr=False)
    """Signs a webhook's requests. One is made if none is given."""
    routing_key: str | None = Field(default=None, repr=False)
    """The integration key of a PagerDuty service."""
    severity: Severity = "error"
    """Of the PagerDuty incident."""
    recipients: list[str] = Field(default_factory=list, max_length=50)
    """Email addresses."""

    @field_validator("signing_secret")
    @classmethod
    def _is_signing_secret(cls, text: str | None) -> str | None:
        if text is not None and not _SIGNING_SECRET.fullmatch(text):
            raise Invalid("A signing secret is whsec_ and then 24 to 64 bytes in base64.")
        return text

    @field_validator("routing_key")
    @classmethod
    def _is_routing_key(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"[!-~]{1,255}", text):
            raise Invalid("A routing key is one word, of 32 characters as PagerDuty makes them.")
        return text

    @field_validator("recipients")
    @classmethod
    def _are_mailboxes(cls, recipients: list[str]) -> list[str]:
        for text in recipients:
            if len(text) > 254 or not _MAILBOX.fullmatch(text):
                raise Invalid(f"{text[:254]!r} is not an email address such as ops@example.com.")
        return list(dict.fromkeys(recipients))

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for name in self.model_dump(include=set(Address.model_fields), exclude_defaults=True):
            if name not in ("kind", *FIELDS[self.kind]):
                raise Invalid(f"A destination of the kind {self.kind} has no `{name}`.")
        return self

    @property
    def endpoint(self) -> str:
        return self.url or (PAGERDUTY_URL if self.kind == "pagerduty" else "")

    @property
    def outline(self) -> "Outline":
        parts = urlsplit(self.endpoint)
        return Outline(
            origin=f"{parts.scheme}://{parts.netloc}".lower() if self.endpoint else None,
            header_names=sorted(self.headers),
            severity=self.severity if self.kind == "pagerduty" else None,
            recipients=self.recipients,
        )


class Outline(BaseModel):
    """As much of an address as every reader may see. A URL's path is often its password."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    origin: str | None
    header_names: list[str]
    severity: Severity | None
    recipients: list[str]


@dataclass(frozen=True, slots=True)
class Destination:
    pk: int
    id: str
    name: str
    kind: Kind
    outline: Outline
    sealed_address: str = field(repr=False)
    failures: int
    """How many times in a row the receiver could not be reached."""
    paused_until: Micros
    last_error: str | None
    """None once a message has arrived."""
    last_delivered_at: Micros | None
    created_at: Micros
    updated_at: Micros

    @property
    def kind_name(self) -> str:
        return KIND_NAMES[self.kind]

    @property
    def trouble(self) -> str | None:
        """For the pages of what sends to it, which would otherwise look well."""
        return self.last_error and f"The destination '{self.name}' is failing. {self.last_error}"

    @property
    def target(self) -> str:
        return self.outline.origin or ", ".join(self.outline.recipients)
