"""One encryption key for a whole installation. A process that has another does not start."""

from itertools import chain

from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.store import bulk
from tracejudge.store.access import sealed


def _opens(vault: Vault, value: str) -> bool:
    try:
        vault.unseal(value)
    except Invalid:
        return False
    return True


def fits(connection: Connection, vault: Vault) -> bool:
    """Whether `vault` has the installation's key, or may give it one."""
    witness = sealed.witness(connection)
    if witness and _opens(vault, witness):
        return True
    stored = list(chain.from_iterable(sealed.values(connection).values()))
    if not witness:
        return not stored or any(_opens(vault, value) for value in stored)
    # A container with no volume has a new key at each start, which does no harm until it is used.
    return not stored and sealed.is_alone(connection)


def unreadable(connection: Connection, vault: Vault) -> str:
    """Such as "2 in secrets, 1 in destinations". Empty if `vault` opens all that is stored."""
    stored = sealed.values(connection)
    counts = {table: sum(not _opens(vault, v) for v in values) for table, values in stored.items()}
    return ", ".join(f"{n} in {table.replace('_', ' ')}" for table, n in counts.items() if n)


def wrong_key(source: str) -> Conflict:
    return Conflict(
        f"The key in {source} is not the one that this database's secrets are encrypted with. "
        "Give every process the same TRACEJUDGE_ENCRYPTION_KEY, or the same encryption.key. "
        "If that key is lost, run `tracejudge replace-key`."
    )


def join(connection: Connection, vault: Vault, source: str) -> None:
    """The first process to start decides the key. `source` says where this one's is from."""
    bulk.take_turns(connection, "encryption key")
    if not fits(connection, vault):
        raise wrong_key(source)
    adopt(connection, vault)


def adopt(connection: Connection, vault: Vault) -> None:
    sealed.put_witness(connection, vault.seal("tracejudge"))


def replace(connection: Connection, vault: Vault) -> None:
    """Headers that cannot be read would keep their rule or endpoint from being edited."""
    stored = chain.from_iterable(sealed.values(connection).values())
    sealed.clear_optional(connection, [each for each in stored if not _opens(vault, each)])
    adopt(connection, vault)
