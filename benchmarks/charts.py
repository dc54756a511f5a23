"""The charts: how fast they answer on a million runs, and what keeping their counts costs.

    python -m benchmarks.charts [reading] [writing] [--runs 1000000] [--folder DIR]

`reading` declares a split in the project of `benchmarks.million`, and leaves it there.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from benchmarks import load, million, traffic
from tests import recording
from tests.servers import Server, eventually
from tests.web.browser import Visitor
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.ingest.otlp import read_otlp
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.charts import blocks, counting, splits
from tracejudge.store.judging import results
from tracejudge.store.tracing import ingest, projects, runs

REPEATS = 9
CASES = {
    "30 days": {},
    "30 days in Kathmandu": {"zone": "Asia/Kathmandu"},
    "30 days by version": {"split": "version"},
    "30 days by region": {"split": "metadata.region"},
    "all time": {"range": "all"},
    "7 days": {"range": "7d"},
    "24 hours": {"range": "24h"},
}
DIRECT = """
SELECT subject_start / 86400000000, count(*), avg(score), sum(score >= 0.5) FROM feedback
WHERE project_pk = 1 AND key = 'refused' AND NOT superseded GROUP BY 1
"""
QUESTIONS = {
    f"q{number}": question
    for number, question in enumerate(
        [Noul(instructions="Upset?")] * 4
        + [Choice(criteria=dict.fromkeys("abcd"))] * 2
        + [Score(criteria=["calm", "cross", "furious"])] * 2
    )
}
SPANS_PER_SECOND, RUNS_PER_SECOND = 10_000, 500


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def reading(runs: int, folder: Path | None) -> None:
    """Every chart of the page in one request, with the latest blocks stale as under traffic."""
    folder = million.data_dir(runs, folder)
    path = f"/ui/projects/{million.PROJECT_ID}/charts"
    with Server(folder) as server, closing(sqlite3.connect(folder / "tracejudge.db")) as file:
        visitor = Visitor(server).sign_in()
        assert visitor.post(f"{path}/splits", key="region").ok
        [(stale,)] = file.execute("SELECT count(DISTINCT source || block) FROM chart_marks")
        is_counted = "SELECT NOT EXISTS (SELECT 1 FROM chart_marks)"
        seconds = timed(lambda: eventually(lambda: file.execute(is_counted).fetchall()[0][0], 900))
        [(size,)] = file.execute("SELECT sum(length(cells) + length(labels)) FROM chart_counts")
        print(f"{stale} blocks counted in {seconds:.0f} s; the counts take {size / 1e6:.0f} MB")

        for name, query in CASES.items():
            times = []
            for _ in range(REPEATS):
                run = traffic.Rig(server, None).new_run(session_id=million.PROJECT_ID)
                rating = {"run_id": run["id"], "key": "thumbs", "score": 1}
                server.call("POST", "/runs/batch", {"post": [run]})
                server.call("POST", "/feedback", rating)
                times.append(timed(lambda query=query: visitor.page(f"{path}/numbers", **query)))
            middle, worst = statistics.median(times) * 1000, max(times) * 1000
            print(f"{name}: median {middle:.0f} ms, worst {worst:.0f} ms")
        direct = min(timed(lambda: file.execute(DIRECT).fetchall()) for _ in range(2))
        print(f"one key's 30 days, straight from its rows: {direct * 1000:.0f} ms")


def writing(traces: int = 8000) -> None:
    """CPU time of the same writes with no triggers, with them, and with a split as well."""
    with tempfile.TemporaryDirectory() as scratch:
        names = ("bare", "charted", "split")
        databases = {name: SQLiteDatabase(Path(scratch, f"{name}.db")) for name in names}
        spent = asyncio.run(_write_to_each(databases, traces))
        for database in databases.values():
            database.close()
    for step, count, rate, unit in (
        ("ingest", traces * load.SPANS_PER_TRACE, SPANS_PER_SECOND, "span"),
        ("recording", traces, RUNS_PER_SECOND, "run"),
    ):
        bare = sum(spent["bare", step]) / count
        print(f"{step}: {bare * 1e6:.0f} µs a {unit} in the writer, without the charts")
        for name in names[1:]:
            added = sum(spent[name, step]) / count - bare
            behind = (sum(spent[name, step, "count"]) + sum(spent[name, step, "store"])) / count
            print(
                f"  {name}: {added * 1e6:+.1f} µs, and {behind * 1e6:.1f} µs in the background. "
                f"At {rate:,} a second, {added * rate:.1%} and {behind * rate:.1%} of a core. "
                f"Storing a block takes at most {max(spent[name, step, 'store']) * 1000:.1f} ms"
            )


async def _write_to_each(databases: dict[str, SQLiteDatabase], traces: int) -> dict:
    spent = defaultdict(list)

    def metered(connection: sa.Connection, meter: tuple, action: Callable, *arguments) -> object:
        began = time.thread_time()
        result = action(connection, *arguments)
        spent[meter].append(time.thread_time() - began)
        return result

    def prepare(connection: sa.Connection, name: str) -> object:
        project = projects.create(connection, "load")
        triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        for trigger in connection.scalars(sa.text(triggers)).all() if name == "bare" else ():
            connection.exec_driver_sql(f"DROP TRIGGER {trigger}")
        if name == "split":
            splits.declare(connection, project.pk, "ls_model_name")
        return recording.new_rule(connection, project, QUESTIONS)

    def judge(connection: sa.Connection, name: str, trace_ids: set[str]) -> None:
        query, draw = runs.RunQuery(trace_ids=trace_ids, is_root=True), random.Random(0)
        claims = recording.claim(connection, rules[name], runs.search(connection, query, None))
        answers = [recording.answered(claim, draw) for claim in claims]
        metered(connection, (name, "recording"), results.record, answers)

    rules = {name: await database.write(prepare, name) for name, database in databases.items()}
    for request in load.otlp_requests(traces):
        batch = read_otlp(request.body, "application/x-protobuf", "load")
        for name, database in random.sample(list(databases.items()), len(databases)):
            await database.write(metered, (name, "ingest"), ingest.store_batch, batch)
            await database.write(judge, name, {run.trace_id for run in batch.runs})
    for name, database in databases.items():
        for block in await database.read(blocks.stale):
            meter = (name, "ingest" if block.source == "runs" else "recording")
            counted = await database.read(metered, (*meter, "count"), counting.recount, block)
            await database.write(metered, (*meter, "store"), counting.store, counted)
    return spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["reading", "writing"])
    parser.add_argument("--runs", type=int, default=million.RUNS)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    if "reading" in options.parts:
        reading(options.runs, options.folder)
    if "writing" in options.parts:
        writing()
