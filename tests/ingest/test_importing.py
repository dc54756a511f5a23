"""Files into a real server: over HTTP, and with the command."""

import gzip
import http.client
import json
import os
import pty
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from tests import needs
from tests.ingest.files import chat, exported, lines, send, stored
from tests.ingest.test_recorded_traces import LANGSMITH, OTLP
from tests.servers import Server, eventually
from tests.web.browser import Visitor
from tracejudge.domain.messages import main_text, messages_in
from tracejudge.domain.state.conversation import Conversation

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

RECORDED = {f"otlp/{name}": each for name, each in OTLP.items()} | {
    f"langsmith/{name}": each for name, each in LANGSMITH.items()
}


def new_name():
    return f"imported-{uuid.uuid4()}"


def said(runs, side):
    texts = [message["content"] for run in runs for message in messages_in(run[side])]
    return "\n".join(texts + [main_text(run[side]) or "" for run in runs])


def check_trees(runs):
    by_id = {run["id"]: run for run in runs}
    for run in runs:
        if parent := by_id.get(run["parent_run_id"]):
            assert parent["trace_id"] == run["trace_id"]
    return sum(run["parent_run_id"] in by_id for run in runs)


@pytest.mark.parametrize("name", [*RECORDED, "otlp/spec_example.json"])
def test_recorded_traces(server, name):
    content = needs.shared_data(f"traces/{name}").read_bytes()
    receipt = send(server, new_name(), content)
    runs = stored(server, receipt["project_id"])
    assert (receipt["added"], receipt["bad_rows"]) == (len(runs), [])
    assert all(run["end_time"] for run in runs)
    if expected := RECORDED.get(name):
        assert len(runs) == expected.runs
        assert expected.user in said(runs, "inputs")
        assert expected.assistant in said(runs, "outputs")

    requests = [json.loads(line) for line in content.splitlines()]
    services = [service for request in requests for service in request.get("resourceSpans", [])]
    spans = [span for each in services for scope in each["scopeSpans"] for span in scope["spans"]]
    span_ids = {span["spanId"] for span in spans}
    assert check_trees(runs) == sum(span.get("parentSpanId") in span_ids for span in spans)
    roots = server.client().list_runs(project_id=receipt["project_id"], is_root=True)
    assert {str(root.trace_id) for root in roots} == {run["trace_id"] for run in runs}


def test_recorded_conversations_read_as_they_were_written(server):
    content = needs.shared_data("traces/conversations/tau_airline_gpt4o.jsonl").read_bytes()
    rows = [json.loads(line) for line in content.splitlines()]
    runs = stored(server, send(server, new_name(), content)["project_id"])
    threads = {row["id"]: Conversation() for row in rows}
    for run in runs:
        if not run["parent_run_id"]:
            thread = threads[run["extra"]["metadata"]["thread_id"]]
            thread.add_turn(messages_in(run["inputs"]), messages_in(run["outputs"]), None)
    for row in rows:
        spoken = [m for exchange in threads[row["id"]].exchanges for m in exchange.messages()]
        assert spoken == messages_in(row)
    calls = [call for row in rows for m in row["messages"] for call in m.get("tool_calls") or []]
    assert check_trees(runs) == len(calls)


def mixed():
    root = exported()
    child, loose = exported(root), exported(root, trace_id=None)
    post = exported(end_time=None, outputs=None)
    patch = {"id": post["id"], "end_time": "2026-03-14T09:31:00", "outputs": {"output": "Late"}}
    pair = {"input": "a", "output": "b"}
    rows = (child, root, loose, {"post": [post], "patch": [patch]}, chat("a", "b"), pair, pair)
    return root, lines(*rows)


def test_twice_adds_nothing_and_two_projects_each_get_their_own(rig):
    root, content = mixed()
    first = send(rig.server, rig.project["name"], content)
    before = stored(rig.server, rig.project["id"])
    assert (first["added"], len(before)) == (7, 7)
    assert root["id"] in {run["id"] for run in before}

    second = send(rig.server, other := new_name(), content)
    copies = stored(rig.server, second["project_id"])
    assert (second["added"], check_trees(copies)) == (7, 2)
    assert {"output": "Late"} in [run["outputs"] for run in copies]
    assert not {run["trace_id"] for run in copies} & {run["trace_id"] for run in before}

    for name in (rig.project["name"], other):
        again = send(rig.server, name, content)
        assert (again["added"], again["known"]) == (0, 7)
    assert stored(rig.server, rig.project["id"]) == before

    rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
    assert send(rig.server, other, content)["added"] == 0
    assert stored(rig.server, second["project_id"]) == copies


def test_a_later_export_finishes_a_run_that_was_pending(server):
    run, name = exported(), new_name()
    receipt = send(server, name, lines(run | {"end_time": None, "outputs": None}))
    send(server, name, lines(run))
    assert [each["status"] for each in stored(server, receipt["project_id"])] == ["success"]


