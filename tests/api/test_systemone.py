"""The System One server, called by TypeSafe's own SDKs with only the base URL and key changed."""

import json

import pytest
import typesafe_sdk
from typesafe_sdk import RetryPolicy, TypeSafeClient

from tests import loopback_jev
from tests.judges.asking import KEY, QUESTIONS, STATE, WIRE_QUESTIONS, judges_at
from tests.loopback_jev import LoopbackJev, Scripted, status
from tests.node import run_node
from tests.servers import Server
from tracejudge.domain.answers import Failure
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.questions import Noul

NOUL = {"type": "noul", "instructions": "So?"}


@pytest.fixture(scope="module")
def jev():
    with LoopbackJev(key=KEY) as loopback:
        yield loopback


@pytest.fixture(scope="module")
def front(jev, tmp_path_factory):
    """A server with a key for Jev, which is at the loopback address."""
    with Server(
        tmp_path_factory.mktemp("front") / "data",
        TRACEJUDGE_JEV_BASE_URL=jev.url,
        TYPESAFE_API_KEY=KEY,
        TRACEJUDGE_SEMIF_MODEL="nobody/not-downloaded",
    ) as server:
        body = {"provider": "typesafe_compatible", "base_url": jev.url, "model": "tiny"}
        server.call("PUT", "/api/v1/endpoints/box", body)
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def client(front, jev):
    jev.requests.clear()
    once = RetryPolicy(max_retries=0)
    with TypeSafeClient(base_url=front.url, api_key=front.key, retry=once, timeout=120) as sdk:
        yield sdk


def post(front, **fields):
    body = {"model": "box", "state": "Hello", "questions": {"q": NOUL}} | fields
    return front.request("POST", "/v1/systemone", json=body, headers={"Cache-Control": "no-cache"})


def test_the_sdks_default_model_is_the_local_judge_and_the_reply_says_so(client, jev):
    reply = client.system_one(state=STATE, questions=WIRE_QUESTIONS)
    assert "flan-t5-small" in reply.model
    assert 0 <= reply.answers["apologised"].noul <= 1
    assert reply.answers["topic"].choice in ("delivery", "billing")
    assert reply.answers["mood"].legend == {0: "calm", 1: "irritated", 2: "furious"}
    assert reply.usage.input_tokens > 0
    assert not jev.requests


def test_the_javascript_sdk_works_too(client, front):
    client.system_one(state="Load the model.", questions={"q": NOUL})
    seen = json.loads(run_node("system_one.js", {"BASE_URL": front.url, "API_KEY": front.key}))
    assert "flan-t5-small" in seen["reply"]["model"]
    assert [a["type"] for a in seen["reply"]["answers"].values()] == ["noul", "choice", "score"]
    assert seen["models"][0]["name"] == "jev-latest"
    assert seen["error"]["status"] == 400
    assert "no judge named 'nobody'" in seen["error"]["message"]


def test_an_admin_can_map_the_default_to_jev(jev, tmp_path):
    settings = {"TRACEJUDGE_JEV_BASE_URL": jev.url, "TRACEJUDGE_SERVED_DEFAULT": "jev-latest"}
    with (
        Server(tmp_path / "data", TYPESAFE_API_KEY=KEY, **settings) as server,
        TypeSafeClient(base_url=server.url, api_key=server.key) as sdk,
    ):
        assert sdk.system_one(state=STATE, questions=WIRE_QUESTIONS).model == "jev-1.13.0"
        assert "no zero data retention" in sdk.models.list().models[0].description


def test_a_zstd_body_reaches_a_saved_endpoint_whole(front, jev):
    state = "Où est mon colis ? 我的包裹在哪里？" * 200
    with TypeSafeClient(base_url=front.url, api_key=front.key, compression="zstd") as sdk:
        reply = sdk.system_one(model="box", state=state, questions={"q": NOUL})
    assert reply.answers["q"].noul == loopback_jev.answer_for(state, NOUL)["noul"]
    assert jev.requests[-1].body == {"model": "tiny", "state": state, "questions": {"q": NOUL}}


def test_only_judges_that_are_set_up_are_listed(client):
    assert [model.name for model in client.models.list().models] == ["jev-latest", "local", "box"]


def test_a_request_that_times_out_and_repeats_joins_the_work_in_flight(front, jev, monkeypatch):
    jev.requests.clear()
    monkeypatch.setattr(jev, "delay", 1)
    again = RetryPolicy(max_retries=100, backoff_initial=0.01, backoff_max=0.01)
    with TypeSafeClient(base_url=front.url, api_key=front.key, timeout=0.2, retry=again) as sdk:
        assert sdk.system_one(model="box", state="Slow", questions={"q": NOUL}).answers["q"]
    assert len(jev.requests) == 1


