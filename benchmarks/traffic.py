"""A server with a loopback judge, paced traffic, and a watch on when its feedback is committed."""

import contextlib
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from tests.rig import CHOICE, NOUL, SCORE, Rig
from tests.servers import Server

JUDGE_SECONDS = 0.1
QUESTIONS = {
    f"q{number}": question | {"instructions": f"{question['instructions']} ({number})"}
    for number, question in enumerate([NOUL] * 4 + [CHOICE] * 2 + [SCORE] * 2)
}
FILLER = "My order has not arrived and I would like to know where it is. " * 6
SENDS_PER_SECOND = 20


class JudgeProcess:
    def __init__(self, url: str) -> None:
        self.url = url


@contextlib.contextmanager
def rig() -> Iterator[Rig]:
    command = [sys.executable, "-m", "tests.loopback_jev", "--port", "0"]
    with (
        subprocess.Popen(
            [*command, "--delay", str(JUDGE_SECONDS)], stdout=subprocess.PIPE
        ) as judge,
        tempfile.TemporaryDirectory() as scratch,
    ):
        try:
            url = judge.stdout.readline().split()[-1].decode()
            with Server(Path(scratch) / "data") as server:
                yield Rig(server, JudgeProcess(url))
        finally:
            judge.terminate()


def new_run(rig: Rig, **fields: object) -> dict:
    """Each state is different, so that none is answered from memory."""
    run = rig.new_run(**fields)
    run["inputs"]["text"] += f" {FILLER}"
    return run


def send_paced(rig: Rig, per_second: int, seconds: float, stop=lambda _: False) -> dict[str, float]:
    """Returns when each run was due to be sent, so that a stalled server cannot hide its delay."""
    sent, started = {}, time.monotonic()
    for tick in range(int(seconds * SENDS_PER_SECOND)):
        due = started + tick / SENDS_PER_SECOND
        count = (tick + 1) * per_second // SENDS_PER_SECOND - len(sent)
        runs = [new_run(rig) for _ in range(count)]
        time.sleep(max(0, due - time.monotonic()))
        rig.send(*runs)
        sent |= {run["id"]: due for run in runs}
        if stop(len(sent)):
            break
    return sent


class Watch(threading.Thread):
    """Reads the server's file, and notes when each run's feedback is first there to be read."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self.seen: dict[str, float] = {}
        self.resident: list[int] = []
        self._path = server.data_dir / "tracejudge.db"
        self._process = psutil.Process(server.process.pid)
        self._stopping = threading.Event()

    def __enter__(self) -> "Watch":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        query, last = "SELECT pk, run_id FROM feedback WHERE pk > ? AND key = 'q0' ORDER BY pk", 0
        with contextlib.closing(sqlite3.connect(f"file:{self._path}?mode=ro", uri=True)) as file:
            while not self._stopping.wait(0.025):
                rows, now = file.execute(query, (last,)).fetchall(), time.monotonic()
                self.seen |= {run_id: now for _, run_id in rows}
                last = rows[-1][0] if rows else last
                self.resident.append(self._process.memory_info().rss)

    def wait_for(self, count: int, seconds: float = 600) -> None:
        deadline = time.monotonic() + seconds
        while len(self.seen) < count:
            if time.monotonic() > deadline:
                raise SystemExit(f"Only {len(self.seen)} of {count} were judged.")
            time.sleep(0.1)

    def delays(self, sent: dict[str, float]) -> str:
        cuts = statistics.quantiles([self.seen[id] - at for id, at in sent.items()], n=100)
        return f"p50 {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s"
