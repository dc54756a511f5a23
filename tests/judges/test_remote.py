"""Jev, compatible endpoints, hosted SemIf and OpenAI Decisions, against the loopback server."""

import asyncio

import pytest

from tests import loopback_jev
from tests.judges.asking import KEY, QUESTIONS, STATE, WIRE_QUESTIONS, compatible, judges_at
from tests.loopback_jev import GARBAGE, HANG, LoopbackJev, Scripted, api_error, status
from tracejudge.domain.answers import Answer, Failure
from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Choice, Noul
from tracejudge.judges.protocol import Denied, NotReady, RateLimited, Refused, Unavailable

JEV = JudgeSpec(model="jev-latest")
HOSTED_SEMIF = JudgeSpec(model="semif-qwen3.5-4b")


@pytest.fixture
def jev():
    with LoopbackJev(key=KEY) as server:
        yield server


async def ask(server, spec=JEV, state=STATE, questions=QUESTIONS, **options):
    async with judges_at(server, **options) as judges:
        return await (await judges.get(spec)).judge(state, questions)


async def test_jev_gets_the_documented_request_and_its_answers_pass_unchanged(jev):
    verdict = await ask(jev)
    (request,) = jev.requests
    assert request.path == "/v1/systemone"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.body == {"model": "jev-latest", "state": STATE, "questions": WIRE_QUESTIONS}
    for name, answer in verdict.results.items():
        assert answer.to_wire() == loopback_jev.answer_for(STATE, WIRE_QUESTIONS[name])
        assert answer.model == "jev-1.13.0"
    assert verdict.input_tokens == 278
    assert verdict.cost_usd == pytest.approx(278 * 0.042 / 1e6)


async def test_nulls_and_our_own_fields_are_not_sent(jev):
    question = Noul(instructions="So?", criteria={"true": None}, combine="all")
    await ask(jev, questions={"q": question})
    assert jev.requests[0].body["questions"] == {"q": {"type": "noul", "instructions": "So?"}}


async def test_jev_without_a_key_is_not_ready_and_is_sent_nothing(jev):
    with pytest.raises(NotReady, match="TYPESAFE_API_KEY"):
        await ask(jev, key=None)
    assert not jev.requests


async def test_a_compatible_endpoint_may_need_no_key(jev):
    jev.key = None
    verdict = await ask(jev, compatible(jev, headers={"X-Team": "support"}), key=None)
    assert "authorization" not in jev.requests[0].headers
    assert jev.requests[0].headers["x-team"] == "support"
    assert verdict.cost_usd == 0


async def test_an_endpoint_that_wants_a_key_explains_how_to_tie_one(jev):
    with pytest.raises(Denied, match=f"TRACEJUDGE_SECRET_HOSTS=TYPESAFE_API_KEY={jev.host}"):
        await ask(jev, compatible(jev), key=None)


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (status(429), RateLimited, "429"),
        (status(529), RateLimited, "529"),
        (status(503, retry_after=2), RateLimited, "503"),
        (status(429, {"error": {"message": "Pay", "code": "insufficient_quota"}}), Denied, "Pay"),
        (status(422, {"detail": [{"input": "I got insufficient_quota"}]}), Refused, "422"),
        (loopback_jev.UNAUTHORIZED, Denied, "Invalid API key"),
        (status(402), Denied, "402"),
        (
            status(403, {"error": {"message": "No", "metadata": {"flagged_input": "x"}}}),
            Refused,
            "No",
        ),
        (Scripted(200, {"error": {"code": 429, "message": "Upstream"}}), RateLimited, "Upstream"),
        (status(408), Unavailable, "408"),
        (status(500, {"error": "Out of memory"}), Unavailable, "Out of memory"),
        (status(502, b"Bad gateway"), Unavailable, "Bad gateway"),
        (status(501), Refused, "501"),
        (status(302, location="/there"), Refused, "Redirects are not followed"),
        (api_error(400, "api_usage_error", "Unknown model"), Refused, "Unknown model"),
        (status(422, {"detail": [{"msg": "Field required"}]}), Refused, "Field required"),
        (api_error(400, "max_tokens_exceeded"), Refused, "max_tokens_exceeded"),
        (GARBAGE, Unavailable, "not a JSON object"),
        (Scripted(200, {"model": "m"}), Unavailable, "no answers"),
    ],
)
async def test_each_failure_is_one_attempt_and_says_what_to_do_next(jev, reply, error, words):
    jev.script(reply)
    with pytest.raises(error, match=words):
        await ask(jev)
    assert len(jev.requests) == 1


