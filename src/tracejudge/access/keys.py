"""API keys and their roles. Only a hash of each key is stored."""

import hashlib
import secrets
import uuid
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection

from tracejudge.access.guesses import Guesses
from tracejudge.domain.clock import Micros
from tracejudge.domain.projects import check_name
from tracejudge.store.access import access
from tracejudge.store.database import Database
from tracejudge.store.snapshot import Snapshot

PRESET_ID = "preset"


class Role(StrEnum):
    ADMIN = "admin"
    MEMBER = "member"
    """Everything but keys, secrets, endpoints, retention and deleting traces."""
    REVIEWER = "reviewer"
    """Reads, and gives feedback."""
    INGEST = "ingest"
    """Sends traces and feedback, and reads nothing."""


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    name: str
    role: Role
    hint: str
    """The last few characters, to tell keys apart by."""
    created_at: Micros


def new_token() -> str:
    return f"tj_{secrets.token_hex(24)}"


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_digest = Snapshot(database, _load, "keys")
        self.guesses = Guesses()

    async def identify(self, token: str) -> Key | None:
        return (await self._by_digest.get()).get(digest(token))

    async def all(self) -> list[Key]:
        return list((await self._by_digest.get()).values())

    async def create(self, name: str, role: Role) -> str:
        """Returns the key itself, which cannot be had again."""
        token = new_token()
        await self._put(str(uuid.uuid4()), token, check_name(name), role)
        return token

    async def preset(self, token: str) -> None:
        """Accept the operator's admin key, in place of the one that they set before."""
        await self._put(PRESET_ID, token, "TRACEJUDGE_API_KEY", Role.ADMIN)

    async def revoke(self, id: str) -> None:
        await self._database.write(access.revoke_key, id)

    async def _put(self, id: str, token: str, name: str, role: Role) -> None:
        hint = token[-4:] if len(token) >= 20 else ""
        await self._database.write(
            access.put_key, id, digest(token), name=name, role=role.value, hint=hint
        )


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _load(connection: Connection) -> dict[str, Key]:
    return {
        row.digest: Key(row.id, row.name, Role(row.role), row.hint, row.created_at)
        for row in access.active_keys(connection)
    }
