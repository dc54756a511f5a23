"""What every command promises: quick help, and a message and an exit code for each mistake."""

import json
import subprocess
import sys

import pytest
from typer.main import get_command

from tests.servers import Server
from tracejudge.cli.main import app, main

HEAVY = {"pydantic", "fastapi", "sqlalchemy", "langsmith", "numpy", "aiohttp", "asyncio", "yaml"}
NOWHERE = "http://127.0.0.1:0"
"""Port 0 cannot be listened on, so this is nobody's server."""


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """In this process, where a traceback would be an exception."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("{}")

    def run(line, **env):
        usual = {"URL": NOWHERE, "API_KEY": "key", "DATA_DIR": tmp_path / "data"}
        for name, value in (usual | env).items():
            monkeypatch.setenv(f"TRACEJUDGE_{name}", str(value))
        monkeypatch.setattr(sys, "argv", ["tracejudge", *line.split()])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr()

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tracejudge", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "doctor" in done.stdout
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_every_command_but_the_servers_can_print_json():
    always_json, servers = {"judge", "schema"}, {"serve", "demo", "worker"}
    for name, command in get_command(app).commands.items():
        options = {option for parameter in command.params for option in parameter.opts}
        assert "--json" in options or name in always_json | servers, name


@pytest.mark.parametrize(
    ("line", "env", "code", "words"),
    [
        ("sevre", {}, 2, "serve"),
        ("serve --port many", {}, 2, "--port"),
        ("apply missing.yaml", {}, 2, "missing.yaml"),
        ("templates refusl", {}, 1, "refusal"),
        ("judge missing.csv --questions file", {}, 1, "missing.csv"),
        ("judge file --questions missing.json", {}, 1, "missing.json"),
        ("judge file --questions file --secret-name sk-1", {}, 1, "and not the key itself"),
        ("judge file --questions file --provider openai", {}, 1, "openai_logprobs"),
        ("replace-key --yes", {}, 1, "There is no database in"),
        ("export", {"PORT": "eighty"}, 1, "A setting is wrong. port"),
        ("export", {}, 4, "tracejudge serve"),
        ("export", {"URL": "localhost"}, 4, "must look like"),
        ("export", {"URL": "http://[::1"}, 4, "must look like"),
        ("export", {"URL": "http://"}, 4, "must look like"),
        ("export", {"URL": "http://127.0.0.1:65536"}, 4, "must look like"),
        ("demo --data-dir file", {}, 1, "file is a file, where a folder is needed"),
        ("export", {"API_KEY": ""}, 4, "TRACEJUDGE_API_KEY"),
        ("import file --project p", {}, 4, "tracejudge serve"),
    ],
)
def test_a_mistake_gets_a_message_and_its_exit_code(run, line, env, code, words):
    status, printed = run(line, **env)

    assert (status, printed.out) == (code, "")
    assert words in printed.err


@pytest.mark.parametrize("line", ["templates nothing", "apply file", "import file --project p"])
def test_with_json_a_failure_is_json_too(run, line):
    status, printed = run(f"{line} --json")

    assert status in (1, 4)
    assert json.loads(printed.out)["error"]


def test_a_server_that_cannot_start_says_why(server, tmp_path):
    (tmp_path / "tracejudge.db").write_text("Not a database. " * 100)
    mistakes = {
        f"Cannot listen on 127.0.0.1 port {server.port}": ["--port", str(server.port)],
        "Cannot open": ["--port", "0"],
        "Cannot listen on ü..ü": ["--host", "ü..ü"],
    }
    for words, options in mistakes.items():
        command = [sys.executable, "-m", "tracejudge", "serve", "--data-dir", tmp_path, *options]
        done = subprocess.run(command, env=Server(tmp_path).env, capture_output=True, text=True)

        assert done.returncode == 1
        assert done.stderr.startswith(f"tracejudge: {words}")
