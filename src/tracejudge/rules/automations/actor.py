"""Claims automations' due work and carries it out. It waits for no judge and no receiver."""

import logging

from tracejudge.domain.errors import Overloaded
from tracejudge.domain.evaluations import Evaluation
from tracejudge.domain.rules import Automation
from tracejudge.rules.automations import steps
from tracejudge.rules.workspace import Workspace
from tracejudge.store import schema
from tracejudge.store.judging import queue, rules
from tracejudge.store.leases import Lease, lease_of
from tracejudge.work.holder import Holder
from tracejudge.work.loop import POLL_SECONDS, Loop

log = logging.getLogger(__name__)

AT_ONCE = 200
"""Ingest waits while they are written."""


class Actor:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = workspace.database
        self._holder = Holder(self._database, schema.evaluations)
        self._in_hand: list[Lease] = []
        self._loop = Loop(self.step, every=POLL_SECONDS, gather=0.02)
        self._database.listen("automations", self._loop.wake)

    async def run(self) -> None:
        await self._holder.work(self._loop.run)

    async def step(self) -> None:
        if self._in_hand:  # the database failed during the step before
            await self._holder.give_back()
            self._let_go()
        due, next_at = await self._database.read(queue.outlook, of_automations=True)
        self._loop.wake_at(next_at)
        if not due:
            return
        automations = await self._database.read(rules.enabled_automations, list(due))
        demand = queue.Demand([(each, due[each.pk]) for each in automations], AT_ONCE)
        write = self._workspace.claims.take([demand])
        (shares,) = await self._holder.claim(write, queue.evaluations_in)
        self._in_hand = [lease_of(entry) for entry in queue.evaluations_in([shares])]
        for automation, claimed in shares:
            await self._work_on(automation, claimed)
        self._let_go()
        if shares:
            self._loop.wake()  # there may be more, which a rest for ingest goes before

    def _let_go(self) -> None:
        self._holder.drop(self._in_hand)
        self._workspace.claims.let_go(self._in_hand)
        self._in_hand = []

    async def _work_on(self, automation: Automation, claimed: list[Evaluation]) -> None:
        """A run that cannot be acted on is found, and fails alone."""
        links, settle_time = self._workspace.links, self._workspace.settle_time
        try:
            plan = await self._database.read(steps.prepare, links, automation, claimed, settle_time)
            await self._database.write(steps.carry_out, plan)
        except Overloaded:
            raise
        except Exception as error:
            if len(claimed) > 1:
                for entry in claimed:
                    await self._work_on(automation, [entry])
                return
            log.exception("Automation %s failed on entry %s", automation.id, claimed[0].pk)
            failure = steps.ended("failed", "internal", f"Acting failed: {type(error).__name__}.")
            plan = steps.Plan(automation, claimed, columns={claimed[0].pk: failure})
            await self._database.write(steps.carry_out, plan)