async def test_retry_after_reaches_the_caller(jev):
    jev.script(loopback_jev.rate_limited(retry_after=40))
    with pytest.raises(RateLimited) as limited:
        await ask(jev)
    assert limited.value.retry_after == 40


async def test_a_hang_times_out(jev):
    jev.script(HANG)
    with pytest.raises(Unavailable, match="no reply"):
        await ask(jev, JudgeSpec(model="jev-latest", timeout_seconds=0.05))


async def test_an_error_that_repeats_the_key_does_not_pass_it_on(jev):
    jev.script(status(401, {"error": f"{'x' * 270} {KEY} and team-token-9 are wrong"}))
    with pytest.raises(Denied) as denial:
        await ask(jev, compatible(jev, headers={"X-Token": "Bearer team-token-9"}))
    assert "[secret] and [secret]" in str(denial.value)
    assert "ts-0" not in str(denial.value)


async def test_calls_in_flight_are_bounded(jev):
    jev.delay = 0.02
    async with judges_at(jev, remote_capacity=4) as judges:
        judge = await judges.get(JEV)
        await asyncio.gather(*(judge.judge(f"Message {n}", QUESTIONS) for n in range(20)))
    assert len(jev.answered) == 20
    assert jev.most_in_flight <= 4


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("topic", None, "no answer"),
        ("topic", {"choice": "refund", "probabilities": {"delivery": 1}}, "'refund'"),
        ("topic", {"choice": ["delivery"], "probabilities": {"delivery": 1}}, "not offered"),
        ("topic", {"probabilities": {"delivery": 0.5, "refund": 0.5}}, "'refund'"),
        ("topic", {"probabilities": {"delivery": 0.5, "billing": 0.2}}, "total 0.70"),
        ("topic", {"probabilities": {"delivery": 1.5, "billing": -0.5}}, "no usable"),
        ("topic", {"choice": "delivery"}, "no usable"),
        ("topic", {"type": "noul", "noul": 0.5}, "'noul' answer to a choice"),
        ("mood", {"score": 3, "probabilities": {"2": 1}}, "outside the levels"),
        ("apologised", {"noul": float("nan")}, "not a probability"),
        ("apologised", {"noul": True}, "not a probability"),
        ("apologised", {"noul": 97}, "not a probability"),
    ],
)
async def test_a_bad_answer_fails_its_own_question_only(jev, name, answer, words):
    answers = {each: loopback_jev.answer_for(STATE, q) for each, q in WIRE_QUESTIONS.items()}
    jev.script(Scripted(200, {"model": "m", "answers": answers | {name: answer}}))
    results = dict((await ask(jev)).results)
    assert words in results.pop(name).reason
    assert all(isinstance(result, Answer) for result in results.values())


async def test_rounded_probabilities_pass_in_any_order(jev):
    answer = {"type": "score", "score": 1, "probabilities": {"2": 0.32, "0": 0.33, "1": 0.34}}
    jev.script(Scripted(200, {"answers": {"mood": answer}}))
    mood = (await ask(jev)).results["mood"]
    assert list(mood.to_wire()["probabilities"].values()) == [0.33, 0.34, 0.32]
    assert mood.model == "jev-latest"


@pytest.mark.parametrize("state", ["Short.", "A line. " * 500], ids=["whole", "in windows"])
async def test_rounding_does_not_lift_a_score_past_the_top_level(jev, state):
    jev.answer_for = lambda *_: {"probabilities": {"0": 0, "1": 0.01, "2": 1.0}}
    spec = compatible(jev, context_tokens=600)
    verdict = await ask(jev, spec, state, {"mood": QUESTIONS["mood"]})
    assert verdict.results["mood"].to_wire()["score"] == 1.9901


