"""Whatever goes wrong, the log says where and holds none of the text that was being handled."""

import json
import subprocess
import sys
import uuid

import sqlalchemy as sa

from tests.loopback_jev import LoopbackJev, status
from tests.operations.contents import connected
from tests.rig import Rig
from tests.servers import Server, eventually

PLANTED = "planted-4111"
MISHAPS = """
import asyncio, logging, sqlite3, sys, threading, warnings, pydantic, sqlalchemy as sa
from tracejudge.monitoring import logs

logs.install(sys.argv[1])
text, ours, theirs = input(), logging.getLogger("tracejudge.x"), logging.getLogger("library")
for mishap in (
    lambda: int(text),
    lambda: {}[text],
    lambda: open(text),
    lambda: pydantic.TypeAdapter(int).validate_python(text),
    lambda: sa.create_engine("sqlite://").connect().exec_driver_sql(f'SELECT 1 FROM "{text}"'),
):
    try:
        mishap()
    except Exception as error:
        ours.exception("Run %s failed: %s", "r1", error)
        last = error

def fail():
    error = RuntimeError(text)
    error.add_note(text)
    raise ExceptionGroup(text, [error]) from last

async def forget():
    async def fails():
        fail()
    asyncio.create_task(fails())
    await asyncio.sleep(0.01)

class Untidy:
    def __del__(self):
        int(text)

ours.warning(f"Formatted with {text}")
ours.warning("Given %s", {"inputs": text}, text)
theirs.warning("Status %d for %s", 500, text, extra={"fields": {"text": text}})
theirs.error(text)
warnings.warn(text)
asyncio.run(forget())
(thread := threading.Thread(target=fail)).start()
thread.join()
Untidy()
for _ in range(100):
    ours.error("Again")
raise ValueError("Written in the source")
"""


def log_of_mishaps(format):
    command = [sys.executable, "-c", MISHAPS, format]
    return subprocess.run(command, input=PLANTED, text=True, capture_output=True).stderr


def test_errors_keep_their_kind_and_place_and_lose_what_they_quote():
    log = log_of_mishaps("json")
    entries = [json.loads(line) for line in log.splitlines()]

    assert PLANTED not in log
    assert [entry["message"] for entry in entries] == [
        "Run r1 failed: ValueError",
        "Run r1 failed: KeyError",
        "Run r1 failed: FileNotFoundError: No such file or directory",
        "Run r1 failed: pydantic_core._pydantic_core.ValidationError: int_parsing",
        "Run r1 failed: sqlalchemy.exc.OperationalError: SQLITE_ERROR",
        "[withheld]",
        "Given %s",
        "Status 500 for [withheld]",
        "[withheld]",
        entries[9]["message"],
        "[withheld]",
        "A thread failed",
        "A clean-up failed",
        "Again",
        "The process failed",
    ]
    assert entries[9]["message"].startswith("UserWarning: see <string>:")
    assert all(kind in entries[11]["traceback"] for kind in ("RuntimeError", "SQLITE_", "in fail"))
    assert entries[-1]["error"] == "ValueError: Written in the source"


def test_the_format_for_terminals_withholds_the_same():
    log = log_of_mishaps("text")
    assert " error Run r1 failed: KeyError\nTraceback" in log
    assert PLANTED not in log


def refuse_by_quoting(connection, table, column):
    """As a broken constraint does. SQLite cannot quote a value, so its message has it already."""
    if connection.dialect.name == "postgresql":
        return connection.execute(
            sa.text(f"ALTER TABLE {table} ADD CHECK ({column} NOT LIKE '%refuse me%')")
        )
    return connection.execute(
        sa.text(
            f"CREATE TRIGGER refuse_{table} BEFORE INSERT ON {table} "
            f"WHEN NEW.{column} LIKE '%refuse me%' BEGIN SELECT RAISE(ABORT, '{PLANTED}'); END"
        )
    )


def test_a_server_in_trouble_logs_no_trace_text_and_no_secret(database_url, tmp_path):
    env = {"TRACEJUDGE_DATABASE_URL": database_url, "TRACEJUDGE_LOG_LEVEL": "DEBUG"}
    with Server(tmp_path / "data", **env) as server, LoopbackJev() as jev:
        with connected(database_url or server.data_dir / "tracejudge.db") as connection:
            refuse_by_quoting(connection, "run_payloads", "inputs")
            refuse_by_quoting(connection, "feedback", "key")
        rig = Rig(server, jev)
        secret = {"value": PLANTED, "configs": [{"host_pattern": jev.url}]}
        server.call("PUT", "/workspaces/current/secrets/JUDGE_KEY", secret)
        choice = {"type": "choice", "instructions": "Which?", "options": [PLANTED, PLANTED + "2"]}
        rule = rig.rule(secret_name="JUDGE_KEY", questions={"refuse me": choice})
        jev.script(status(500, {"detail": PLANTED}))

        rig.wait_until(rig.run(PLANTED), rule, "failed")
        refused = {"post": [rig.new_run(f"refuse me {PLANTED}")]}
        server.request("POST", "/runs/batch", json=refused, headers={"connection": "close"})
        server.request("POST", "/feedback", json={"run_id": PLANTED, "score": PLANTED})
        server.request("GET", f"/threads/{PLANTED}/traces?project_id={uuid.uuid4()}&q={PLANTED}")
        server.request("GET", f"/{PLANTED}", headers={"x-api-key": PLANTED})
        eventually(lambda: '"status": 401' in server.log.read_text())

    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines()]
    assert PLANTED not in log
    assert server.key not in log
    code = "23514, feedback_key_check" if database_url else "SQLITE_CONSTRAINT_TRIGGER"
    assert f"sqlalchemy.exc.IntegrityError: {code}" in [entry.get("error") for entry in entries]
    assert "/api/v1/runs/batch" in [entry.get("route") for entry in entries]
