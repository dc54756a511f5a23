"""The commands, against real servers."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.loopback_jev import LoopbackJev
from tests.servers import Server, eventually
from tracejudge.cli.main import app

SAMPLE = Path(__file__).with_name("sample.yaml")
QUESTIONS = {
    "有用": {"type": "noul", "instructions": "回答有用吗？", "yes": "有用"},
    "no": {"type": "choice", "instructions": "?", "options": ["yes", "null", "1.10", " a: b #c"]},
    "007": {"type": "score", "instructions": "How\ngood?\n", "levels": ["0", "true"]},
}


def run(server, *arguments, stdin=None, **env):
    settings = {"TRACEJUDGE_URL": server.url, "TRACEJUDGE_API_KEY": server.key}
    arguments = [str(each) for each in arguments]
    return CliRunner().invoke(app, arguments, stdin, settings | env, catch_exceptions=False)


@pytest.fixture
def empty(tmp_path):
    with Server(tmp_path / "empty", TRACEJUDGE_SETTLE_SECONDS=0.1) as started:
        yield started


def test_apply_check_and_export(empty, tmp_path):
    checked = run(empty, "apply", SAMPLE, "--check")
    assert checked.exit_code == 3
    assert (
        "create rule 'support' in the project 'chatbot'\n  + evaluator: support" in checked.stdout
    )
    assert checked.stdout.endswith("7 to create. This was a dry run: nothing was changed.\n")
    assert run(empty, "apply", SAMPLE, "--dry-run").exit_code == 0
    assert run(empty, "apply", SAMPLE).stdout.endswith("7 created.\n")
    run(empty, "export", "-o", exported := tmp_path / "exported.yaml")
    for file in (SAMPLE, exported):
        again = run(empty, "apply", file, "--check")
        assert (again.exit_code, again.stdout) == (0, "Nothing to change.\n")
    as_json = run(empty, "export", "--json").stdout
    assert json.loads(run(empty, "apply", "-", "--json", stdin=as_json).stdout)["changes"] == []


def test_what_the_sdk_made_can_be_moved_to_an_empty_server(empty, tmp_path):
    def shown(server):
        found = server.call("GET", "/runs/rules")
        return [
            {k: v for k, v in r.items() if not re.search("id$|_at$|^backfill_[sp]", k)}
            for r in found
        ]

    with Server(tmp_path / "source") as source:
        here, there = (source.new_project(name=name)["id"] for name in ("no", "客服"))
        for fields in (
            {"session_id": here},
            {"session_id": here},
            {"session_id": here, "filter": "", "sampling_rate": 0.5, "is_enabled": False},
            {"session_id": there, "group_by": "thread_id", "spend_limit": {"limit_usd": 2}},
            {"session_id": there, "display_name": "twin (2)", "backfill_from": "2027-01-01T10:00Z"},
            {
                "session_id": there,
                "display_name": "true",
                "prompt": [["system", "{{raw}}\n"], ["human", " {q} "]],
                "template_format": "f-string",
                "variable_mapping": {"q": "input.问题"},
                "filter": 'eq(name, "a: b")',
            },
        ):
            made = source.langsmith().evaluators.create_decision_model(
                display_name="twin", prompt=[], questions=QUESTIONS, extra_body=fields
            )
        shared = {"display_name": "007", "session_id": here, "evaluator_id": made.evaluator_id}
        source.call("POST", "/runs/rules", shared)
        text = run(source, "export").stdout
        assert run(source, "apply", "-", "--prune", stdin=text).stdout == "Nothing to change.\n"
        vague = run(source, "apply", "-", stdin="evaluators: {twin: {template: refusal}}")
        assert "Give the `id` of one: " in vague.stderr
        original = shown(source)

    assert run(empty, "apply", "-", stdin=text).exit_code == 0
    assert run(empty, "apply", "-", "--prune", stdin=text).stdout == "Nothing to change.\n"
    assert shown(empty) == original
    assert len(empty.call("GET", "/evaluators")) == 6


def test_an_applied_rule_judges_past_runs_with_its_headers(empty):
    client = empty.client(auto_batch_tracing=False)
    times = {"start_time": "2026-06-01T10:00:00Z", "end_time": "2026-06-01T10:00:01Z"}
    client.create_run("chat", {"input": "Hello"}, "chain", project_name="p", **times)
    with LoopbackJev(key="sk-a&b=c") as jev:
        text = f"""
evaluators:
  e:
    template: refusal
    judge:
      base_url: {jev.url}
      headers:
        Authorization: Bearer ${{KEY}}
rules: [{{evaluator: e, project: p, backfill_from: 2026-01-01}}]"""
        applied = run(empty, "apply", "-", "--env", "KEY", stdin=text, KEY="sk-a&b=c")
        assert "Runs for the backfill to judge: 1." in applied.stdout
        assert "sk-a" not in applied.output + run(empty, "export").output
        (feedback,) = eventually(lambda: list(client.list_feedback(feedback_key=["refusal"])))
    assert 0 <= feedback.score <= 1


def test_problems_are_given_by_file_line_and_column(server, tmp_path):
    (file := tmp_path / "bad.yaml").write_text("rules:\n  - evaluator: e\n    projet: p\n")
    result = run(server, "apply", file)
    message = "`projet` is not a known key. Did you mean 'project'?"
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == f"{file}:3:5: {message}\nNothing was changed.\n"
    problems = json.loads(run(server, "apply", file, "--json").stdout)["problems"]
    assert problems == [{"line": 3, "column": 5, "message": message}]


def test_a_file_past_the_limit_is_refused(server):
    result = run(server, "apply", "-", stdin="#" * 9 * 2**20)
    assert result.exit_code == 1
    assert "over the limit of 8 MiB" in result.stderr


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"TRACEJUDGE_API_KEY": "tj_wrong"}, "TRACEJUDGE_API_KEY is wrong or revoked"),
        ({"TRACEJUDGE_API_KEY": None}, "Set TRACEJUDGE_API_KEY"),
        ({"TRACEJUDGE_URL": "127.0.0.1"}, "TRACEJUDGE_URL must look like"),
    ],
)
def test_wrong_settings_are_named(server, env, words):
    result = run(server, "export", **env)
    assert (result.exit_code, result.stdout) == (4, "")
    assert words in result.stderr


def test_a_server_that_is_down(server):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        result = run(server, "apply", SAMPLE, TRACEJUDGE_URL=url)
    assert result.exit_code == 4
    assert f"Cannot reach a server at {url} " in result.stderr


def test_the_schema_and_the_templates_are_printed_and_served(server):
    assert json.loads(run(server, "schema").stdout) == server.call("GET", "/manifest/schema")
    listed = server.call("GET", "/evaluator-templates")
    assert json.loads(run(server, "templates", "--json").stdout) == listed
    assert run(server, "templates").stdout.count("Accuracy: ") == len(listed) == 6
    printed = run(server, "templates", "groundedness").stdout
    assert run(server, "apply", "-", "--dry-run", stdin=printed).exit_code == 0


def test_help_imports_nothing_heavy():
    code = "import sys, tracejudge.cli.manifests; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "yaml", "sqlalchemy", "http.client"} & set(loaded)
