"""Each judge's one lane in this process, shared by everything that asks it in the background."""

import time
from collections.abc import Callable

from tracejudge.judges.protocol import Judge
from tracejudge.rules.fleet_lanes import LocalLane, SharedLane
from tracejudge.rules.lane import Lane
from tracejudge.store.database import Database
from tracejudge.store.judging import shares
from tracejudge.work.loop import POLL_SECONDS, Loop

RENEW_SECONDS = 1.0


class Lanes(dict[Judge, Lane]):
    sharer: "Sharer | None" = None
    """Set while this process judges beside others."""

    def of(self, judge: Judge) -> Lane:
        if judge not in self:
            if not self.sharer:
                self[judge] = Lane(judge)
            else:
                is_local = judge.info.host is None
                self[judge] = LocalLane(judge) if is_local else self.sharer.new_lane(judge)
        self[judge].want()
        return self[judge]


class Sharer:
    """Keeps this process's share of each endpoint for as long as it has work for it."""

    def __init__(self, database: Database, on_room: Callable[[], None]) -> None:
        self._database = database
        self._on_room = on_room
        self._lanes: list[SharedLane] = []
        self._loop = Loop(self._renew, every=POLL_SECONDS, gather=0.05)
        database.listen("lanes", self._loop.wake)

    def new_lane(self, judge: Judge) -> SharedLane:
        self._lanes.append(lane := SharedLane(judge, self._loop.wake))
        return lane

    async def run(self) -> None:
        await self._loop.run()

    async def give_back(self) -> None:
        """Once no call is in flight."""
        if listed := [lane.request() for lane in self._lanes if lane.is_listed]:
            leaving = [request._replace(held=0, has_work=False) for request in listed]
            await self._database.write(shares.renew, leaving)

    async def _renew(self) -> None:
        if not (lanes := [lane for lane in self._lanes if lane.has_work or lane.is_listed]):
            return
        lease = self._database.lease_seconds
        requests, ends = [lane.request() for lane in lanes], time.monotonic() + lease
        granted = await self._database.write(shares.renew, requests)
        self._loop.wake_in(min(RENEW_SECONDS, lease / 4))
        for lane, request, share in zip(lanes, requests, granted, strict=True):
            lane.receive(request, share, ends)
            if share.slots > request.held:
                self._on_room()
            elif share.slots < request.held:
                self._loop.wake_in(0.1)  # a peer is waiting for the calls that end meanwhile
