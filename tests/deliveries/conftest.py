import asyncio
import uuid
from contextlib import asynccontextmanager, suppress

import pytest

from tests.receivers import Receiver
from tracejudge.access.vault import Vault
from tracejudge.deliveries import editing
from tracejudge.deliveries.courier import Courier
from tracejudge.domain.deliveries import Message
from tracejudge.domain.destinations import Address
from tracejudge.store.deliveries import deliveries


class Post:
    """Destinations and deliveries on one database, with no server."""

    def __init__(self, database):
        self.read, self.write, self._database = database.read, database.write, database
        self.vault = Vault("key")

    async def destination(self, **address):
        return await self.write(editing.save, self.vault, str(uuid.uuid4()), Address(**address))

    async def enqueue(self, destination, *keys, **fields):
        common = {"destination_id": destination.id, "source_id": "rule", "title": "Title"} | fields
        messages = [Message(key=key, payload={"key": key}, **common) for key in keys]
        await self.write(deliveries.enqueue, messages)
        return [deliveries.id_of(destination.id, key) for key in keys]

    async def get(self, id):
        return await self.read(deliveries.get, id)

    async def until(self, count, status="delivered"):
        async with asyncio.timeout(30):
            while len(await self.read(deliveries.search, status=status)) < count:  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    @asynccontextmanager
    async def courier(self):
        task = asyncio.create_task(Courier(self._database, self.vault).run())
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


@pytest.fixture
def post(database):
    return Post(database)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
