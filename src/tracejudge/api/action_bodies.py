"""An automation's actions as LangSmith's requests spell them."""

from typing import Self

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from tracejudge.access.keys import Role
from tracejudge.access.vault import Vault
from tracejudge.api.routing import Id
from tracejudge.deliveries.editing import find_or_create
from tracejudge.domain.automations import MAX_DESTINATIONS, Actions
from tracejudge.domain.destinations import Address
from tracejudge.domain.errors import Invalid
from tracejudge.store.deliveries import destinations

TARGETS = {
    "add_to_annotation_queue_id": "queue_id",
    "add_to_dataset_id": "dataset_id",
    "evaluator_id": "evaluator_id",
}
SWITCHES = {
    "add_to_dataset_prefer_correction": "prefer_correction",
    "include_trace_text": "include_text",
    "extend_only": "extend_retention",
    "extend_annotation_queue_trace_retention": "queue_extends_retention",
    "extend_dataset_trace_retention": "dataset_extends_retention",
    "extend_webhook_trace_retention": "webhook_extends_retention",
}


class Webhook(BaseModel):
    """A saved destination, or an address. A rule is read with both, and can be sent back so."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    destination_id: Id | None = None
    url: str | None = None
    headers: dict[str, str] | None = None

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not self.destination_id and not self.url:
            raise Invalid("A webhook needs a `url` or a `destination_id`.")
        if self.destination_id and self.headers:
            raise Invalid("A saved destination's headers are changed on the destination.")
        return self

    def saved(self, connection: Connection, vault: Vault) -> str:
        if self.destination_id:
            known = destinations.search(connection, [self.destination_id])
            if known and self.url not in (None, known[0].target):
                raise Invalid("To send to another `url`, leave out `destination_id`.")
            return self.destination_id
        address = Address(url=self.url, headers=self.headers or {})
        return find_or_create(connection, vault, address).id


class ActionFields(BaseModel):
    """What is left out keeps its present value. Null removes a target."""

    add_to_annotation_queue_id: Id | None = None
    add_to_dataset_id: Id | None = None
    add_to_dataset_prefer_correction: bool | None = None
    webhooks: list[Webhook] | None = Field(default=None, max_length=MAX_DESTINATIONS)
    include_trace_text: bool | None = None
    evaluator_id: Id | None = None
    extend_only: bool | None = None
    extend_annotation_queue_trace_retention: bool | None = None
    extend_dataset_trace_retention: bool | None = None
    extend_webhook_trace_retention: bool | None = None

    @property
    def other_actions(self) -> list[str]:
        """The fields that ask for something besides an evaluator."""
        names = "add_to_annotation_queue_id", "add_to_dataset_id", "webhooks", "extend_only"
        return [name for name in names if getattr(self, name)]

    def check_role(self, request: Request) -> None:
        has_address = any(not webhook.destination_id for webhook in self.webhooks or ())
        if has_address and request.auth.role != Role.ADMIN:
            raise HTTPException(
                403, "Only an admin can give a webhook's `url`. Give a saved `destination_id`."
            )

    def actions(self, connection: Connection, vault: Vault, current: Actions | None) -> Actions:
        """It saves the addresses that are spelt out, so it belongs in the rule's transaction."""
        said, values = self.model_fields_set, dict(current or {})
        values |= {ours: getattr(self, name) for name, ours in TARGETS.items() if name in said}
        for name, ours in SWITCHES.items():
            if (is_on := getattr(self, name)) is not None:
                values[ours] = is_on
        if "webhooks" in said:
            values["destination_ids"] = [w.saved(connection, vault) for w in self.webhooks or ()]
        return Actions.model_validate(values)
