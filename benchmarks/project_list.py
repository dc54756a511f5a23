"""The list of projects, with 1,000 projects and a million runs.

    python -m benchmarks.project_list

The worst case: the projects on the first page hold nine tenths of the runs, all from the last week.
The runs have no payloads, which the page never reads.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from tests.servers import Server
from tests.web.browser import Visitor
from tracejudge.domain import clock
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.tracing import projects

PROJECTS = 1000
RUNS = 1_000_000
REPEATS = 21

_ADD_RUNS = """
WITH RECURSIVE counter(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < :runs),
timed AS (SELECT n, printf('%036d', n) AS id, :since + n * :gap AS at FROM counter)
INSERT INTO runs (
    id, project_pk, trace_id, parent_is_remote, is_root, name, run_type, status,
    start_time, end_time, trace_point, posted, patched, unsaid, received_at
)
SELECT id, 1 + n % iif(n < :runs / 10, :projects, 25), id, 0, 1, 'bot', 'chain', 'success',
    at, at + n % 9973, 0, 1, 0, 0, at
FROM timed
"""


def fill(connection: sa.Connection) -> None:
    for number in range(PROJECTS):
        projects.create(connection, f"project {number}")
    week = 7 * clock.DAY
    values = {"runs": RUNS, "projects": PROJECTS, "since": clock.now() - week, "gap": week // RUNS}
    connection.execute(sa.text(_ADD_RUNS), values)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        folder.mkdir()
        database = SQLiteDatabase(folder / "tracejudge.db")
        asyncio.run(database.write(fill))
        database.close()
        with Server(folder) as server:
            visitor = Visitor(server).sign_in()
            for label, query in (
                ("first page", {}),
                ("last page", {"page": PROJECTS // 25}),
                ("search", {"q": "project 99"}),
            ):
                seconds = []
                for _ in range(REPEATS):
                    start = time.perf_counter()
                    visitor.page("/ui/projects", **query)
                    seconds.append(time.perf_counter() - start)
                print(f"{label}: median {statistics.median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
