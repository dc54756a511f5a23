"""The loopback server stands in for hosted services, so the official SDKs must agree with it."""

import openai
import pytest
import typesafe_sdk
from openai.types import Decision

from tests.judges.asking import KEY, QUESTIONS, STATE, WIRE_QUESTIONS, compatible, judges_at
from tests.loopback_jev import LoopbackJev, rate_limited
from tracejudge.domain.judges import JudgeSpec


@pytest.fixture
def jev():
    with LoopbackJev(key=KEY) as server:
        yield server


async def test_the_typesafe_sdk_sends_what_we_send_and_reads_what_we_read(jev):
    async with judges_at(jev) as judges:
        ours = (await (await judges.get(compatible(jev))).judge(STATE, QUESTIONS)).results
    jev.script(rate_limited())
    with typesafe_sdk.TypeSafeClient(api_key=KEY, base_url=jev.url) as client:
        theirs = client.system_one(state=STATE, questions=WIRE_QUESTIONS).answers
        assert client.models.list().models[0].name == "jev-latest"
    assert jev.answered[0].body == jev.answered[1].body
    assert theirs["apologised"].noul == ours["apologised"].probabilities[0]
    assert theirs["topic"].choice == ours["topic"].to_wire()["choice"]
    assert theirs["mood"].score == ours["mood"].to_wire()["score"]


def test_the_typesafe_sdk_understands_its_errors(jev):
    with (
        typesafe_sdk.TypeSafeClient(api_key="wrong", base_url=jev.url) as client,
        pytest.raises(typesafe_sdk.TypeSafeAuthenticationError, match="Invalid API key"),
    ):
        client.system_one(state=STATE, questions=WIRE_QUESTIONS)


async def test_the_openai_sdk_sends_what_we_send_and_reads_what_we_read(jev):
    spec = JudgeSpec(provider="openai_decisions", base_url=jev.url)
    async with judges_at(jev) as judges:
        ours = (await (await judges.get(spec)).judge(STATE, QUESTIONS)).results
    sent = jev.requests[0]
    with openai.OpenAI(api_key=KEY, base_url=f"{jev.url}/v1") as client:
        reply = client.decisions.with_raw_response.create(**sent.body)
    theirs = Decision.model_validate_json(reply.content)
    assert (jev.requests[1].path, jev.requests[1].body) == (sent.path, sent.body)
    assert theirs.answers[0].probability == ours["apologised"].probabilities[0]
    assert theirs.answers[2].score == ours["mood"].to_wire()["score"]
