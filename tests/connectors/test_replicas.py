"""Sending traces to both servers with the real SDK, as docs/langsmith.md describes."""

import json
import os
import subprocess
import sys

from langsmith import traceable, tracing_context

from tests.servers import eventually

APPLICATION = """
import sys
from langsmith import Client, configure, traceable

# The SDK asks its own address for /info, whatever the replicas are. Keep that on this machine.
configure(client=Client(api_url=sys.argv[1], api_key=sys.argv[2]))

@traceable
def answer(text):
    return look_up(text)

@traceable(run_type="tool")
def look_up(text):
    return "Noted."

answer("Where is my parcel?")
"""


def runs_in(server, project_name):
    for project in server.call("GET", "/sessions", name=project_name):
        found = server.call("POST", "/runs/query", {"session": [project["id"]]})["runs"]
        return {run["id"]: run for run in found if run["end_time"]}
    return {}


def test_one_variable_sends_the_same_runs_to_both_and_attach_then_writes_back(pair):
    name, servers = pair.far.project["name"], (pair.far.server, pair.near.server)
    pair.near.server.call("PATCH", f"/sessions/{pair.near.project['id']}", {"name": name})
    pair.near.rule()
    endpoints = [{"api_url": server.url, "api_key": server.key} for server in servers]
    env = {k: v for k, v in os.environ.items() if not k.startswith(("LANGSMITH_", "LANGCHAIN_"))}
    env |= {"LANGSMITH_TRACING": "true", "LANGSMITH_PROJECT": name}
    env["LANGSMITH_RUNS_ENDPOINTS"] = json.dumps(endpoints)
    command = [sys.executable, "-c", APPLICATION, pair.far.server.url, pair.far.server.key]
    subprocess.run(command, env=env, check=True)

    there, here = (runs_in(server, name) for server in servers)
    assert len(there) == 2
    assert there.keys() == here.keys()
    (answer,) = pair.near.wait_for_feedback(1)
    pair.attach(project=name, write_back=True)
    pair.wait_for(runs_read=2, answers_written=1)
    assert [entry["run_id"] for entry in pair.far.feedback()] == [answer["run_id"]]
    assert not any("INPUTS" in call.body.get("selects", ()) for call in pair.proxy.calls)


def test_replicas_in_code(pair):
    name, servers = pair.far.project["name"], (pair.far.server, pair.near.server)
    replicas = [{"api_url": server.url, "api_key": server.key} for server in servers]
    client = pair.far.server.client()
    with tracing_context(enabled=True, client=client, project_name=name, replicas=replicas):
        traceable(lambda text: "Noted.")("Hello")
    client.flush()
    there, here = (eventually(lambda s=server: runs_in(s, name)) for server in servers)
    assert there.keys() == here.keys()
    assert [run["inputs"] for run in here.values()] == [{"text": "Hello"}]
