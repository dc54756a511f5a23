"""Bytes on disk, the cost of copying an installation, and the cost of metrics.

    python -m benchmarks.operations [--traces 2000] [--queued 1000000]

The standard load is stored, and then each root is asked 8 questions about its input and output.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from benchmarks import load
from benchmarks.traffic import QUESTIONS
from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.operations.contents import connected
from tests.rig import Rig, ago
from tests.servers import Server, eventually
from tracejudge.domain.answers import Verdict
from tracejudge.monitoring import metrics
from tracejudge.store.judging import backlog

QUEUE_UP = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
INSERT INTO evaluations (rule_pk, version_pk, project_pk, subject, revision, trace_id, status,
                         queued_at, due_at)
SELECT 1, 1, 1, CAST(1000000000 + i AS TEXT), 0, '', 'queued', i, i FROM n
"""


def command(*words: object) -> str:
    """Runs `tracejudge`, and says what that took."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "tracejudge", *map(str, words)], stdout=subprocess.DEVNULL
    )
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, peak {used.ru_maxrss / 1000:.0f} MB"


def sizes(data: Path, postgres_url: str) -> tuple[dict[str, int], str]:
    """On each database, and the URL of the copy."""
    url = postgres.new_database(postgres_url)
    print("  move:", command("move", "--data-dir", data, "--database-url", url))
    with connected(url) as connection:
        moved = connection.scalar(sa.text("SELECT pg_database_size(current_database())"))
    return {"SQLite": (data / "tracejudge.db").stat().st_size, "PostgreSQL": moved}, url


def store_traces(server: Server, count: int) -> None:
    with server:
        for request in load.otlp_requests(count):
            sent = server.request("POST", request.path, headers=request.headers, data=request.body)
            sent.raise_for_status()
        idle = 'queue_depth{queue="selection"} 0.0'
        eventually(lambda: idle in server.request("GET", "/metrics").text, 600)


def judge_roots(server: Server, count: int) -> None:
    with server, LoopbackJev(record=False) as jev:
        rig = Rig(server, jev)
        (rig.project,) = server.call("GET", "/sessions", name="load")
        whole = {"prompt": [], "variable_mapping": {}}
        rule = rig.rule(questions=QUESTIONS, backfill_from=ago(days=1), **whole)
        eventually(lambda: time.sleep(1) or rig.counts(rule).get("done") == count, 600)


def time_scrape(place: Path | str, queued: int) -> float:
    with connected(place) as connection:
        connection.execute(sa.text(QUEUE_UP), {"count": queued})
        if isinstance(place, str):
            connection.exec_driver_sql("ANALYZE evaluations")
    with connected(place) as connection:
        times = []
        for _ in range(9):
            began = time.perf_counter()
            assert backlog.measure(connection).queues["evaluations"].depth
            times.append(time.perf_counter() - began)
    return min(times)


async def time_counting(rounds: int = 20_000) -> str:
    async def answer() -> Verdict:
        return Verdict({})

    began = time.process_time()
    for _ in range(rounds):
        metrics.count_request("ingest", 202, 0.01)
    between = time.process_time()
    for _ in range(rounds):
        await metrics.judged("judge", answer())
    request, call = (1e6 * t / rounds for t in (between - began, time.process_time() - between))
    return f"{request:.0f} µs a request, {call:.0f} µs a judge's call"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=2000)
    parser.add_argument("--queued", type=int, default=1_000_000)
    options = parser.parse_args()
    runs, answers = options.traces * load.SPANS_PER_TRACE, options.traces * len(QUESTIONS)

    with tempfile.TemporaryDirectory() as scratch, postgres.postgres_server() as postgres_url:
        server = Server(data := Path(scratch) / "data", TRACEJUDGE_LOG_LEVEL="warning")
        store_traces(server, 0)
        empty, _ = sizes(data, postgres_url)
        store_traces(server, options.traces)
        stored, _ = sizes(data, postgres_url)
        judge_roots(server, options.traces)
        judged, url = sizes(data, postgres_url)
        for kind, place in {"SQLite": data / "tracejudge.db", "PostgreSQL": url}.items():
            print(f"{kind}, {judged[kind] / 1e6:.0f} MB")
            print(f"  {(stored[kind] - empty[kind]) / runs:.0f} bytes a run")
            print(f"  {(judged[kind] - stored[kind]) / answers:.0f} bytes an answer")
            source = ["--data-dir", data, *(["--database-url", url] * (place == url))]
            print("  backup:", command("backup", f"{scratch}/{kind}", *source))
            seconds = time_scrape(place, options.queued)
            print(f"  reading the gauges with {options.queued:,} queued: {seconds * 1000:.0f} ms")
        print("With that queue")
        sizes(data, postgres_url)
    print("Counting:", asyncio.run(time_counting()))


if __name__ == "__main__":
    main()
