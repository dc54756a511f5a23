"""Traces recorded from real applications, sent to the server and read back through the SDK."""

import json
from typing import NamedTuple

import pytest

from tests import needs
from tests.conftest import shared_server
from tests.servers import eventually
from tracejudge.domain.messages import main_text, messages_in

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Recorded(NamedTuple):
    runs: int
    user: str
    """Part of what the user first said."""
    assistant: str
    """Part of what the assistant last said."""
    tokens: tuple[int, int, int]
    """Of the first model call."""
    thread: str | None = None
    root_has_text: bool = False
    error: str | None = None


YEAR = "Find what year it is in the America/New_York timezone"
OTLP = {
    "genai_any_agent_langchain.json": Recorded(7, YEAR, "Found the current time", (245, 16, 261)),
    "genai_any_agent_openai.json": Recorded(6, YEAR, "Write the year to a file.", (269, 16, 285)),
    "genai_openllmetry_openai_agents.json": Recorded(
        17, "Look up the stock price for AMZN", "would be worth $240,980", (225, 23, 248)
    ),
    "genai_pydantic_ai.json": Recorded(
        4,
        "What's the weather like in Seattle right now?",
        "62°F and cloudy with light rain",
        (588, 53, 641),
        "019f8b0c-5147-74b5-b1e4-f9b086da98e0",
        root_has_text=True,
    ),
    "openinference_claude_agent_sdk.json": Recorded(
        10,
        "Look up the weather in New York and Seattle",
        "The temperature difference is 17°F",
        (132, 850, 982),
        "mock-session-001",
        root_has_text=True,
    ),
    "openinference_langchain_rag.jsonl": Recorded(
        18, "what was meta's revenue in Q4 2023", "Q4 2023 was $40.1 billion.", (629, 19, 648)
    ),
    "openinference_openai_agents.json": Recorded(
        19, "What is 42 multiplied by 17, then divided by 3?", "is **238**.", (212, 27, 239)
    ),
    "openllmetry_kagent_helm.json": Recorded(
        96,
        "list all Helm releases",
        "There are two Helm releases installed",
        (1820, 13, 1833),
        "ctx-7ed9780f-3688-4fc0-b10b-2e4df2f83cf0",
        error="CancelledError",
    ),
    "openllmetry_kagent_k8s.json": Recorded(
        73,
        "list all Helm releases",
        "I would typically use Helm CLI commands",
        (2203, 139, 2342),
        "ctx-d8251ac3-6289-464a-8404-0fc4e312e823",
        error="CancelledError",
    ),
}
HOWDY = Recorded(1, "howdy", "Howdy! How can I assist you today?", (9, 9, 18))
LANGSMITH = {
    "js_wrap_openai_default.json": HOWDY,
    "js_wrap_openai_stream.json": HOWDY,
    "py_wrap_openai.json": HOWDY,
    "py_wrap_openai_stream.json": HOWDY,
    "py_wrap_openai_reasoning.json": Recorded(
        1, "Write a bash script that takes a matrix", "Below is a **Bash script**", (43, 2497, 2540)
    ),
}


@pytest.fixture(scope="module")
def server(request):
    """Its own, since the import tests store the same ids, and a run stays in its first project."""
    yield from shared_server(request, on_postgres=request.config.getoption("postgres"))


def send_otlp(server, name):
    project = server.new_project()
    headers = {"content-type": "application/json", "langsmith-project": project["name"]}
    for body in needs.shared_data(f"traces/otlp/{name}").read_bytes().splitlines():
        reply = server.request("POST", "/v1/traces", data=body, headers=headers)
        assert (reply.status_code, reply.json()) == (200, {})
    return project["id"]


def runs_in(server, project_id):
    return sorted(server.client().list_runs(project_id=project_id), key=lambda run: run.start_time)


def spoken(messages, role):
    return [message["content"] for message in messages if message["role"] == role]


def tokens_of(run):
    return run.prompt_tokens, run.completion_tokens, run.total_tokens


@pytest.mark.parametrize("name", OTLP)
def test_otlp(server, name):
    expected = OTLP[name]
    runs = runs_in(server, send_otlp(server, name))
    assert len(runs) == expected.runs
    assert all(run.end_time >= run.start_time for run in runs)

    calls = [run for run in runs if run.run_type == "llm"]
    if calls:
        last = max(calls, key=lambda run: run.end_time)
        assert expected.user in spoken(calls[0].inputs["messages"], "user")[0]
        assert expected.assistant in spoken(last.outputs["messages"], "assistant")[-1]
    top = runs[0]
    if expected.root_has_text:
        [asked] = spoken(messages_in(top.inputs), "user") or [main_text(top.inputs)]
        assert expected.user in asked
        assert expected.assistant in spoken(top.outputs["messages"], "assistant")[-1]
    assert calls or expected.root_has_text
    assert tokens_of(calls[0] if calls else top) == expected.tokens

    errors = "".join(run.error or "" for run in runs)
    assert expected.error in errors if expected.error else not errors

    query = {"session": [top.session_id.hex], "select": ["thread_id"], "limit": 100}
    threads = {run["thread_id"] for run in server.call("POST", "/runs/query", query)["runs"]}
    assert threads - {None} == {expected.thread} - {None}


def test_a_server_span_whose_parent_never_comes_is_kept_as_the_root(server):
    project_id = send_otlp(server, "spec_example.json")
    client = server.client()
    [run] = eventually(lambda: list(client.list_runs(project_id=project_id, is_root=True)))
    assert (run.name, str(run.trace_id)) == (
        "I'm a server span",
        "5b8efff7-9803-8103-d269-b633813fc60c",
    )
    assert run.metadata == {"service.name": "my.service", "my.span.attr": "some value"}


@pytest.mark.parametrize("name", LANGSMITH)
def test_langsmith(server, name):
    expected, body = LANGSMITH[name], needs.shared_data(f"traces/langsmith/{name}").read_bytes()
    assert server.request("POST", "/runs/batch", data=body).json() == {}
    run = server.client().read_run(json.loads(body)["post"][0]["id"])
    assert expected.user in spoken(messages_in(run.inputs), "user")[0]
    assert expected.assistant in spoken(messages_in(run.outputs), "assistant")[0]
    assert (run.status, tokens_of(run)) == ("success", expected.tokens)