@pytest.mark.parametrize(
    ("model", "code", "words"),
    [
        ("google/flan-t5-base", 400, "no judge named"),
        ("semif", 424, "a request cannot download it"),
        ("semif-qwen3.5-4b", 424, "LANGSMITH_GATEWAY_API_KEY"),
    ],
)
def test_a_request_gets_only_what_is_set_up(client, model, code, words):
    with pytest.raises(typesafe_sdk.TypeSafeAPIError, match=words) as error:
        client.system_one(model=model, state=STATE, questions=WIRE_QUESTIONS)
    assert error.value.status == code
    assert error.value.request_id.startswith("req_")


def test_a_wrong_key_is_an_authentication_error(front):
    with (
        TypeSafeClient(base_url=front.url, api_key="wrong") as sdk,
        pytest.raises(typesafe_sdk.TypeSafeAuthenticationError),
    ):
        sdk.models.list()


@pytest.mark.parametrize(
    ("fields", "kind", "words"),
    [
        ({"state": " "}, "api_usage_error", "empty"),
        ({"state": "word " * 2**20}, "max_tokens_exceeded", "longer than"),
        ({"questions": {"q": {"type": "box"}}}, "api_usage_error", "Only text"),
        ({"assets": {"<1>": {"type": "image"}}}, "api_usage_error", "Only text"),
        ({"questions": {"q": {"type": "score", "criteria": ["a"] * 11}}}, "api_usage_error", "10"),
    ],
)
def test_usage_errors_have_typesafes_shape(front, fields, kind, words):
    reply = post(front, **fields)
    assert (reply.status_code, reply.json()["detail"]["error_type"]) == (400, kind)
    assert words in reply.json()["detail"]["message"]


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"state": 5}, ["body", "state"]),
        ({"questions": {}}, ["body", "questions"]),
        ({"questions": {"q": {"type": "noul"}}}, ["body", "questions", "q"]),
    ],
)
def test_schema_errors_say_where(front, fields, place):
    reply = post(front, **fields)
    assert reply.status_code == 422
    assert reply.json()["detail"][0]["loc"][: len(place)] == place


@pytest.mark.parametrize(
    ("body", "code"), [(b"{", 400), (b"[]", 422), (b"[" * 10**5 + b"]" * 10**5, 422)], ids=range(3)
)
def test_a_body_that_is_no_request_is_refused(front, body, code):
    assert front.request("POST", "/v1/systemone", data=body).status_code == code


@pytest.mark.parametrize(
    ("upstream", "code", "retry_after"),
    [(status(429, retry_after=7), 429, "7"), (status(401), 424, None), (status(500), 502, None)],
)
def test_a_judges_fault_is_passed_on_as_what_it_means_to_the_caller(
    front, jev, upstream, code, retry_after
):
    jev.script(upstream)
    reply = post(front)
    assert (reply.status_code, reply.headers.get("retry-after")) == (code, retry_after)


async def test_one_tracejudge_can_be_the_judge_of_another(front, jev):
    answers = {"apologised": {"type": "noul", "noul": 0.75, "notes": {"windows": 2}}}
    jev.script(Scripted(200, {"model": "tiny-2", "answers": answers}))
    async with judges_at(front, key=front.key) as judges:
        judge = await judges.get(JudgeSpec(base_url=front.url, model="box"))
        results = (await judge.judge(STATE, QUESTIONS, fresh=True)).results
    apologised = results["apologised"]
    assert (apologised.probabilities[0], apologised.model) == (0.75, "tiny-2")
    assert apologised.notes == {"windows": 2}
    assert results["mood"] == Failure("tiny-2 gave no answer to this question.")


async def test_combine_reaches_another_tracejudge_and_not_the_judge_behind_it(front, jev):
    narrow = {"provider": "typesafe_compatible", "base_url": jev.url, "context_tokens": 600}
    front.call("PUT", "/api/v1/endpoints/narrow", narrow)
    questions = {"q": Noul(instructions="So?", combine="all")}
    async with judges_at(front, key=front.key) as judges:
        judge = await judges.get(JudgeSpec(base_url=front.url, model="narrow"))
        for word in ("first", "second"):
            state = " ".join(f"The {word} list has item {n}." for n in range(100))
            answer = (await judge.judge(state, questions)).results["q"]
            windows = [r.body for r in jev.requests if word in str(r.body["state"])]
            lowest = min(loopback_jev.answer_for(w["state"], NOUL)["noul"] for w in windows)
            assert (answer.probabilities[0], answer.notes["combine"]) == (lowest, "all")
            assert all(window["questions"] == {"q": NOUL} for window in windows)
    assert len(windows) == answer.notes["windows"]
