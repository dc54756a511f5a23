"""Signing in to the web UI: sessions, and one-time links. Only a hash of each token is stored."""

import secrets

from tracejudge.access.keys import Key, Keys, digest
from tracejudge.domain import clock
from tracejudge.store.access import sign_ins
from tracejudge.store.database import Database

SESSION_LIFETIME = 14 * clock.DAY
LINK_LIFETIME = 15 * clock.MINUTE


class SignIns:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    async def start_session(self, key: Key) -> str:
        return await self._issue("session", key, SESSION_LIFETIME)

    async def identify(self, session: str) -> Key | None:
        return await self._key(
            await self._database.read(sign_ins.key_id, "session", digest(session))
        )

    async def end_session(self, session: str) -> None:
        await self._database.write(sign_ins.take, "session", digest(session))

    async def new_link(self, key: Key) -> str:
        return await self._issue("link", key, LINK_LIFETIME)

    async def use_link(self, token: str) -> Key | None:
        return await self._key(await self._database.write(sign_ins.take, "link", digest(token)))

    async def _issue(self, kind: sign_ins.Kind, key: Key, lifetime: clock.Micros) -> str:
        token = secrets.token_hex(20)
        await self._database.write(sign_ins.add, kind, digest(token), key.id, lifetime)
        return token

    async def _key(self, id: str | None) -> Key | None:
        return next((key for key in await self._keys.all() if key.id == id), None)
