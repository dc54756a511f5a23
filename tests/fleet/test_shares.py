"""How an endpoint's slots are divided, and how a busy local judge leaves work to its peers."""

import asyncio
import random
import time
from types import SimpleNamespace

from tracejudge.domain import clock
from tracejudge.judges.local import LocalJudge
from tracejudge.rules.fleet_lanes import HESITATION_SECONDS, LocalLane
from tracejudge.rules.slots import Slots
from tracejudge.store import leases
from tracejudge.store.judging import shares


class Holders:
    """Each drains to its share only by its next request, as a process with calls in flight does."""

    def __init__(self, connection, capacity):
        self.connection = connection
        self.capacity = capacity
        self.held = {}

    def ask(self, name, *, has_work=True, has_own_work=False, paused_until=0):
        held = self.held.get(name, 0)
        request = shares.Request(
            "endpoint", name, self.capacity, held, has_work, has_own_work, paused_until
        )
        (share,) = shares.renew(self.connection, [request])
        self.held[name] = share.slots
        return share

    def settle(self, names):
        for name in names * 5:
            self.ask(name)
        return sorted(self.held[name] for name in names)


async def test_the_limit_holds_whoever_comes_and_goes_and_ends_up_evenly_divided(database):
    def check(connection):
        holders, chance = Holders(connection, 10), random.Random(0)
        for _ in range(100):
            holders.ask(chance.choice("abcd"), has_work=chance.random() < 0.7)
            assert sum(holders.held.values()) <= 10
        assert holders.settle("abcd") == [2, 2, 3, 3]
        for name in "bcd" * 2:
            holders.ask(name, has_work=False)
        assert holders.ask("a").slots == 10

    await database.write(check)


async def test_a_dead_holders_share_returns_and_its_pause_stays(database, monkeypatch):
    def check(connection):
        now = clock.now()
        monkeypatch.setattr(clock, "now", lambda: now)
        holders, until = Holders(connection, 4), now + clock.HOUR
        holders.ask("dead", paused_until=until)
        assert holders.ask("other") == (0, until)
        now += leases.LEASE
        assert holders.ask("other") == (4, until)

    await database.write(check)


async def test_with_too_few_slots_a_holder_with_work_of_its_own_gets_a_turn(database, monkeypatch):
    def check(connection):
        now = clock.now()
        monkeypatch.setattr(clock, "now", lambda: now)
        holders, turns = Holders(connection, 1), set()
        assert holders.settle("ab") == [0, 1]
        holders.ask("b", has_own_work=True)
        for _ in range(2):
            now += shares.TURN
            holders.settle("ab")
            turns.add((holders.held["a"], holders.held["b"]))
        assert turns == {(0, 1), (1, 0)}

    await database.write(check)


async def test_slots_that_shrink_admit_nobody_until_those_inside_fit():
    slots, inside, leave = Slots(0), [], asyncio.Queue()

    async def call():
        async with slots:
            inside.append(slots.taken)
            await leave.get()

    async def after(*, size, leaving=0):
        slots.resize(size)
        for _ in range(leaving):
            leave.put_nowait(None)
        for _ in range(10):
            await asyncio.sleep(0)
        return slots.taken, slots.waiting

    calls = [asyncio.create_task(call()) for _ in range(6)]
    assert await after(size=0) == (0, 6)
    assert await after(size=3) == (3, 3)
    assert await after(size=1, leaving=2) == (1, 3)
    assert await after(size=1, leaving=1) == (1, 2)
    assert await after(size=5) == (3, 0)
    assert await after(size=5, leaving=3) == (0, 0)
    await asyncio.gather(*calls)


def test_a_local_lane_fills_by_steps_and_lets_an_idle_peer_go_first(monkeypatch):
    now = 100.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    lane, steps = LocalLane(LocalJudge()), []
    while count := lane.offer():
        lane.take([SimpleNamespace(priority=0)] * count)
        steps.append(count)
        assert lane.offer() == 0
        now += 2 * HESITATION_SECONDS

    assert steps[:4] == [4, 4, 4, 4]
    assert sum(steps) == 2 * lane.judge.info.capacity
