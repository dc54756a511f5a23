"""A new server, every way in to it, and a stopwatch."""

import contextlib
import json
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server, eventually
from tests.web.browser import Visitor

REPEATS = 3
PATIENCE_SECONDS = 900

_PENDING = """
    SELECT 1 FROM changes
    UNION ALL SELECT 1 FROM evaluations WHERE due_at IS NOT NULL
    UNION ALL SELECT 1 FROM deliveries WHERE due_at IS NOT NULL
    UNION ALL SELECT 1 FROM backfills WHERE status = 'running'
"""
_UNANSWERED = "SELECT reason FROM evaluations WHERE status IN ('failed', 'skipped', 'partial')"


class Cost(NamedTuple):
    cpu: float
    wall: float
    work: float
    """In any unit. It is 1 where the cost should not depend on the size at all."""
    size: int = 0


class Lab(Rig):
    def __init__(self, server: Server, jev: LoopbackJev, folder: Path, seed: int) -> None:
        super().__init__(server, jev)
        self.folder = folder
        self.seed = seed
        self.chance = random.Random(seed)
        self.sdk = server.client()
        self.visitor = Visitor(server).sign_in()
        self.costs: dict[str, Cost] = {}

    @contextlib.contextmanager
    def timing(self, name: str, work: float = 1) -> Iterator[None]:
        """Times the block, and the selecting, judging and delivering that it sets off."""
        self.wait_for_quiet()
        cpu, wall = self._clocks()
        yield
        self.wait_for_quiet()
        cpu_after, wall_after = self._clocks()
        self.costs[name] = Cost(cpu_after - cpu, wall_after - wall, work)
        if failure := self._stored(_UNANSWERED):
            raise SystemExit(f"{name} did not work: {failure[0]}")

    def read(self, name: str, action: Callable[[], object], work: float = 1) -> None:
        """The best of a few tries, since the first may load a module or a template."""
        tries = []
        for _ in range(REPEATS):
            with self.timing(name, work):
                action()
            tries.append(self.costs[name])
        self.costs[name] = min(tries)

    def get(self, name: str, path: str, work: float = 1, **query: object) -> None:
        self.read(f"HTTP: {name}", partial(self.server.call, "GET", path, **query), work)

    def preview(self, name: str, body: dict, work: float = 1) -> None:
        ask = partial(self.server.call, "POST", "/runs/rules/preview", body)
        self.read(f"HTTP: {name}", ask, work)

    def pages(self, paths: Mapping[str, str], work: float = 1) -> None:
        for title, path in paths.items():
            name, visit = f"Page: {title}", partial(self.visitor.page, f"/ui{path}")
            size = len(visit().encode())
            self.read(name, visit, work)
            self.costs[name] = self.costs[name]._replace(size=size)

    def command(self, name: str, *arguments: object, work: float = 1) -> None:
        server = self.server
        found_by = {"TRACEJUDGE_URL": server.url, "TRACEJUDGE_DATA_DIR": str(server.data_dir)}
        with self.timing(f"CLI: {name}", work):
            done = subprocess.run(
                [sys.executable, "-m", "tracejudge", *map(str, arguments)],
                env=server.env | found_by,
                capture_output=True,
                text=True,
                check=False,
            )
        if done.returncode:
            raise SystemExit(f"{name} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}")

    def review(self, queue_id: str, answers: Mapping[str, str], items: int) -> str:
        """As the review page's script does. Returns the path of the next item's sheet."""
        move: dict[str, str] = {}
        given = json.dumps([(key, answer, 0) for key, answer in answers.items()])
        for _ in range(items + 1):
            sheet = self.visitor.post(f"/ui/queues/{queue_id}/review", **move)
            sheet.raise_for_status()
            move = {"complete": sheet.url.rpartition("=")[2], "answers": given}
        return sheet.url.partition("/ui")[2]

    def upload(self, rule: dict, labels: list[dict]) -> None:
        path, lines = f"/api/v1/runs/rules/{rule['id']}/labels", "\n".join(map(json.dumps, labels))
        self.server.request("POST", path, data=lines).raise_for_status()

    def file(self, name: str, text: str) -> Path:
        (path := self.folder / name).write_text(text)
        return path

    def wait_for_quiet(self, pending: str = _PENDING) -> None:
        eventually(lambda: not self._stored(pending), PATIENCE_SECONDS)

    def _stored(self, query: str) -> tuple | None:
        """It looks in the server's file, which costs the server nothing."""
        address = f"file:{self.server.data_dir}/tracejudge.db?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as file:
            return file.execute(query).fetchone()

    def _clocks(self) -> tuple[float, float]:
        # Linux's id for a process's CPU clock, which is finer than the ticks in /proc.
        server = time.clock_gettime(~self.server.process.pid << 3 | 2)
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return server + commands.ru_utime + commands.ru_stime, time.perf_counter()


@contextlib.contextmanager
def new_lab(seed: int) -> Iterator[Lab]:
    """Its server has no models, so that no fit runs beside what is timed."""
    with tempfile.TemporaryDirectory() as scratch, LoopbackJev(record=False) as jev:
        jev.longest_state = sys.maxsize
        places = ("ENGLISH_MODEL", "LARGE_MODEL", "CACHE_DIR")
        no_models = {f"TRACEJUDGE_LOCAL_{place}": scratch for place in places}
        settings = {"TRACEJUDGE_SETTLE_SECONDS": 1, "TRACEJUDGE_LOG_LEVEL": "error"}
        with Server(Path(scratch) / "data", **settings, **no_models) as server:
            lab = Lab(server, jev, Path(scratch), seed)
            with contextlib.closing(lab.sdk):
                yield lab