def test_rules_judge_only_what_they_are_asked_to(rig):
    rule, name = rig.rule(), rig.project["name"]
    orphan = exported(exported(), inputs={"text": "orphan"})
    history = lines(exported(inputs={"text": "history"}), orphan)
    send(rig.server, name, history)
    asked = lines(exported(inputs={"text": "asked"}), exported(exported(), inputs={"text": "too"}))
    for content in (asked, asked, history):
        send(rig.server, name, content, judge=True)
    rig.run("live")
    rig.wait_for_feedback(3)
    assert sorted(rig.states) == ["asked", "live", "too"]
    assert rig.why(orphan, rule)["standing"] == "missed"


def test_a_root_far_below_its_children_gets_their_tokens(server):
    root = exported()
    step = exported(root)
    call = exported(step, run_type="llm", prompt_tokens=3, completion_tokens=4)
    filler = [{"input": n, "output": n} for n in range(1000)]
    send(server, new_name(), lines(call, step, *filler, root))
    client = server.client()
    assert [client.read_run(run["id"]).total_tokens or 0 for run in (root, step)] == [7, 0]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_our_own_export_comes_back_in(server, format):
    run = exported(inputs={"input": "Café?"}, extra={"metadata": {"thread_id": "t"}})
    first = send(server, new_name(), lines(run))["project_id"]
    export = Visitor(server).sign_in().get(f"/ui/projects/{first}/runs/export.{format}")
    second = send(server, new_name(), export.content)["project_id"]
    [before], [after] = stored(server, first), stored(server, second)
    for field in ("name", "inputs", "outputs", "start_time", "end_time", "extra"):
        assert after[field] == before[field]


def test_a_file_that_cannot_be_read_makes_no_project(server):
    name = new_name()
    reply = server.request("POST", "/imports", data=b"word\n" * 10**6, params={"project": name})
    assert (reply.status_code, "Found neither" in reply.json()["detail"]) == (422, True)
    assert server.call("GET", "/sessions", name=name) == []


def run_command(server, *arguments, **options):
    env = os.environ | {"TRACEJUDGE_URL": server.url, "TRACEJUDGE_API_KEY": server.key}
    command = [sys.executable, "-m", "tracejudge", "import", "--project", new_name(), *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, env=env | {"TERM": "xterm"}, text=True, **streams)


def test_the_command_names_bad_rows_by_line(server, tmp_path):
    (file := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"input,output\na,b\nc,d,e\n"))
    result = run_command(server, file)
    assert result.returncode == 3
    assert result.stderr.startswith(f"{file}:3: The row has 3 cells")
    assert f"{file} (inputs and outputs): 1 run added, 1 row left out." in result.stdout


def test_the_command_goes_on_after_a_file_that_is_refused(server, tmp_path):
    (file := tmp_path / "empty").touch()
    result = run_command(server, file, "-", "--json", input=lines(chat("a", "b")))
    refused, piped = json.loads(result.stdout)["files"]
    assert (result.returncode, refused["error"], piped["added"]) == (1, "The file is empty.", 1)


def test_a_terminal_gets_a_progress_bar(server, tmp_path):
    (file := tmp_path / "chats.jsonl").write_text(lines(chat("a", "b")))
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb"):
        assert run_command(server, file, stderr=terminal).returncode == 0
        assert "━" in shown.read(10_000).decode(errors="replace")


def test_a_deleted_trace_does_not_come_back_with_the_file(server):
    root, kept = exported(), exported()
    content = lines(root, exported(root), kept)
    # The second project holds copies, under other ids.
    for name in (new_name(), new_name()):
        project = send(server, name, content)["project_id"]
        trace = next(run["trace_id"] for run in stored(server, project) if run["parent_run_id"])
        server.call("POST", "/api/v1/runs/delete", {"session_id": project, "trace_ids": [trace]})
        again = send(server, name, content)
        assert (again["added"], again["known"], len(stored(server, project))) == (0, 1, 1)
        assert "not imported again. Left out: 2." in again["bad_rows"][0]["reason"]


def test_stopping_the_server_during_an_upload_is_no_fault(tmp_path):
    with Server(tmp_path / "data") as server:
        upload = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
        headers = {"X-API-Key": server.key, "Content-Length": str(2**30)}
        body = lines(*(exported(inputs={"text": "a" * 2**20}) for _ in range(4))).encode()
        upload.request("POST", "/api/v1/imports?project=cut", body, headers)
        eventually(lambda: server.call("GET", "/sessions", name="cut"))
        server.stop()
        with closing(upload):
            assert upload.getresponse().status == 503
    assert server.process.returncode == 0
    assert "Traceback" not in server.log.read_text()
