"""The queue's rules, under a clock that the tests move."""

import pytest

from tracejudge.deliveries import editing
from tracejudge.domain import clock
from tracejudge.domain.clock import DAY, HOUR, MINUTE, SECOND
from tracejudge.domain.deliveries import NotDelivered
from tracejudge.domain.destinations import Address
from tracejudge.domain.errors import Conflict
from tracejudge.store import leases, schema
from tracejudge.store.deliveries import deliveries, destinations, outbox

DOWN = NotDelivered("Down.")
REFUSED = NotDelivered("Refused.", is_final=True)


@pytest.fixture
def wait(monkeypatch):
    now = [clock.now()]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    return lambda span: now.append(now.pop() + span)


@pytest.fixture
async def hook(post, wait):
    return await post.destination(url="http://127.0.0.1:9/")


async def attempt(post, error=None):
    """Ends all that can be claimed in this way, and returns their ids."""

    def run(connection):
        claimed = outbox.claim(connection, outbox.ready(connection))
        outbox.record(connection, [outbox.Attempt(each, error) for each in claimed])
        return [each.delivery.id for each in claimed]

    return await post.write(run)


async def test_a_dead_receiver_gets_one_attempt_at_a_time_for_a_day(post, hook, wait):
    ids = await post.enqueue(hook, *map(str, range(40)))
    assert len(await attempt(post, DOWN)) == outbox.WEBHOOKS_AT_ONCE
    assert [len(await attempt(post, DOWN)) for _ in range(2)] == [1, 0]
    for _ in range(outbox.DOWN_AFTER):
        wait(MINUTE)
        assert len(await attempt(post, DOWN)) == 1
    wait(40 * SECOND)
    assert await attempt(post, DOWN) == []
    wait(23 * HOUR)
    await attempt(post, DOWN)
    assert await post.read(deliveries.undelivered_counts) == {hook.id: {"pending": 40, "failed": 0}}

    wait(HOUR)
    await attempt(post, DOWN)
    ended = await post.read(deliveries.search)
    assert {(each.status, each.last_error) for each in ended} == {("failed", "Down.")}

    assert await post.write(deliveries.resend_failed, hook.id) == 40
    rounds = [await attempt(post) for _ in range(4)]
    assert [len(sent) for sent in rounds] == [1, 16, 16, 7]
    assert {id for sent in rounds for id in sent} == set(ids)


async def test_retry_after_holds_back_every_message(post, hook, wait):
    (id,) = await post.enqueue(hook, "a")
    await attempt(post, NotDelivered("Busy.", retry_after=3600))
    await post.enqueue(hook, "b")
    assert (await post.get(id)).next_attempt_at == clock.now() + HOUR
    wait(HOUR - SECOND)
    assert await attempt(post) == []
    wait(SECOND)
    assert len(await attempt(post) + await attempt(post)) == 2


async def test_a_message_that_always_fails_holds_up_no_new_one(post, hook, wait):
    await post.enqueue(hook, "poison")
    for key in "ab":  # before its retry is due, and after
        await attempt(post, DOWN)
        wait(MINUTE if key == "b" else 0)
        new = await post.enqueue(hook, key)
        assert await attempt(post) == new
        wait(MINUTE)


async def test_a_recovery_never_overtakes_its_firing(post, hook, wait):
    firing, recovery = await post.enqueue(hook, "firing", "recovery", order_key="alert")
    with pytest.raises(Conflict, match="may close an incident"):
        await post.write(destinations.delete, hook.id)
    for _ in range(2):
        assert await attempt(post, DOWN) == [firing]
        wait(MINUTE)
    assert [await attempt(post, REFUSED) for _ in range(2)] == [[firing], [recovery]]

    await post.write(deliveries.resend, firing)
    assert [await attempt(post) for _ in range(2)] == [[firing], [recovery]]
    with pytest.raises(Conflict, match="would undo it"):
        await post.write(deliveries.resend, firing)


async def test_a_key_is_stored_once_and_never_for_a_deleted_destination(post, hook):
    ids = await post.enqueue(hook, "a")
    assert await attempt(post) == ids
    await post.enqueue(hook, "a")
    assert await attempt(post) == []
    await post.write(destinations.delete, hook.id)
    await post.enqueue(hook, "b")
    assert await post.read(deliveries.search) == []


async def test_a_worker_that_lost_its_lease_records_nothing(post, hook, wait):
    (id,) = await post.enqueue(hook, "a")
    (stalled,) = await post.write(outbox.claim, [hook.pk])
    wait(leases.LEASE)
    await post.write(leases.recover, schema.deliveries.deliveries, clock.now())
    assert await attempt(post) == [id]
    await post.write(outbox.record, [outbox.Attempt(stalled, REFUSED)])
    assert (await post.get(id)).status == "delivered"


async def test_mending_the_address_sends_what_waits_at_once(post, hook):
    ids = await post.enqueue(hook, "a")
    await attempt(post, NotDelivered("Busy.", retry_after=3600))
    await post.write(editing.save, post.vault, "n", Address(url="http://127.0.0.1:10/"), hook.id)
    assert await attempt(post) == ids


async def test_deliveries_go_with_their_traces_their_source_or_their_age(post, hook, wait):
    async def left():
        return {each.id for each in await post.read(deliveries.search)}

    (old,) = await post.enqueue(hook, "old", source_id="other")
    await attempt(post)
    (notice,) = await post.enqueue(hook, "notice")
    (elsewhere,) = await post.enqueue(hook, "elsewhere", project_pk=2, trace_ids=["t"])
    await post.enqueue(hook, "thread", project_pk=1, trace_ids=["s", "t"])

    await post.write(deliveries.remove_of_traces, 1, ["t"])
    assert await left() == {old, notice, elsewhere}
    await post.write(deliveries.remove_of_source, "rule")
    assert await left() == {old, notice}
    assert await post.read(deliveries.outlived) == []
    wait(8 * DAY)
    await post.write(deliveries.prune, await post.read(deliveries.outlived))
    assert await left() == {notice}
    bodies = schema.deliveries.delivery_bodies.select()
    assert len(await post.read(lambda connection: connection.execute(bodies).all())) == 1
