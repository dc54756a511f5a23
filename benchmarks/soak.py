"""Steady traffic for a long time, to see whether anything in the server grows.

    python -m benchmarks.soak [--minutes 20] [--per-second 20] [--postgres]

Each trace is a turn of a thread, with three runs. One rule asks 8 questions of every turn and
another judges idle threads. An automation sends some of the turns to a webhook, a queue and a
dataset, an alert watches the answers, and somebody reads the newest runs once a second.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmarks.automations import automation
from benchmarks.traffic import JUDGE_SECONDS, QUESTIONS, new_run
from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import Rig
from tests.servers import Server, eventually
from tracejudge.store.backends.postgres import engine_for

SENDS_PER_SECOND = 4
TURNS_PER_THREAD = 4
QUEUE = """
    SELECT (SELECT count(*) FROM changes)
         + (SELECT count(*) FROM evaluations WHERE due_at IS NOT NULL)
         + (SELECT count(*) FROM deliveries WHERE due_at IS NOT NULL)
"""


class Gauges:
    """Reads the server from outside: its process, and its database."""

    def __init__(self, server: Server, database_url: str | None) -> None:
        self.process = psutil.Process(server.process.pid)
        self._file = None if database_url else server.data_dir / "tracejudge.db"
        self._engine = engine_for(database_url) if database_url else _read_only(self._file)

    def read(self) -> dict[str, float]:
        family = [self.process, *self.process.children(recursive=True)]
        return {
            "memory, MB": sum(process.memory_info().rss for process in family) / 1e6,
            "write-ahead log, MB": self._log_bytes() / 1e6,
            "open files": self.process.num_fds(),
            "threads": self.process.num_threads(),
            "queued work": self.queued(),
        }

    def queued(self) -> int:
        return self._ask(QUEUE)

    def _log_bytes(self) -> int:
        if self._file:
            return Path(f"{self._file}-wal").stat().st_size
        return self._ask("SELECT sum(size) FROM pg_ls_waldir()")

    def _ask(self, query: str) -> int:
        with self._engine.connect() as connection:
            return int(connection.exec_driver_sql(query).scalar_one())


def _read_only(file: Path) -> sa.Engine:
    return sa.create_engine(f"sqlite:///file:{file}?mode=ro&uri=true")


def set_up(rig: Rig, receiver: Receiver) -> dict:
    """Returns the rule that judges every turn."""
    rig.thread_rule(display_name="threads", idle_seconds=5)
    automation(rig, receiver, filter='and(eq(feedback_key, "q0"), gte(feedback_score, 0.8))')
    hook = {"name": "on call", "kind": "webhook", "url": receiver.url}
    actions = [{"destination_id": rig.server.call("POST", "/api/v1/destinations", hook)["id"]}]
    # Half of the answers are over 0.5, so it keeps firing and recovering.
    condition = {
        "name": "Upset users",
        "attribute": "feedback_score",
        "feedback_key": "q1",
        "score_at_least": 0.5,
        "threshold": 50,
        "window_seconds": 30,
    }
    path = f"/api/v1/platform/alerts/{rig.project['id']}"
    rig.server.call("POST", path, {"rule": condition, "actions": actions})
    return rig.rule(questions=QUESTIONS)


def turn(rig: Rig, number: int) -> Iterator[dict]:
    yield (root := new_run(rig, metadata={"thread_id": f"t{number // TURNS_PER_THREAD}"}))
    yield new_run(rig, parent=root, name="search", run_type="retriever")
    yield new_run(rig, parent=root, name="reply", run_type="llm")


def send(rig: Rig, per_second: int, seconds: int) -> Iterator[None]:
    """Yields after each second's traffic."""
    started, sent = time.monotonic(), 0
    for tick in range(1, seconds * SENDS_PER_SECOND + 1):
        time.sleep(max(0, started + tick / SENDS_PER_SECOND - time.monotonic()))
        due = tick * per_second // SENDS_PER_SECOND
        rig.send(*(run for number in range(sent, due) for run in turn(rig, number)))
        sent = due
        if tick % SENDS_PER_SECOND == 0:
            newest = {"session": [rig.project["id"]], "is_root": True, "limit": 20}
            rig.server.call("POST", "/runs/query", newest)
            yield


def soak(database_url: str | None, per_second: int, seconds: int) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        LoopbackJev(delay=JUDGE_SECONDS, record=False) as jev,
        Receiver() as receiver,
        Server(Path(scratch) / "data", TRACEJUDGE_DATABASE_URL=database_url) as server,
    ):
        rig, gauges = Rig(server, jev), Gauges(server, database_url)
        rule = set_up(rig, receiver)
        quarters, traffic = [], send(rig, per_second, seconds)
        for _ in range(4):
            gauges.process.cpu_percent()
            samples = [gauges.read() for _ in zip(range(seconds // 4), traffic, strict=False)]
            quarters.append(summary(samples) | {"% of a core": gauges.process.cpu_percent()})
            print(f"quarter {len(quarters)}: {quarters[-1]['memory, MB, peak']:.0f} MB", flush=True)
        eventually(lambda: not gauges.queued(), 120)
        print(f"{per_second * seconds:,} traces sent, {rig.counts(rule)}")
        print(f"{len(receiver.accepted):,} webhooks received")
    for name in quarters[0]:
        print(f"{name:30}", *(f"{quarter[name]:8.1f}" for quarter in quarters))


def summary(samples: list[dict[str, float]]) -> dict[str, float]:
    return {
        f"{name}, {kind}": of([sample[name] for sample in samples])
        for name in samples[0]
        for kind, of in (("median", statistics.median), ("peak", max))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--per-second", type=int, default=20, help="traces")
    parser.add_argument("--postgres", action="store_true", help="on a throwaway PostgreSQL")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(postgres.postgres_server()) if options.postgres else None
        seconds = round(options.minutes * 15) * 4
        soak(url and postgres.new_database(url), options.per_second, seconds)


if __name__ == "__main__":
    main()
