"""An operator is told that the disk is what is wrong."""

import asyncio
import shutil
import subprocess
import sys

from tests import needs
from tracejudge.monitoring import logs
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.work.loop import Loop


def test_a_start_with_no_room_ends_in_one_line(tmp_path):
    limited = [needs.program("prlimit"), "--fsize=65536", sys.executable, "-B"]
    command = ["-m", "tracejudge", "serve", "--data-dir", tmp_path, "--port", "0"]

    ended = subprocess.run([*limited, *command], capture_output=True, text=True, timeout=120)

    assert ended.returncode == 1
    file = tmp_path / "tracejudge.db"
    assert ended.stderr == f"tracejudge: Cannot write to {file}: disk I/O error.\n"


async def test_the_log_says_why_background_work_waits(migrated_file, tmp_path, caplog, monkeypatch):
    database = SQLiteDatabase(shutil.copy(migrated_file, tmp_path / "t.db"))
    entries = asyncio.Queue()

    def outgrow(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        connection.exec_driver_sql("CREATE TABLE large AS SELECT zeroblob(1000000)")

    # A message is vetted while its caller is on the stack.
    monkeypatch.setattr(
        caplog.handler, "emit", lambda record: entries.put_nowait(logs.entry_of(record))
    )
    loop = asyncio.create_task(Loop(lambda: database.write(outgrow), every=1).run())
    entry = await asyncio.wait_for(entries.get(), 30)
    loop.cancel()
    database.close()

    assert entry["message"].endswith("SQLITE_FULL")
