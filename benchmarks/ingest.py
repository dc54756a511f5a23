"""Durable ingest through a real server, against the bare cost of decoding and inserting.

    python -m benchmarks.ingest [--traces 6000] [--rounds 3] [--senders 4]

Each round times the floor, and then both routes on SQLite and on PostgreSQL, each on an empty
database. The server is killed as soon as its last reply has come, and the runs are then counted.
PostgreSQL runs on this machine, with its default settings.
"""

import argparse
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path

import msgspec
import psutil
import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import load
from tests import postgres
from tests.servers import Server
from tests.stored import database_of

FLOOR_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE spans (span_id, trace_id, parent_id, name, start_time, end_time, attributes);
CREATE UNIQUE INDEX by_id ON spans (span_id);
CREATE INDEX by_trace ON spans (trace_id);
CREATE INDEX by_time ON spans (start_time);
"""


@dataclass(frozen=True)
class Served:
    seconds: float
    cpu_seconds: float
    ready_seconds: float
    idle_bytes: int


def floor(bodies: list[load.Request], folder: Path) -> float:
    """Seconds to decode each request and insert its spans as they are, with an fsync for each."""
    with closing(sqlite3.connect(folder / "floor.db")) as database:
        database.executescript(FLOOR_SCHEMA)
        started = time.perf_counter()
        for request in bodies:
            rows = [
                (
                    span.span_id.hex(),
                    span.trace_id.hex(),
                    span.parent_span_id.hex(),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    msgspec.json.encode(
                        {a.key: a.value.string_value or a.value.int_value for a in span.attributes}
                    ),
                )
                for service in ExportTraceServiceRequest.FromString(request.body).resource_spans
                for library in service.scope_spans
                for span in library.spans
            ]
            with database:
                database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        return time.perf_counter() - started


def post_all(server: Server, bodies: list[load.Request], senders: int = 4) -> float:
    """Seconds until the last reply."""

    def send(share: list[load.Request]) -> None:
        with requests.Session() as http:
            http.trust_env = False
            for request in share:
                headers = request.headers | {"x-api-key": server.key}
                http.post(
                    server.url + request.path, request.body, headers=headers
                ).raise_for_status()

    started = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, [bodies[first::senders] for first in range(senders)]))
    return time.perf_counter() - started


def serve(bodies: list[load.Request], spans: int, senders: int, url: str | None) -> Served:
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch) / "data", TRACEJUDGE_DATABASE_URL=url)
        served = measure(server, bodies, senders)
        with database_of(server) as database:
            stored = database.exec_driver_sql("SELECT count(finished_at) FROM runs").scalar()
    if stored != spans:
        raise SystemExit(f"{spans} spans were acknowledged, but {stored} were stored.")
    return served


def measure(server: Server, bodies: list[load.Request], senders: int) -> Served:
    launched = time.perf_counter()
    with server:
        ready_seconds = time.perf_counter() - launched
        process = psutil.Process(server.process.pid)
        time.sleep(1)
        idle_bytes = sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])

        cpu_before = sum(process.cpu_times()[:2])
        seconds = post_all(server, bodies, senders)
        cpu_seconds = sum(process.cpu_times()[:2]) - cpu_before
        server.kill()
    return Served(seconds, cpu_seconds, ready_seconds, idle_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=6000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--senders", type=int, default=4)
    options = parser.parse_args()
    spans = options.traces * load.SPANS_PER_TRACE
    routes = {
        "OTLP": load.otlp_requests(options.traces),
        "multipart": load.multipart_requests(options.traces),
    }

    floors: list[float] = []
    on_sqlite: dict[str, list[Served]] = {route: [] for route in routes}
    on_postgres: dict[str, list[Served]] = {route: [] for route in routes}
    with postgres.postgres_server() as postgres_url:
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                floors.append(floor(routes["OTLP"], Path(scratch)))
            for route, bodies in routes.items():
                on_sqlite[route].append(serve(bodies, spans, options.senders, None))
                url = postgres.new_database(postgres_url)
                on_postgres[route].append(serve(bodies, spans, options.senders, url))

    size = sum(len(request.body) for request in routes["OTLP"]) / spans
    print(f"{spans:,} spans of {size:.0f} bytes; medians of {options.rounds} rounds")
    floor_seconds = statistics.median(floors)
    print(f"floor: {spans / floor_seconds:,.0f} spans/s")
    print(f"{'':<10}{'SQLite':>8}{'of floor':>10}{'µs a span':>11}", end="")
    print(f"{'PostgreSQL':>13}{'of SQLite':>11}{'µs a span':>11}")
    for route in routes:
        lite, shared = median_of(on_sqlite[route]), median_of(on_postgres[route])
        print(
            f"{route:<10}{spans / lite.seconds:>8,.0f}{floor_seconds / lite.seconds:>10.0%}"
            f"{lite.cpu_seconds / spans * 1e6:>11.0f}{spans / shared.seconds:>13,.0f}"
            f"{lite.seconds / shared.seconds:>11.0%}{shared.cpu_seconds / spans * 1e6:>11.0f}"
        )
    print("Rates are spans a second. The CPU time is the server's, without PostgreSQL's own.")
    start = median_of([each for rounds in on_sqlite.values() for each in rounds])
    print(f"on SQLite: ready in {start.ready_seconds:.2f} s, {start.idle_bytes / 1e6:.0f} MB idle")


def median_of(rounds: list[Served]) -> Served:
    return Served(*map(statistics.median, zip(*map(astuple, rounds), strict=True)))


if __name__ == "__main__":
    main()
