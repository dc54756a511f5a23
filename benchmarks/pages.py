"""The runs and threads tables on a million runs, and a large trace and message in Chromium.

    python -m benchmarks.pages [--runs 1000000] [--folder DIR] [--database-url URL]
                               [--only tables export browser]

The data is `benchmarks.million`'s. A table's time runs from the request to the last byte of HTML.
"""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks import million
from tests.rig import Rig, ago
from tests.servers import Server, eventually
from tests.stored import database_of
from tests.web.browser import Visitor, chromium, watched_page
from tracejudge.domain import clock
from tracejudge.store import schema

REPEATS = 7
TARGET_MILLISECONDS = 300
EXPORTED_RUNS = 30_000
TRACE_RUNS = 5000
MESSAGE_BYTES = 5_000_000

_WATCH_TASKS = """
window.longestTask = 0;
new PerformanceObserver((tasks) => {
  for (const task of tasks.getEntries()) longestTask = Math.max(longestTask, task.duration);
}).observe({ type: "longtask", buffered: true });
"""
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def table_queries() -> dict[str, tuple[str, dict[str, str]]]:
    long_ago = clock.now() - 20 * clock.DAY
    start = clock.to_datetime(long_ago)
    day, hour = (
        {"from": start.isoformat(), "to": (start + timedelta(hours=hours)).isoformat()}
        for hours in (24, 1)
    )
    by_mood = {"sort": "judge:mood"}
    on_runs = {
        "runs table": {},
        "a page 20 days back": {"after": f"{long_ago}_0"},
        "common value (40%)": {"filter": "feedback.topic.value:billing"},
        "rare value (0.02%)": {"filter": "feedback.topic.value:legal"},
        "value that none has": {"filter": "feedback.topic.value:weather"},
        # Between common and rare lies the slowest case: too many to list, too few to meet soon.
        **{
            f"score over {least}": {"filter": f"feedback.pii.score:>{least}"}
            for least in (0.5, 0.9, 0.93, 0.95, 0.97, 0.99, 1)
        },
        "a chart's point": {"filter": "feedback.refused.score:>=0.5", "roots": "0", **day},
        "sort by score": by_mood,
        "sort, lowest first": by_mood | {"order": "asc"},
        "sort, a page halfway": by_mood | {"after": f"{long_ago}_0_1.0"},
        "sort within a day": by_mood | day,
        "sort within an hour": by_mood | hour,
        "sort the errors (2%)": by_mood | {"filter": "status:error"},
    }
    on_threads = {
        "threads table": {},
        "threads 20 days back": {"after": f"{long_ago}_0"},
        "threads, common score": {"thread_filter": "feedback.resolved.score:>0.5"},
        "threads, score that none has": {"thread_filter": "feedback.resolved.score:>1"},
        "threads with a rare turn": {"filter": "feedback.topic.value:legal"},
        "threads sorted by score": {"sort": "judge:resolved"},
    }
    tabs = (("runs", on_runs), ("threads", on_threads))
    return {name: (tab, query) for tab, queries in tabs for name, query in queries.items()}


def time_tables(visitor: Visitor) -> None:
    print(f"{'':30}{'rows':>6}{'first':>10}{'median':>10}")
    for name, (tab, query) in table_queries().items():
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            html = visitor.page(f"/ui/projects/{million.PROJECT_ID}/{tab}", **query)
            times.append(1000 * (time.perf_counter() - started))
        median = statistics.median(times)
        verdict = "" if median < TARGET_MILLISECONDS else "  over the target"
        print(f"{name:30}{html.count('row-link'):6}{times[0]:7.0f} ms{median:7.0f} ms{verdict}")


def time_exports(server: Server, visitor: Visitor) -> None:
    """The server's memory is read twice, so that any growth with the size of the export shows."""
    for format in ("csv", "jsonl"):
        url = f"{server.url}/ui/projects/{million.PROJECT_ID}/runs/export.{format}"
        started, memory, count = time.perf_counter(), [], 0
        with visitor.http.get(url, stream=True, timeout=60) as reply:
            for count, _ in enumerate(reply.iter_lines(2**16), 1):
                if count in (EXPORTED_RUNS // 10, EXPORTED_RUNS):
                    memory.append(f"{_resident_megabytes(server)} MB after {count:,}")
                if count == EXPORTED_RUNS:
                    break
        rate = count / (time.perf_counter() - started)
        print(f"export as {format:6}{rate:8,.0f} runs/s; the server holds {', '.join(memory)}")


def _resident_megabytes(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) // 1000


def time_browser(server: Server) -> None:
    rig = Rig(server, None)
    trace = [rig.new_run(start_time=ago(minutes=5))]
    for number in range(1, TRACE_RUNS):
        trace.append(rig.new_run(parent=trace[number // 8], name=f"step {number}", run_type="llm"))
    rig.send(*trace)
    prose = "The parcel is nine days late, and nobody has answered my messages. "
    texts = {"prose": prose * (MESSAGE_BYTES // len(prose)), "unbroken": "x" * MESSAGE_BYTES}

    with chromium() as browser, watched_page(browser, server) as page:
        page.add_init_script(_WATCH_TASKS)

        def measure(name: str, act: Callable[[], object], ready: str) -> None:
            page.evaluate("longestTask = 0")
            started = time.perf_counter()
            act()
            page.wait_for_function("(ready) => document.querySelector(ready)", arg=ready)
            page.evaluate(_TWO_FRAMES)
            took = 1000 * (time.perf_counter() - started)
            page.wait_for_timeout(500)
            longest = page.evaluate("longestTask")
            print(f"{name:40}{took:7.0f} ms{f'{longest:.0f} ms' if longest else '< 50 ms':>15}")

        def visit(run: dict) -> Callable[[], object]:
            return lambda: page.goto(f"/ui/runs/{run['id']}")

        print(f"{'':40}{'usable':>10}{'longest task':>15}")
        visit(rig.run())()  # the first page also starts the browser's renderer
        measure("a trace of one run", visit(rig.run()), ".tree-row")
        measure(f"a trace of {TRACE_RUNS:,} runs", visit(trace[0]), ".tree-row")
        to_the_end = page.get_by_role("tree").press
        measure("  go to its last run", lambda: to_the_end("End"), ".run-title .llm")
        for name, text in texts.items():
            run = rig.run(inputs={"messages": [{"role": "user", "content": text}]})
            measure(f"a {MESSAGE_BYTES / 1e6:g} MB message, {name}", visit(run), ".tree-row")
            measure("  show all of it", page.get_by_text("Show all").click, ".passage-text > div")


def _has_counted_charts(server: Server) -> bool:
    """The first server on new data spends some minutes on that."""
    time.sleep(1)
    with database_of(server) as connection:
        return connection.execute(schema.chart_marks.select().limit(1)).first() is None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=million.RUNS)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--database-url")
    parts = ["tables", "export", "browser"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    if {"tables", "export"} & set(options.only):
        folder = million.data_dir(options.runs, options.folder, options.database_url)
        with Server(folder, TRACEJUDGE_DATABASE_URL=options.database_url) as server:
            eventually(partial(_has_counted_charts, server), 1800)
            visitor = Visitor(server).sign_in()
            if "tables" in options.only:
                time_tables(visitor)
            if "export" in options.only:
                time_exports(server, visitor)
    if "browser" in options.only:
        with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "data") as server:
            time_browser(server)


if __name__ == "__main__":
    main()
