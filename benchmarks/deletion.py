"""Deleting and expiring the standard load through a real server, and how long ingest waits.

    python -m benchmarks.deletion [--traces 20000] [--ways project metadata expiry] [--postgres]

Each trace has one piece of feedback. Meanwhile another project gets a run every 20 ms.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import sqlalchemy as sa

from benchmarks import load
from tests import postgres
from tests.rig import Rig
from tests.servers import Server, eventually
from tests.stored import database_of
from tracejudge.domain import clock

ADD_FEEDBACK = """
INSERT INTO feedback (id, key, kind, score, value_is_json, run_id, trace_id, project_pk,
                      subject_start, superseded, created_at, modified_at)
SELECT id, 'good', 'user', 1, false, id, trace_id, project_pk, start_time, false, 0, 0
FROM runs WHERE is_root AND name = 'support'
"""


def stored(server: Server, query: str) -> object:
    with database_of(server) as connection:
        return connection.scalar(sa.text(query))


def fill(server: Server, bodies: list[load.Request]) -> tuple[str, float]:
    """The project's id, and the seconds that ingest took."""
    started = time.perf_counter()
    for request in bodies:
        sent = server.request("POST", request.path, headers=request.headers, data=request.body)
        sent.raise_for_status()
    seconds = time.perf_counter() - started
    eventually(lambda: not stored(server, "SELECT min(pk) FROM changes"), 120)
    with database_of(server) as connection:
        connection.execute(sa.text(ADD_FEEDBACK))
        connection.execute(sa.text(f"UPDATE runs SET received_at = received_at - {15 * clock.DAY}"))
        if connection.dialect.name == "postgresql":
            connection.execute(sa.text("ANALYZE"))
    return server.call("GET", "/sessions", name="load")[0]["id"], seconds


def remove(server: Server, way: str, project_id: str) -> float:
    def call(method: str, path: str, body: dict | None = None) -> None:
        headers = {"x-api-key": server.key}
        requests.request(method, server.url + path, json=body, headers=headers).raise_for_status()

    started = time.perf_counter()
    if way == "project":
        call("DELETE", f"/sessions/{project_id}")
    elif way == "metadata":
        call("POST", "/runs/delete", {"metadata": {"ls_model_name": load.MODEL}})
    else:
        call("PUT", f"/sessions/{project_id}/retention", {})
        next_sweep = f"SELECT due_at FROM timers WHERE key = '{project_id}'"
        eventually(lambda: stored(server, next_sweep) > clock.now() + 10 * clock.MINUTE, 600)
    return time.perf_counter() - started


def measure(server: Server, way: str, bodies: list[load.Request], runs: int) -> str:
    project_id, ingest_seconds = fill(server, bodies)
    live, waits = Rig(server, None), []
    with ThreadPoolExecutor(1) as pool:
        removal = pool.submit(remove, server, way, project_id)
        while not removal.done():
            started = time.perf_counter()
            live.run()
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.02)
    assert not stored(server, "SELECT count(*) FROM runs WHERE name != 'bot'")
    assert not stored(server, "SELECT count(*) FROM feedback")
    seconds = removal.result()
    return (
        f"{way}: {runs:,} runs in {seconds:.1f} s (stored in {ingest_seconds:.1f} s); "
        f"ingest meanwhile: median {statistics.median(waits):.0f} ms, longest {max(waits):.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=20_000)
    parser.add_argument("--ways", nargs="+", default=["project", "metadata", "expiry"])
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    bodies = load.otlp_requests(options.traces)
    with postgres.postgres_server() if options.postgres else contextlib.nullcontext() as url:
        for way in options.ways:
            with (
                tempfile.TemporaryDirectory() as scratch,
                Server(
                    Path(scratch) / "data",
                    TRACEJUDGE_DATABASE_URL=url and postgres.new_database(url),
                ) as server,
            ):
                print(
                    measure(server, way, bodies, options.traces * load.SPANS_PER_TRACE), flush=True
                )


if __name__ == "__main__":
    main()
