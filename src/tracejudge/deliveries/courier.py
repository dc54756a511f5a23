"""Claims due deliveries, sends them, and records how that went."""

import logging

from tracejudge.access.vault import Vault
from tracejudge.deliveries import sending
from tracejudge.deliveries.editing import address_of
from tracejudge.domain.deliveries import NotDelivered
from tracejudge.domain.errors import Invalid
from tracejudge.monitoring import metrics
from tracejudge.outbound.client import Client
from tracejudge.store import schema
from tracejudge.store.database import Database
from tracejudge.store.deliveries import deliveries, outbox
from tracejudge.store.deliveries.outbox import Attempt, Claimed
from tracejudge.store.leases import lease_of
from tracejudge.work.holder import Holder
from tracejudge.work.loop import POLL_SECONDS, Loop

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._client = Client()
        self._unrecorded: list[Attempt] = []
        self._holder = Holder(database, schema.deliveries.deliveries)
        self._loop = Loop(self._step, every=POLL_SECONDS, gather=0.005)
        database.listen("deliveries", self._loop.wake)

    async def run(self) -> None:
        pruner = Loop(self._prune, every=600)
        try:
            await self._holder.work(self._loop.run, pruner.run, settle=self._record)
        finally:
            await self._client.close()

    async def _step(self) -> None:
        await self._record()
        if ready := await self._database.read(outbox.ready):
            write = self._database.write(outbox.claim, ready)
            for claimed in await self._holder.claim(write, lambda got: [c.delivery for c in got]):
                self._holder.start(self._attempt(claimed))

    async def _attempt(self, claimed: Claimed) -> None:
        failure = None
        try:
            address = address_of(self._vault, claimed.destination)
            await sending.send(self._client, address, claimed.delivery.id, claimed.body)
        except NotDelivered as error:
            failure = error
        except Invalid as error:
            failure = NotDelivered(str(error))
        except Exception as error:
            # With no traceback, whose message might quote the address.
            log.error("Delivery %s failed with %s", claimed.delivery.id, type(error).__name__)
            failure = NotDelivered(f"Sending failed: {type(error).__name__}.")
        metrics.count_delivery(claimed.destination.kind, failed=failure is not None)
        self._unrecorded.append(Attempt(claimed, failure))
        self._loop.wake()

    async def _record(self) -> None:
        if batch := self._unrecorded[:]:
            await self._database.write(outbox.record, batch)
            del self._unrecorded[: len(batch)]
            self._holder.drop(lease_of(attempt.claimed.delivery) for attempt in batch)

    async def _prune(self) -> bool:
        if pks := await self._database.read(deliveries.outlived):
            await self._database.write(deliveries.prune, pks)
        return bool(pks)