@pytest.mark.parametrize("context", [32_000, 1_000], ids=["we overestimate", "we know"])
async def test_a_long_state_is_read_whole(jev, context):
    jev.longest_state = 3_000
    jev.answer_for = lambda state, _: {"noul": 0.9 if "@" in state else 0.1}
    lines = [f"Line {n} of the manual says little." for n in range(300)]
    lines[150] = "Write to ada@example.com."
    spec = compatible(jev, context_tokens=context)
    verdict = await ask(jev, spec, "\n".join(lines), {"email": Noul(instructions="Any email?")})
    answer = verdict.results["email"]
    assert answer.probabilities[0] == 0.9
    assert answer.notes["windows"] > 3
    assert verdict.input_tokens > 260 * len(jev.answered) + len("".join(lines)) // 4
    assert all(any(line in r.body["state"] for r in jev.answered) for line in lines)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (400, "prompt 0 has 5373 tokens; expected 1-2050 (input is never truncated)"),
        (400, "prompt 0 requires 4097 context tokens for scoring; model has 4096"),
        (500, "input (596 tokens) is too large to process. increase the physical batch size"),
    ],
)
async def test_a_state_too_long_for_ollama_or_llama_cpp_is_read_in_windows(jev, code, words):
    jev.script(status(code, {"error": words}))
    verdict = await ask(jev, compatible(jev), "The manual says little. " * 300)
    assert verdict.results["topic"].notes["windows"] > 1


async def test_a_question_that_is_refused_is_asked_again_with_instructions_and_as_text(jev):
    question = Choice(criteria={"refund": {"covers": "fees"}, "other": None})
    jev.script(status(400, {"error": "instructions must be a nonempty string, object, or array"}))
    verdict = await ask(jev, compatible(jev), questions={"q": question})
    assert verdict.results["q"].question == question
    assert jev.requests[1].body["questions"]["q"] == {
        "type": "choice",
        "instructions": "Which choice fits the input best?",
        "criteria": {"refund": '{"covers":"fees"}', "other": None},
    }


async def test_hosted_semif_has_its_own_limits(jev):
    many = {f"q{n}": Noul(instructions="So?") for n in range(33)}
    with pytest.raises(Invalid, match="at most 32: 'q32'"):
        await ask(jev, HOSTED_SEMIF, questions=many)
    wide = {"wide": Choice(criteria=dict.fromkeys("abcdefghijklmnopq"))}
    with pytest.raises(Invalid, match=r"'wide'.* 2 to 16 options"):
        await ask(jev, HOSTED_SEMIF, questions=wide)


@pytest.mark.parametrize("code", [400, 403, 404])
async def test_hosted_semif_says_who_may_use_it_when_it_refuses(jev, code):
    jev.script(status(code))
    with pytest.raises((Denied, Refused), match="only for US organisations"):
        await ask(jev, HOSTED_SEMIF)


async def test_openai_decisions_has_its_own_format_and_may_refuse_one_question(jev):
    questions = QUESTIONS | {"weapon": Noul(instructions="REFUSE")}
    spec = JudgeSpec(provider="openai_decisions", base_url=jev.url)
    results = dict((await ask(jev, spec, questions=questions)).results)
    assert results.pop("weapon") == Failure("gpt-6-luna refused to answer this question.")
    for name, answer in results.items():
        assert answer.to_wire() == loopback_jev.answer_for(STATE, WIRE_QUESTIONS[name])
    predicate, choice, score, _ = jev.requests[0].body["questions"]
    assert predicate["instructions"] == "Does `bot` apologise?\nThe answer is true if: Says sorry"
    assert choice["choices"] == [
        {"value": "delivery", "description": "Shipping"},
        {"value": "billing"},
    ]
    assert score["levels"][2] == {"label": "furious"}


async def test_azure_takes_the_key_in_its_own_header(jev):
    await ask(jev, JudgeSpec(provider="azure_openai_decisions", base_url=jev.url, model="luna"))
    (request,) = jev.answered
    assert (request.path, request.headers["api-key"]) == ("/openai/v1/decisions", KEY)
