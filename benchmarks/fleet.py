"""Several processes on one PostgreSQL, and what an idle server costs.

    python -m benchmarks.fleet [scaling] [once] [idle] [--model NAME] [--seconds 25] [--workers 16]

scaling  Two workers, each with `local` on one thread and a core of its own, against one worker.
once     Many workers and a loopback judge: nothing is recorded twice.
idle     The CPU time of a server with rules and no traffic, on each database.

PostgreSQL runs on this machine, with its default settings, and so do the server and the sender.
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.traffic import QUESTIONS, new_run
from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server, Worker, eventually
from tests.stored import database_of
from tracejudge.judges.local import LocalSettings

FEWEST_ANSWERS = 48
OURS = (
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tracejudge'"
)


@contextlib.contextmanager
def serving(url: str | None, **settings: object) -> Iterator[Server]:
    settings |= {"TRACEJUDGE_LOG_LEVEL": "error"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch) / "data", TRACEJUDGE_DATABASE_URL=url, **settings) as server,
    ):
        yield server


def rows(server: Server, query: str) -> list[tuple]:
    with database_of(server) as connection:
        return list(connection.exec_driver_sql(query))


def number(server: Server, query: str) -> int:
    return rows(server, query)[0][0]


def wait_for(server: Server, done: int) -> None:
    while number(server, "SELECT count(*) FROM evaluations WHERE status = 'done'") < done:
        if number(server, "SELECT count(*) FROM evaluations WHERE status = 'failed'"):
            raise SystemExit("An evaluation failed.")
        time.sleep(1)


def scaling(url: str, options: argparse.Namespace) -> None:
    """Each is timed on a backlog, from when every worker has loaded its model and is answering."""
    cores, rates = sorted(os.sched_getaffinity(0)), []
    local = {"TRACEJUDGE_LOCAL_MODEL": options.model, "TRACEJUDGE_LOCAL_THREADS": 1}
    with serving(url, TRACEJUDGE_JUDGING=False, **local) as server, contextlib.ExitStack() as stack:
        rig = Rig(server, None)
        rig.rule(provider=None, model="local")
        for core in cores[:2]:
            os.sched_setaffinity(0, {core})  # which the worker and its model's process inherit
            worker = stack.enter_context(Worker(server))
            os.sched_setaffinity(0, cores)
            rig.send(*(new_run(rig) for _ in range(options.runs)))
            eventually(lambda worker=worker: judged_by(worker) >= 16, seconds=900)
            rates.append(rate_over(server, options.seconds))
    one, two = rates
    print(f"scaling: {options.model} judged {one:.2f} runs/s on one worker and {two:.2f} on two")
    print(f"  {two / one:.2f} times the work")


def judged_by(worker: Worker) -> float:
    time.sleep(0.5)
    lines = worker.request("GET", "/metrics").text.splitlines()
    counts = (line for line in lines if line.startswith("tracejudge_judge_call_seconds_count"))
    return sum(float(line.split()[-1]) for line in counts)


def rate_over(server: Server, seconds: float) -> float:
    """The slope of answers over time, since they come in batches and a window would cut one."""
    start = time.time()
    query = f"SELECT finished_at FROM evaluations WHERE finished_at > {start * 1e6} ORDER BY 1"
    time.sleep(seconds)
    while len(times := [at / 1e6 - start for (at,) in rows(server, query)]) < FEWEST_ANSWERS:
        time.sleep(2)
    if not number(server, "SELECT count(*) FROM evaluations WHERE due_at > 0 AND token IS NULL"):
        raise SystemExit("The backlog ran out. Give more --runs.")
    return statistics.linear_regression(times, range(len(times))).slope


def once(url: str, options: argparse.Namespace) -> None:
    """The runs are sent as fast as they are taken, while the workers are at it."""
    with (
        serving(url, TRACEJUDGE_JUDGING=False) as server,
        LoopbackJev(delay=0.1) as jev,
        contextlib.ExitStack() as stack,
    ):
        workers = [Worker(server) for _ in range(options.workers)]
        with ThreadPoolExecutor(4) as starting:
            list(starting.map(stack.enter_context, workers))
        pids = [worker.process.pid for worker in workers]
        rig, started, cpu = Rig(server, jev), time.monotonic(), cpu_seconds(pids)
        rig.rule(questions=QUESTIONS)
        for _ in range(options.runs // 50):
            rig.send(*(new_run(rig) for _ in range(50)))
        wait_for(server, runs := options.runs // 50 * 50)
        seconds, cpu = time.monotonic() - started, cpu_seconds(pids) - cpu
        connections = number(server, f"SELECT count(*) {OURS}")
        parts = [judged_by(worker) for worker in workers]
        for worker in workers:
            worker.process.terminate()
        stack.close()
        answers = number(server, "SELECT count(*) FROM feedback")
        distinct = number(server, "SELECT count(DISTINCT (run_id, key)) FROM feedback")
        charged = number(server, "SELECT sum(evaluations) FROM weekly_spend")
        lapsed = number(server, "SELECT count(*) FROM evaluations WHERE crashes > 0")
        deadlocks = number(
            server, "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
        )
    print(f"once: {len(workers)} workers judged {runs:,} runs in {seconds:.0f} s")
    print(f"  each from {min(parts):.0f} to {max(parts):.0f} of them, on {connections} connections")
    print(f"  {len(jev.requests):,} calls, at most {jev.most_in_flight} at once of the 64 allowed")
    print(f"  {answers:,} answers, {answers - distinct} of them repeats; {deadlocks} deadlocks")
    print(f"  {lapsed} leases ran out; {cpu / runs * 1e3:.1f} ms of the workers' CPU a run")
    if not answers == distinct == runs * len(QUESTIONS) or charged != runs:
        raise SystemExit("Something was recorded twice, or not at all.")


def idle(url: str, options: argparse.Namespace) -> None:
    """Both servers have judged a run, and have ten rules. They idle side by side."""
    with serving(None) as lite, serving(url) as shared, LoopbackJev() as jev:
        for server in (lite, shared):
            rig = Rig(server, jev)
            for count in range(10):
                rig.rule(questions={f"q{count}": QUESTIONS["q0"]})
            rig.run()
            rig.wait_for_feedback(10)
        time.sleep(15)  # for the charts to be counted
        watched = {
            "on SQLite": [lite.process.pid],
            "on PostgreSQL": [shared.process.pid],
            "PostgreSQL's own sessions": [pid for (pid,) in rows(shared, f"SELECT pid {OURS}")],
        }
        before = {name: cpu_seconds(pids) for name, pids in watched.items()}
        time.sleep(options.seconds)
        for name, pids in watched.items():
            share = (cpu_seconds(pids) - before[name]) / options.seconds
            print(f"idle, {name}: {share:.2%} of a core")


def cpu_seconds(pids: list[int]) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def main() -> None:
    parts = {part.__name__: part for part in (scaling, once, idle)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default=LocalSettings().model)
    parser.add_argument("--seconds", type=float, default=25, help="for each timing")
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--runs", type=int, default=4000)
    options = parser.parse_args()
    with postgres.postgres_server() as server_url:
        for name in options.parts:
            parts[name](postgres.new_database(server_url), options)


if __name__ == "__main__":
    main()
