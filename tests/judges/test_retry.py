import pytest

from tests.judges.asking import QUESTIONS, STATE, compatible, judges_at
from tests.loopback_jev import GARBAGE, UNAUTHORIZED, LoopbackJev, rate_limited, status
from tracejudge.judges import retry
from tracejudge.judges.protocol import Denied, RateLimited, Unavailable


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0)


async def ask(jev):
    async with judges_at(jev) as judges:
        return await retry.judge_with_retries(await judges.get(compatible(jev)), STATE, QUESTIONS)


async def test_rate_limits_do_not_count_as_attempts():
    with LoopbackJev() as jev:
        jev.script(*[rate_limited()] * 10, status(500), GARBAGE, status(503))
        assert list((await ask(jev)).results) == list(QUESTIONS)


@pytest.mark.parametrize(
    ("reply", "error", "attempts"),
    [
        (status(500), Unavailable, retry.ATTEMPTS),
        (UNAUTHORIZED, Denied, 1),
        (rate_limited(retry_after=86_400), RateLimited, 1),
    ],
)
async def test_it_gives_up_when_waiting_is_pointless(reply, error, attempts):
    with LoopbackJev() as jev:
        jev.outage = reply
        with pytest.raises(error):
            await ask(jev)
    assert len(jev.requests) == attempts
