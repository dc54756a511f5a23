"""Phoenix beside tracejudge, in one run: starting, idling, storing spans and reading them back.

    python -m venv ENV && ENV/bin/pip install arize-phoenix opentelemetry-sdk==1.45.2
    python -m benchmarks.phoenix ENV [--traces 1000] [--rounds 3]

Both use SQLite and their default settings, but for Phoenix's telemetry, which is off. Its gRPC
port listens on every address, so the benchmark moves into a network namespace that has only
loopback. Phoenix acknowledges spans before it stores them, so both are timed until the last span
can be counted in the database.
"""

import argparse
import os
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
import requests

from benchmarks import load
from benchmarks.ingest import post_all
from tests.servers import Server

PROJECT = "default"
PORT = 6006
PAGE = 100


@dataclass(frozen=True)
class Peer:
    url: str
    key: str
    pid: int
    count_spans: Callable[[], int]
    latest_spans: Callable[[], list[object]]


def counter(database: Path, table: str) -> Callable[[], int]:
    def count() -> int:
        with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as file:
            return file.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    return count


@contextmanager
def tracejudge(folder: Path) -> Iterator[Peer]:
    def latest_spans() -> list[object]:
        query = {"session": [project["id"]], "limit": PAGE}
        return server.call("POST", "/runs/query", query)["runs"]

    with Server(folder / "data") as server:
        project = server.call("POST", "/sessions", {"name": PROJECT})
        count = counter(server.data_dir / "tracejudge.db", "runs")
        yield Peer(server.url, server.key, server.process.pid, count, latest_spans)


@contextmanager
def phoenix(environment: Path, folder: Path) -> Iterator[Peer]:
    def latest_spans() -> list[object]:
        return requests.get(f"{url}/v1/projects/{PROJECT}/spans?limit={PAGE}").json()["data"]

    def is_ready() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"Phoenix ended:\n{(folder / 'log').read_text()}")
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/healthz").ok
        return False

    url = f"http://127.0.0.1:{PORT}"
    settings = {
        "HOME": str(folder),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(PORT),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    command = [environment / "bin" / "phoenix", "serve"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=settings, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_ready)
            yield Peer(url, "", process.pid, counter(folder / "phoenix.db", "spans"), latest_spans)
        finally:
            process.terminate()


def wait_until(is_done: Callable[[], bool], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise SystemExit(f"Still waiting after {seconds} s.")
        time.sleep(0.05)


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def megabytes(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]) / 1e6


def measure(
    serving: Callable[[Path], AbstractContextManager[Peer]], traces: int
) -> Iterator[tuple[str, float]]:
    bodies, spans = load.otlp_requests(traces, PROJECT), traces * load.SPANS_PER_TRACE
    with tempfile.TemporaryDirectory() as scratch:
        launched = time.perf_counter()
        with serving(Path(scratch)) as peer:
            yield "Seconds until ready, on an empty folder", time.perf_counter() - launched
            time.sleep(2)
            yield "MB when idle", megabytes(peer.pid)
            seconds = post_all(peer, bodies)
            seconds += seconds_for(lambda: wait_until(lambda: peer.count_spans() >= spans))
            yield "Spans stored a second", spans / seconds
            yield "MB afterwards", megabytes(peer.pid)
            if len(peer.latest_spans()) != PAGE:
                raise SystemExit(f"A page did not hold {PAGE} spans.")
            reads = [seconds_for(peer.latest_spans) for _ in range(9)]
            yield f"Milliseconds to read the latest {PAGE} spans", statistics.median(reads) * 1e3


def isolate() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--traces", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    isolate()
    peers = {"tracejudge": tracejudge, "Phoenix": partial(phoenix, options.environment)}
    figures: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for _ in range(options.rounds):
        for peer, serving in peers.items():
            for name, figure in measure(serving, options.traces):
                figures[name][peer].append(figure)
    print(f"{options.traces * load.SPANS_PER_TRACE:,} spans; medians of {options.rounds} rounds")
    for name, by_peer in figures.items():
        ours, theirs = map(statistics.median, by_peer.values())
        print(f"{name}: tracejudge {ours:,.1f}, Phoenix {theirs:,.1f}, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
