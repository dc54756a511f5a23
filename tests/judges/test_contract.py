"""Every judge is chosen by a JudgeSpec and keeps the same promises."""

import asyncio

import pytest
import pytest_asyncio
from typesafe_sdk._schemas.models import SystemOneResponse

from tests import needs
from tests.judges import llama_server
from tests.judges.asking import KEY, QUESTIONS, STATE, compatible, judges_at
from tests.loopback_jev import LoopbackJev
from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.judges import wire
from tracejudge.judges.local import LocalSettings
from tracejudge.judges.protocol import Skipped
from tracejudge.judges.semif.settings import SemifSettings

pytestmark = pytest.mark.asyncio(loop_scope="module")

BY_NAME = ["local", "semif", "jev-latest", "semif-qwen3.5-4b", "saved"]
ONE = {"late": Noul(instructions="Is a parcel late?")}


@pytest_asyncio.fixture(
    scope="module",
    loop_scope="module",
    params=[*BY_NAME, "openai_decisions", "azure_openai_decisions", "openai_logprobs"],
)
async def judge(request):
    kind = request.param
    with LoopbackJev(key=KEY) as jev:
        jev.longest_state = 1_500
        if kind in BY_NAME:
            spec = JudgeSpec(model=kind)
        else:
            url = request.getfixturevalue("llama_url") if kind == "openai_logprobs" else jev.url
            spec = JudgeSpec(provider=kind, base_url=url, model="any")
        if kind == "semif":
            needs.module("transformers", "semif")
        async with judges_at(
            jev,
            saved={"saved": compatible(jev)},
            local=LocalSettings(model="google/flan-t5-small"),
            semif=SemifSettings(model=llama_server.MODEL, context_tokens=512),
        ) as judges:
            yield await judges.get(spec)


async def test_every_type_is_answered_in_order_in_system_ones_format(judge):
    verdict = await judge.judge(STATE, QUESTIONS, fresh=True)
    assert list(verdict.results) == list(QUESTIONS)
    assert verdict.input_tokens > 0
    for name, answer in verdict.results.items():
        assert answer.question == QUESTIONS[name]
        assert answer.model
        assert len(answer.probabilities) == len(answer.question.outcomes)
        assert min(answer.probabilities) >= 0
        assert sum(answer.probabilities) == pytest.approx(1, abs=0.02)
    usage = {"input_tokens": 1, "output_tokens": 0}
    SystemOneResponse.model_validate({"model": "m", "usage": usage, **wire.write_answers(verdict)})


async def test_an_answer_depends_on_its_own_state_and_question_alone(judge):
    mood = {"another name": QUESTIONS["mood"]}
    together, alone, other = await asyncio.gather(
        judge.judge(STATE, QUESTIONS, fresh=True),
        judge.judge(STATE, mood, fresh=True),
        judge.judge([{"role": "user", "content": "I hate you all!"}], mood, fresh=True),
    )
    chances = alone.results["another name"].probabilities
    assert together.results["mood"].probabilities == pytest.approx(chances, abs=0.03)
    assert other.results["another name"].probabilities != chances


async def test_a_repeat_is_free(judge):
    first, again = [await judge.judge("The parcel came on time.", ONE) for _ in range(2)]
    assert again.results == first.results
    assert (again.input_tokens, again.cost_usd) == (0, 0)


async def test_structured_and_missing_instructions_are_taken(judge):
    questions = {
        "noul": Noul(criteria={"true": {"means": "The parcel is late"}}),
        "score": Score(instructions=["Rate the mood."], criteria=[{"is": "calm"}, "angry"]),
    }
    answers = wire.write_answers(await judge.judge(STATE, questions))["answers"]
    assert 0 <= answers["noul"]["noul"] <= 1
    assert answers["score"]["legend"] == {"0": {"is": "calm"}, "1": "angry"}


async def test_limits_are_declared_and_enforced(judge):
    most = judge.info.limits.options
    too_wide = {"wide": Choice(criteria={f"option {n}": None for n in range(most + 1)})}
    with pytest.raises(Invalid, match=f"'wide'.* 2 to {most} options"):
        await judge.judge(STATE, too_wide)


@pytest.mark.parametrize(
    ("state", "reason"),
    [(" \n", "empty"), ({"input": "", "output": None}, "empty"), ("word " * 2**21, "longer than")],
    ids=["blank", "blank fields", "past the ceiling"],
)
async def test_some_states_are_skipped_with_the_reason(judge, state, reason):
    with pytest.raises(Skipped, match=reason):
        await judge.judge(state, ONE)


async def test_a_long_state_is_read_in_windows_and_says_so(judge):
    picture = "data:image/png;base64," + "QUJD" * 5_000
    state = " ".join(f"Parcel {n} left the depot." for n in range(100)) + picture
    question = {"late": Noul(instructions="Is a parcel late?", combine="last")}
    notes = (await judge.judge(state, question)).results["late"].notes
    assert notes["windows"] > 1
    assert (notes["combine"], notes["media_replaced"]) == ("last", 1)
