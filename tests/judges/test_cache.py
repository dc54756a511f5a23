import asyncio

import pytest

from tests.judges.asking import QUESTIONS, STATE, judges_at
from tests.loopback_jev import HANG, LoopbackJev, Scripted, status
from tracejudge.domain.answers import Answer, Failure
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Choice, Noul
from tracejudge.judges import cache
from tracejudge.judges.protocol import Unavailable

ONE = {"one": Noul(instructions="So?")}


@pytest.fixture
def jev():
    with LoopbackJev() as server:
        yield server


@pytest.fixture
async def judge(jev):
    async with judges_at(jev, answer_cache_size=4) as judges:
        yield await judges.get(JudgeSpec(model="jev-latest"))


async def test_a_repeat_is_free_and_re_judging_is_not(jev, judge):
    first = await judge.judge(STATE, QUESTIONS)
    again = await judge.judge(STATE, QUESTIONS)
    assert again.results == first.results
    assert (len(jev.requests), again.input_tokens, again.cost_usd) == (1, 0, 0)
    assert (await judge.judge(STATE, QUESTIONS, fresh=True)).cost_usd == first.cost_usd > 0


async def test_only_new_questions_are_asked_whatever_the_old_ones_are_now_called(jev, judge):
    await judge.judge(STATE, QUESTIONS)
    verdict = await judge.judge(STATE, ONE | {"renamed": QUESTIONS["mood"]})
    assert list(verdict.results) == ["one", "renamed"]
    assert list(jev.requests[1].body["questions"]) == ["one"]


async def test_reordered_options_are_another_question(judge):
    for options in ("ab", "ba"):
        verdict = await judge.judge(STATE, {"q": Choice(criteria=dict.fromkeys(options))})
        assert verdict.input_tokens


async def test_the_least_recently_used_answer_goes_first(jev, judge):
    for state in "abcdaeab":
        await judge.judge(state, ONE)
    assert "".join(request.body["state"] for request in jev.requests) == "abcdeb"


async def test_answers_are_forgotten_once_the_alias_is_seen_to_have_moved(jev, judge):
    await judge.judge("old", ONE)
    jev.model = "jev-1.14.0"
    await judge.judge("new", ONE)
    assert (await judge.judge("old", ONE)).results["one"].model == "jev-1.14.0"


async def test_remote_answers_expire_so_that_a_move_is_seen(jev, judge, monkeypatch):
    monkeypatch.setattr(cache, "REMOTE_SECONDS", 0)
    await judge.judge("old", ONE)
    jev.model = "jev-1.14.0"
    assert (await judge.judge("old", ONE)).results["one"].model == "jev-1.14.0"


async def test_failures_are_not_remembered(jev, judge):
    jev.script(status(500), Scripted(200, {"answers": {}}))
    with pytest.raises(Unavailable):
        await judge.judge(STATE, ONE)
    assert isinstance((await judge.judge(STATE, ONE)).results["one"], Failure)
    assert isinstance((await judge.judge(STATE, ONE)).results["one"], Answer)


async def test_a_repeat_joins_the_call_in_flight_which_is_paid_for_once(jev, judge):
    calls = [asyncio.create_task(judge.judge(STATE, ONE)) for _ in range(3)]
    await asyncio.sleep(0)
    calls[0].cancel()
    verdicts = await asyncio.gather(*calls[1:])
    assert len(jev.requests) == 1
    assert sorted(bool(verdict.cost_usd) for verdict in verdicts) == [False, True]


async def test_a_call_that_nobody_waits_for_is_not_joined(jev, judge):
    jev.script(HANG)
    abandoned = asyncio.create_task(judge.judge(STATE, ONE))
    while not jev.requests:  # noqa: ASYNC110 - the server is on another thread
        await asyncio.sleep(0.005)
    abandoned.cancel()
    await asyncio.wait([abandoned])
    assert isinstance((await judge.judge(STATE, ONE)).results["one"], Answer)
