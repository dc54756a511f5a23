import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.judges.asking import KEY
from tests.loopback_jev import LoopbackJev, answer_for

NOUL = {"type": "noul", "instructions": "So?"}
ROWS = "id,state\na,Où est-il ?\nb,\nc,Thanks\n"


@pytest.fixture
def jev():
    with LoopbackJev() as server:
        yield server


@pytest.fixture
def run(jev, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "question.json").write_text(json.dumps(NOUL))

    def run(*arguments, key=KEY, **streams):
        command = ["-m", "tracejudge", "judge", "--questions", "question.json", *arguments]
        env = {"TRACEJUDGE_JEV_BASE_URL": jev.url, "TYPESAFE_API_KEY": key, "TERM": "xterm"}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.run(
            [sys.executable, *command], cwd=tmp_path, env=os.environ | env, text=True, **streams
        )

    return run


def test_one_line_for_each_row_and_the_notice_beside_them(run):
    done = run("rows.csv", "--model", "jev-latest")
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        {"id": "a", "answers": {"answer": answer_for("Où est-il ?", NOUL)}},
        {"id": "b", "error": "The state is empty."},
        {"id": "c", "answers": {"answer": answer_for("Thanks", NOUL)}},
    ]
    assert "no zero data retention" in done.stderr
    assert "Rows answered: 2. Rows failed: 1." in done.stderr
    assert done.returncode == 0


def test_standard_input_and_a_preset_with_its_address_changed(run, jev):
    done = run("-", "--preset", "ollama", "--base-url", jev.url, input='{"state": "Hi"}\n')
    assert json.loads(done.stdout)["id"] == 1
    assert jev.requests[0].body["model"] == "nimble"


def test_a_terminal_gets_a_progress_bar_that_stays_out_of_the_results(run):
    screen, terminal = pty.openpty()
    done = run("rows.csv", "--model", "jev-latest", stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux says that the terminal has closed
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"3/3" in shown
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rows.csv", "--model", "jev-latest"], "TYPESAFE_API_KEY"),
        (["missing.csv"], "Cannot read missing.csv"),
        (["rows.csv", "--preset", "olama"], "one of openrouter, ollama"),
    ],
)
def test_a_mistake_is_one_message(run, arguments, words):
    done = run(*arguments, key="")
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr
