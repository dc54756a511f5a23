"""Saving destinations. Only an admin may: whoever calls these functions checks that."""

import base64
import itertools
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.domain.destinations import FIELDS, Address, Destination
from tracejudge.domain.errors import Invalid
from tracejudge.outbound.guard import check_url
from tracejudge.outbound.headers import check_headers
from tracejudge.store.deliveries import destinations

LONGEST_NAME = 100
_SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


def address_of(vault: Vault, destination: Destination) -> Address:
    return Address.model_validate(vault.unseal(destination.sealed_address))


def stored_address(vault: Vault, destination: Destination) -> Address:
    """One that was sealed with a lost key has nothing to keep, and can be given anew."""
    with suppress(Invalid):
        return address_of(vault, destination)
    return Address(kind=destination.kind)


def completed(given: Address, stored: Address | None = None) -> Address:
    """`given`, with the stored values of what it leaves out, and checked."""
    fields = given.model_dump(exclude_unset=True, exclude_none=True)
    if stored:
        _check_change(given, stored, fields)
        fields = stored.model_dump() | fields
    address = Address.model_validate(fields)
    if not getattr(address, needed := FIELDS[address.kind][0]):
        raise Invalid(f"A destination of the kind {address.kind} needs `{needed}`.")
    if address.url:
        check_url(address.url)
    # LangSmith's form offers this header, and it says what every request says anyway.
    headers = {
        name: value
        for name, value in address.headers.items()
        if (name.lower(), value.lower()) != ("content-type", "application/json")
    }
    check_headers(headers, _SIGNATURE_HEADERS)
    return address.model_copy(update={"headers": headers})


def _check_change(given: Address, stored: Address, fields: dict[str, Any]) -> None:
    if fields.get("kind", stored.kind) != stored.kind:
        raise Invalid("A destination's kind cannot change. Make a new destination.")
    if "url" in fields and given.endpoint != stored.endpoint:
        # On a shared host another path is another owner, so the whole URL counts.
        for name in ("headers", "routing_key"):
            if getattr(stored, name) and name not in fields:
                raise Invalid(f"The URL has changed, so give the {name.replace('_', ' ')} again.")


def checked_name(name: str) -> str:
    if not 0 < len(name := name.strip()) <= LONGEST_NAME or not name.isprintable():
        raise Invalid(f"A destination's name is one line of 1 to {LONGEST_NAME} characters.")
    return name


def new_signing_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def save(
    connection: Connection, vault: Vault, name: str, given: Address, id: str | None = None
) -> Destination:
    """Create a destination, or change the one with that id."""
    destinations.take_turns(connection)
    stored = stored_address(vault, destinations.get(connection, id)) if id else None
    address = completed(given, stored)
    if address.kind == "webhook" and not address.signing_secret:
        address = address.model_copy(update={"signing_secret": new_signing_secret()})
    sealed = vault.seal(address.model_dump())
    return destinations.put(connection, id, checked_name(name), address, sealed)


def find_or_create(connection: Connection, vault: Vault, given: Address) -> Destination:
    """For LangSmith's routes, where an address is spelt out in place."""
    destinations.take_turns(connection)
    address, known = completed(given), destinations.search(connection)
    ignored = set() if address.signing_secret else {"signing_secret"}
    for destination in known:
        stored = stored_address(vault, destination)
        if stored.model_dump(exclude=ignored) == address.model_dump(exclude=ignored):
            return destination
    stem = (urlsplit(address.endpoint).hostname or address.recipients[0])[: LONGEST_NAME - 10]
    names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
    taken = {destination.name for destination in known}
    return save(connection, vault, next(name for name in names if name not in taken), address)


def signing_secret_of(vault: Vault, destination: Destination) -> str:
    if not (secret := address_of(vault, destination).signing_secret):
        raise Invalid("Only a webhook's requests are signed.")
    return secret
