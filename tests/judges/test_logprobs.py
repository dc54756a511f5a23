"""SemIf's method over HTTP."""

import itertools
import re

import pytest

from tests.judges.asking import QUESTIONS, STATE, judges_at
from tests.judges.llama_server import MODEL
from tests.loopback_jev import LoopbackJev, Scripted
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Choice
from tracejudge.judges.protocol import Refused, Unavailable
from tracejudge.judges.registry import Judges
from tracejudge.judges.remote.logprobs import read_letters
from tracejudge.judges.remote.presets import PRESETS
from tracejudge.judges.semif.settings import SemifSettings

ABC = Choice(criteria=dict.fromkeys(["refund", "delivery", "other"]))


async def test_llama_server_answers_as_semif_does_in_process(llama_url):
    from tracejudge.judges.semif import engine

    judges = Judges()
    spec = PRESETS["llama.cpp-semif"].model_copy(update={"base_url": llama_url})
    served = (await (await judges.get(spec)).judge(STATE, QUESTIONS)).results
    await judges.close()
    in_process = engine.load(SemifSettings(model=MODEL, dtype="float32"))((STATE, QUESTIONS))
    compared = 0
    for name, answer in in_process.results.items():
        outcomes, notes = answer.question.outcomes, served[name].notes
        exact = dict(zip(outcomes, answer.probabilities, strict=True))
        theirs = dict(zip(outcomes, served[name].probabilities, strict=True))
        unlisted = notes.get("unlisted_options", [])
        assert sum(exact[outcome] for outcome in unlisted) <= notes.get("unlisted_at_most", 0)
        for one, other in itertools.combinations(exact.keys() - unlisted, 2):
            odds = exact[one] / exact[other]
            assert theirs[one] / theirs[other] == pytest.approx(odds, rel=0.05)
            compared += 1
        assert served[name].model == "smollm2"
    assert compared


def test_the_offered_letters_share_the_probability():
    top = [("B", 0.3), ("The", 0.3), ("D", 0.1), (" A", 0.1), ("C", 0.1), (" B", 0.01)]
    answer = read_letters(ABC, top, "model")
    assert answer.probabilities == pytest.approx((0.2, 0.6, 0.2))
    assert "unlisted_options" not in answer.notes


def test_an_unlisted_option_gets_half_its_bound_and_the_answer_says_so():
    answer = read_letters(ABC, [("A", 0.6), ("B", 0.2), ("The", 0.05)], "model")
    assert answer.probabilities == pytest.approx((0.6 / 0.825, 0.2 / 0.825, 0.025 / 0.825))
    assert answer.notes["unlisted_options"] == ["other"]
    assert answer.notes["unlisted_at_most"] == pytest.approx(0.05 / 0.85, abs=1e-4)


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ([("The", 0.8), ("A", 0.02)], "did not list 'delivery', 'other'.* 67%"),
        ([("<think>", 0.99)], "No option's letter"),
        ([], "No option's letter"),
    ],
)
def test_an_answer_that_would_be_a_guess_is_a_failure(top, words):
    assert re.search(words, read_letters(ABC, top, "model").reason)


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ({"choices": [{"logprobs": None}]}, Refused, "no log-probabilities"),
        ({"status": "ok"}, Unavailable, "not a chat completion"),
    ],
)
async def test_a_server_without_log_probabilities_is_told_apart(body, error, words):
    with LoopbackJev() as server:
        server.script(Scripted(200, body))
        spec = JudgeSpec(provider="openai_logprobs", base_url=server.url, model="chat")
        async with judges_at(server) as judges:
            with pytest.raises(error, match=words):
                await (await judges.get(spec)).judge(STATE, QUESTIONS)
    assert "authorization" not in server.requests[0].headers


def completion(prompt_tokens, server="fp_ollama"):
    top = [{"token": "A", "logprob": -1}, {"token": "B", "logprob": -1}]
    choice = {"logprobs": {"content": [{"top_logprobs": top}]}}
    usage = {"prompt_tokens": prompt_tokens}
    return Scripted(200, {"choices": [choice], "usage": usage, "system_fingerprint": server})


async def ask(server, state):
    spec = PRESETS["ollama-semif"].model_copy(update={"base_url": server.url})
    async with judges_at(server) as judges:
        return await (await judges.get(spec)).judge(state, QUESTIONS)


@pytest.mark.parametrize(
    ("first", "is_cut"),
    [(completion(4_096), True), (completion(2_050), True), (completion(2_050, "vllm"), False)],
)
async def test_a_prompt_that_may_have_been_cut_to_fit_is_read_again_in_windows(first, is_cut):
    with LoopbackJev() as server:
        server.script(first)
        server.outage = completion(2_500)
        verdict = await ask(server, "12345 " * 1_000)
    assert ("windows" in verdict.results["topic"].notes) == is_cut


async def test_a_field_that_the_server_does_not_know_is_not_sent_again():
    unknown = {"error": {"message": "Unrecognized request argument supplied: chat_template_kwargs"}}
    with LoopbackJev() as server:
        server.script(Scripted(400, unknown))
        server.outage = completion(100)
        await ask(server, STATE)
    sent = [request.body.keys() for request in server.requests]
    assert ["chat_template_kwargs" in keys for keys in sent] == [True, False, False, False]
    assert all("reasoning_effort" in keys for keys in sent)


async def test_a_refusal_that_quotes_the_state_costs_later_states_no_field():
    quoting = Scripted(400, {"error": {"message": "Blocked: 'How do I set reasoning_effort?'"}})
    with LoopbackJev() as server:
        server.script(quoting, quoting)
        server.outage = completion(100)
        spec = PRESETS["ollama-semif"].model_copy(update={"base_url": server.url})
        async with judges_at(server) as judges:
            judge = await judges.get(spec)
            with pytest.raises(Refused):
                await judge.judge("How do I set reasoning_effort?", QUESTIONS)
            await judge.judge(STATE, QUESTIONS)
    assert server.requests[-1].body["reasoning_effort"] == "none"
