"""Each program in examples/ runs as it is, against a loopback model and a real server."""

import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests import needs
from tests.loopback_chat import ON_ITS_WAY, WELCOME, loopback_chat
from tests.node import run_node
from tests.servers import eventually
from tracejudge.domain.messages import messages_in

FOLDER = Path(__file__).parents[1] / "examples"
ASKED, THANKED = "Where is order 1042?", "Thank you!"
TURNS = [f"User: {ASKED}\nAssistant: {ON_ITS_WAY}", f"User: {THANKED}\nAssistant: {WELCOME}"]

_ASSISTANT = ("assistant", "chain", [("ChatOpenAI", "llm", []), ("tools_condition", "chain", [])])
FIRST_TRACES = {
    "langgraph_agent.py": (
        "support",
        "chain",
        [_ASSISTANT, ("tools", "chain", [("look_up_order", "tool", [])]), _ASSISTANT],
    ),
    "wrapped_openai.py": (
        "support",
        "chain",
        [("find_notes", "retriever", []), ("ChatOpenAI", "llm", [])],
    ),
    "otel_openinference.py": ("support", "chain", [("ChatCompletion", "llm", [])]),
    "js/support.js": ("support", "chain", [("ChatOpenAI", "llm", [])]),
}


def run_example(name, env):
    if name.endswith(".js"):
        return run_node(FOLDER / name, env)
    needs.module("langgraph", "examples")
    done = subprocess.run([sys.executable, FOLDER / name], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def tree(run, runs):
    children = [tree(child, runs) for child in runs if child["parent_run_id"] == run["id"]]
    return run["name"], run["run_type"], children


def test_every_example_is_tested_and_listed():
    programs = [*FOLDER.glob("*.py"), *FOLDER.glob("js/*.js")]
    names = {path.relative_to(FOLDER).as_posix() for path in programs} - {"local_settings.py"}
    assert names == FIRST_TRACES.keys()
    assert all(f"]({name})" in (FOLDER / "README.md").read_text() for name in names)


@pytest.mark.parametrize("name", FIRST_TRACES)
def test_an_example_is_traced_read_and_judged(server, name):
    project = f"examples-{uuid.uuid4()}"
    manifest = (FOLDER / "evaluators.yaml").read_text().replace("seconds: 5", "seconds: 1")
    applied = server.request(
        "POST", "/manifest", data=manifest.replace("project: examples", f"project: {project}")
    )
    assert applied.ok, applied.text

    with loopback_chat() as model_url:
        settings = {"TRACEJUDGE_URL": server.url, "MODEL_URL": model_url}
        printed = run_example(name, server.env | settings | {"EXAMPLE_PROJECT": project})

    assert printed.splitlines() == [ON_ITS_WAY, WELCOME]
    id = server.call("GET", "/sessions", name=project)[0]["id"]

    def judged_states():
        rules = server.call("GET", "/runs/rules", session_id=id)
        logs = {
            rule["evaluator_name"]: server.call(
                "GET", f"/runs/rules/{rule['id']}/logs", status="done", include_state=True
            )
            for rule in rules
        }
        states = {key: sorted(entry["state"] for entry in found) for key, found in logs.items()}
        is_whole = any(THANKED in state for state in states["conversation"])
        return len(states["turn"]) == 2 and is_whole and states

    states = eventually(judged_states, 90)
    assert states["turn"] == sorted(TURNS)
    assert states["conversation"][-1] == "\n\n".join(TURNS)

    runs = server.call("POST", "/runs/query", {"session": [id], "order": "asc"})["runs"]
    first, second = (run for run in runs if run["is_root"])
    assert tree(first, runs) == FIRST_TRACES[name]
    assert first["thread_id"] == second["thread_id"] is not None
    assert second["total_tokens"] == 25

    call = [run for run in runs if run["run_type"] == "llm"][-1]
    messages = messages_in(call["inputs"]) + messages_in(call["outputs"])
    said = [(message["role"], message["content"]) for message in messages]
    assert [(role, text) for role, text in said if role in ("user", "assistant") and text] == [
        ("user", ASKED),
        ("assistant", ON_ITS_WAY),
        ("user", THANKED),
        ("assistant", WELCOME),
    ]

    answers = {
        (entry["key"], entry["feedback_thread_id"] or entry["run_id"])
        for entry in server.call("GET", "/feedback", session=id)
    }
    assert answers == {
        ("topic", first["id"]),
        ("topic", second["id"]),
        ("satisfied", first["thread_id"]),
    }
