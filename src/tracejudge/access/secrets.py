"""Provider secrets: stored encrypted, each tied to the hosts that it may be sent to."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection

from tracejudge.access.vault import Vault
from tracejudge.domain import jsontext
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.store.access import access
from tracejudge.store.database import Database
from tracejudge.store.snapshot import Snapshot

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_HOST = re.compile(r"(https?://)?([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/\S*)?", re.IGNORECASE)
_VALUE = re.compile(r"[ -~]{1,8000}")


@dataclass(frozen=True, slots=True)
class Secret:
    name: str
    hosts: tuple[str, ...]
    sealed_value: str
    updated_at: Micros


class Secrets:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._by_name = Snapshot(database, _load, "judges")

    async def all(self) -> dict[str, Secret]:
        return await self._by_name.get()

    def reveal(self, secret: Secret) -> str:
        return str(self._vault.unseal(secret.sealed_value))

    async def put(self, name: str, value: str, hosts: list[str]) -> None:
        """The value is always given anew, so that nobody ties a key they do not know to a host."""
        if not _NAME.fullmatch(name):
            raise Invalid("A secret's name is letters, digits and underscores: MY_API_KEY.")
        if not _VALUE.fullmatch(value := value.strip()):
            raise Invalid("A secret's value is one line of printable ASCII, and cannot be empty.")
        if not all(map(_HOST.fullmatch, hosts)):
            raise Invalid(
                "Give each host as a name, name:port or URL. Wildcards are not supported."
            )
        sealed = self._vault.seal(value)
        await self._database.write(access.put_secret, name, sealed, jsontext.dumps(hosts))

    async def delete(self, name: str) -> None:
        await self._database.write(access.delete_secret, name)


def _load(connection: Connection) -> dict[str, Secret]:
    return {
        row.name: Secret(
            row.name, tuple(jsontext.loads(row.hosts)), row.sealed_value, row.updated_at
        )
        for row in access.all_secrets(connection)
    }
