"""Destinations. No export or difference shows their secrets."""

from pydantic import ValidationError
from sqlalchemy import Connection

from tracejudge.deliveries import editing
from tracejudge.domain.destinations import Address, Destination
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.validation import describe
from tracejudge.manifests import headers
from tracejudge.manifests.headers import Placeholders
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.named_entries import DestinationEntry
from tracejudge.store.deliveries import destinations


class Destinations(Kind[DestinationEntry, Destination]):
    section, noun = "destinations", "destination"
    deletion_note = "Its deliveries go with it, and those that are pending are never sent."
    is_for_admins = True

    def stored(self) -> dict[str, Destination]:
        return {each.id: each for each in self.scene.inventory.destinations}

    def entry_of(self, stored: Destination) -> DestinationEntry:
        outline = stored.outline
        return DestinationEntry.model_construct(
            name=stored.name,
            kind=stored.kind,
            severity=outline.severity or "error",
            recipients=outline.recipients,
        )

    def exported(self, stored: Destination, placeholders: Placeholders) -> JsonObject:
        """Another server makes a signing secret of its own, so none is asked for."""
        address = self._address_of(stored)
        fields = {"kind": stored.kind} | self.entry_of(stored).fields()
        for key in ("url", "routing_key"):
            if getattr(address, key):
                fields[key] = placeholders.new(stored.name, key)
        if address.headers:
            fields["headers"] = {key: placeholders.new(stored.name, key) for key in address.headers}
        return fields

    def compared(
        self, entry: DestinationEntry, stored: Destination | None
    ) -> tuple[JsonObject, JsonObject]:
        editing.checked_name(entry.name)
        before = self._address_of(stored) if stored else None
        after = self._wanted(entry, before)
        return _shown(before, before) if before else {}, _shown(after, before or after)

    def save(
        self, connection: Connection, step: Step[DestinationEntry, Destination], estimate: int
    ) -> str:
        vault, stored = self.scene.workspace.vault, step.stored
        address = self._wanted(step.entry, self._address_of(stored) if stored else None)
        id = stored.id if stored else None
        return editing.save(connection, vault, step.entry.name, address, id).id

    def delete(self, connection: Connection, id: str) -> None:
        destinations.delete(connection, id)

    def _address_of(self, stored: Destination) -> Address:
        return editing.stored_address(self.scene.workspace.vault, stored)

    def _wanted(self, entry: DestinationEntry, stored: Address | None) -> Address:
        variables = self.scene.variables
        written = {key: text for key in headers.SECRETS if (text := getattr(entry, key))}
        texts = [*written.values(), *(entry.headers or {}).values()]
        # Right or wrong, so that a difference does not confirm a guess.
        if not self.scene.is_admin and any(headers.is_given(text, variables) for text in texts):
            raise Invalid("Only an admin can give a destination's URL, headers or keys.")
        kept = stored.model_dump(exclude_none=True) if stored else {}
        fields: JsonObject = entry.model_dump(include={"kind", "severity", "recipients"})
        fields |= headers.substituted(
            {"url": entry.url} if entry.url else {}, kept, variables, "the key"
        )
        if stored and fields.get("url", stored.url) != stored.url:
            kept = {"signing_secret": stored.signing_secret}
        fields = headers.substituted(written, kept, variables, "the key") | fields
        if entry.headers is not None:
            kept_headers = kept.get("headers", {})
            fields["headers"] = headers.substituted(entry.headers, kept_headers, variables)
        try:
            return editing.completed(Address(**fields), stored)
        except ValidationError as error:
            raise Invalid(describe(error.errors())) from None


def _shown(address: Address, before: Address) -> JsonObject:
    fields = {"kind": address.kind} | address.model_dump(exclude_defaults=True)
    secrets = {key: fields[key] for key in headers.SECRETS if key in fields}
    fields |= headers.hidden(secrets, {key: getattr(before, key) or "" for key in secrets})
    if address.url:
        fields["url"] = f"{address.outline.origin}/{fields['url']}"
    if address.headers:
        fields["headers"] = headers.hidden(address.headers, before.headers)
    return fields
