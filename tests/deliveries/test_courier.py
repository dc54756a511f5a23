import asyncio

from standardwebhooks import Webhook

from tests.receivers import Receiver
from tracejudge.deliveries import editing
from tracejudge.store.deliveries import deliveries, outbox


async def test_a_retry_has_the_same_id_and_a_signature_that_verifies(post, receiver):
    receiver.status = lambda _: 200 if receiver.requests else 503
    url = f"{receiver.url}/hook?sig=a%2Fb%3D"
    hook = await post.destination(url=url, headers={"Authorization": "Bearer t"})
    (id,) = await post.enqueue(hook, "naïve 客服")
    async with post.courier():
        await post.until(1)

    verifier = Webhook(editing.signing_secret_of(post.vault, hook))
    assert [request.status for request in receiver.requests] == [503, 200]
    for request in receiver.requests:
        assert verifier.verify(request.body, request.headers) == {"key": "naïve 客服"}
        assert (request.headers["webhook-id"], request.path) == (id, "/hook?sig=a%2Fb%3D")
        assert request.headers["authorization"] == "Bearer t"
    delivery = await post.get(id)
    assert (delivery.attempts, delivery.last_error, delivery.next_attempt_at) == (2, None, None)


async def test_a_hanging_receiver_delays_no_other_and_a_stop_loses_nothing(post, receiver):
    with Receiver() as hanging:
        hanging.answering.clear()
        await post.enqueue(await post.destination(url=hanging.url), *map(str, range(30)))
        async with post.courier():
            await post.enqueue(await post.destination(url=receiver.url), *"abc")
            await post.until(3)
            assert len(hanging.requests) <= outbox.WEBHOOKS_AT_ONCE
            pending = await post.read(deliveries.search, status="pending")
            assert [each.attempts for each in pending] == [0] * 30
        hanging.answering.set()
        async with post.courier():
            await post.until(33)


async def test_two_couriers_send_each_message_once(post, receiver):
    hook = await post.destination(url=receiver.url)
    async with post.courier(), post.courier():
        await asyncio.sleep(0.05)  # on SQLite, one that starts takes every lease back
        ids = await post.enqueue(hook, *map(str, range(60)))
        await post.until(60)
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == sorted(ids)
