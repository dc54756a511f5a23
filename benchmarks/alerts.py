"""What 100 alerts cost a server that holds a million runs, and how long a week's preview takes.

    python -m benchmarks.alerts [--runs 1000000] [--rate 2] [--seconds 300] [--folder DIR]

The project of `benchmarks.million` gets a busy hour, of `--rate` judged runs a second, that lasts
until the measurement is over. The runs are stored beforehand, so the server's CPU time holds
no ingest. They stay, so the default folder is not the one that the other benchmarks share.
"""

import argparse
import asyncio
import itertools
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmarks import million
from tests.servers import Server
from tracejudge.domain import clock
from tracejudge.store import bulk, schema
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.charts import blocks, counting

PATH = f"/platform/alerts/{million.PROJECT_ID}"
SCORE, CHANGE = {"attribute": "feedback_score"}, {"threshold_multiplier": 2}
LEGAL = {"feedback_key": "topic", "feedback_value": "legal"}
MEASURES = {
    "mean of a score": SCORE | {"feedback_key": "mood", "threshold": 1.5},
    "share of a noul": SCORE | {"feedback_key": "pii", "score_at_least": 0.5, "threshold": 40},
    "share of a value": SCORE | LEGAL | {"threshold": 5},
    "mean on threads": SCORE | {"feedback_key": "resolved", "operator": "lt", "threshold": 0.05},
    "change in a mean": SCORE | CHANGE | {"feedback_key": "refused"},
    "change in run count": CHANGE | {"attribute": "run_count"},
    "error rate": {"attribute": "error_count", "aggregation": "pct", "threshold": 10},
    "mean latency": {"attribute": "latency", "threshold": 3},
    "p95 latency": {"attribute": "latency", "aggregation": "p95", "threshold": 8},
    "error count": {"attribute": "error_count", "threshold": 500},
}  # fmt: skip
FILTERS = [
    None,
    "metadata.plan:pro",
    "metadata.region:eu latency:>0.5",
    "feedback.topic.value:billing",
    "inputs:~refund",
]
WINDOWS = [5, 15, 60]
"""In minutes. Three lengths take turns over 10 measures and 5 filters, twice over."""


def rules() -> list[dict[str, object]]:
    pairs = list(itertools.product(MEASURES.values(), FILTERS)) * 2
    return [
        measure | {"name": str(n), "filter": filter, "window_minutes": minutes, "min_count": 20}
        for n, ((measure, filter), minutes) in enumerate(zip(pairs, itertools.cycle(WINDOWS)))
    ]


async def add_busy_hour(folder: Path, rate: float, ahead: clock.Micros) -> int:
    """Returns how many runs there are."""
    database = SQLiteDatabase(folder / "tracejudge.db")
    extent = sa.select(sa.func.count(), sa.func.max(schema.runs.c.start_time))
    count, latest = await database.read(lambda connection: connection.execute(extent).one())
    now = clock.now()
    starts = range(max(latest, now - clock.HOUR), now + ahead, round(clock.SECOND / rate))
    for chunk in bulk.chunks(starts, 10_000):
        await database.write(million.add_runs, range(count, count + len(chunk)), chunk, 2)
        count += len(chunk)
    for block in await database.read(blocks.stale):
        await database.write(counting.store, await database.read(counting.recount, block))
    database.close()
    return count


def cpu_seconds(server: Server) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def share_of_a_core(server: Server, watched: list[dict[str, object]], seconds: float) -> float:
    """It includes creating the alerts, so each one's first check is paid for in full."""
    began, before = time.monotonic(), cpu_seconds(server)
    for rule in watched:
        server.call("POST", PATH, {"rule": rule})
    time.sleep(max(0, began + seconds - time.monotonic()))
    return (cpu_seconds(server) - before) / (time.monotonic() - began)


def remove_alerts(server: Server) -> None:
    for alert in server.call("GET", PATH):
        server.call("DELETE", f"{PATH}/{alert['rule']['id']}")


def time_previews(server: Server) -> None:
    for name, measure in MEASURES.items():
        rule = measure | {"filter": FILTERS[1], "window_minutes": 15, "min_count": 20}
        began, before = time.perf_counter(), cpu_seconds(server)
        server.call("POST", f"{PATH}/preview", {"rule": rule})
        took, cpu = time.perf_counter() - began, cpu_seconds(server) - before
        print(f"Preview, {name}: {took:.2f} s, with {cpu:.2f} s of CPU time")


def main(runs: int, rate: float, seconds: float, folder: Path | None) -> None:
    folder = million.data_dir(
        runs, folder or Path(tempfile.gettempdir()) / f"tracejudge-alerts-{runs}"
    )
    count = asyncio.run(add_busy_hour(folder, rate, clock.from_seconds(seconds + 300)))
    print(f"{count:,} runs, {3600 * rate:,.0f} of them in the last hour")
    with Server(folder) as server:
        remove_alerts(server)
        time.sleep(10)  # the work of starting
        print(f"No alerts: {share_of_a_core(server, [], 10):.2%} of a core")
        share = share_of_a_core(server, rules(), seconds)
        states = [alert["state"] for alert in server.call("GET", PATH)]
        ages = [time.time() - datetime.fromisoformat(s["checked_at"]).timestamp() for s in states]
        print(f"{len(states)} alerts: {share:.2%} of a core over {seconds:g} s")
        print(f"  with data: {sum(state['value'] is not None for state in states)}")
        print(f"  entries in a window, median: {statistics.median(s['count'] for s in states):,}")
        print(f"  last checked: median {statistics.median(ages):.0f} s, most {max(ages):.0f} s")
        remove_alerts(server)
        time_previews(server)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=million.RUNS)
    parser.add_argument("--rate", type=float, default=2)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--folder", type=Path)
    main(**vars(parser.parse_args()))
