import time
from email.utils import formatdate

import pytest

from tests.loopback_jev import HANG, LoopbackJev, Scripted, status
from tracejudge.outbound import guard
from tracejudge.outbound.client import AddressRefused, CallFailed, Client, Reply


@pytest.fixture
def jev():
    with LoopbackJev() as server:
        yield server


@pytest.fixture
async def post():
    client = Client(reply_limit=1000)
    yield lambda url, seconds=10: client.post(url, b"{}", headers={}, seconds=seconds)
    await client.close()


async def test_a_redirect_is_returned_and_not_followed(jev, post):
    jev.script(status(307, location=f"{jev.url}/elsewhere"))
    assert (await post(jev.url)).status == 307
    assert [request.path for request in jev.requests] == ["/"]


async def test_a_reply_over_the_limit_is_dropped(jev, post):
    jev.script(Scripted(200, b"x" * 1000), Scripted(200, b"x" * 1001))
    assert len((await post(jev.url)).body) == 1000
    with pytest.raises(CallFailed, match="larger than 1,000 bytes"):
        await post(jev.url)


async def test_a_silent_server_times_out(jev, post):
    jev.script(HANG)
    with pytest.raises(CallFailed, match=r"within 0\.05 s"):
        await post(jev.url, seconds=0.05)


async def test_cookies_are_not_passed_from_one_call_to_the_next(jev, post):
    jev.script(status(200, set_cookie="who=first"))
    url = jev.url.replace("127.0.0.1", "localhost")
    await post(url)
    await post(url)
    assert "cookie" not in jev.requests[1].headers


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_guard_is_asked_before_connecting(jev, post, monkeypatch, host):
    monkeypatch.setattr(guard, "address_allowed", lambda address: False)
    with pytest.raises(AddressRefused):
        await post(jev.url.replace("127.0.0.1", host))
    assert not jev.requests


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "inf"}, None),
        ({"retry-after": "at 1:2"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert Reply(429, headers, b"").retry_after == seconds


def test_retry_after_may_be_a_date():
    reply = Reply(429, {"retry-after": formatdate(time.time() + 3600, usegmt=True)}, b"")
    assert reply.retry_after == pytest.approx(3600, abs=60)
