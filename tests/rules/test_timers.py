"""Timers: keys that run apart, and stopping."""

import asyncio
import threading
from contextlib import suppress

from tracejudge.store import timers
from tracejudge.work.timers import Timers


async def test_a_key_waits_for_its_own_last_turn_and_for_no_other_key(database):
    started, release = asyncio.Queue(), asyncio.Event()

    async def job(keys):
        started.put_nowait(keys)
        if keys == ["slow"]:
            await release.wait()
        return {}

    async def next_after_setting(*keys):
        await database.write(timers.set_for, "kind", dict.fromkeys(keys, 0))
        return await asyncio.wait_for(started.get(), 30)

    running = asyncio.create_task(Timers(database, {"kind": job}, apart=["kind"]).run())
    assert await next_after_setting("slow") == ["slow"]
    for _ in range(2):
        assert await next_after_setting("slow", "then") == ["then"]
    release.set()
    assert await next_after_setting() == ["slow"]
    assert await next_after_setting("then") == ["then"]
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


async def test_a_claim_that_commits_during_a_stop_is_handed_back(database, monkeypatch):
    has_claimed, may_commit, claim = threading.Event(), threading.Event(), timers.claim

    def slow_claim(connection, kind):
        claimed = claim(connection, kind)
        has_claimed.set()
        may_commit.wait(30)
        return claimed

    monkeypatch.setattr(timers, "claim", slow_claim)
    await database.write(timers.set_for, "kind", {"key": 0})
    running = asyncio.create_task(Timers(database, {"kind": None}).run())
    await asyncio.to_thread(has_claimed.wait, 30)
    running.cancel()
    await asyncio.wait([running], timeout=0.1)
    may_commit.set()
    with suppress(asyncio.CancelledError):
        await running

    assert [(timer.key, timer.crashes) for timer in await database.write(claim, "kind")] == [
        ("key", 0)
    ]
