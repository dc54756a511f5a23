"""`tracejudge import` of one large file, against the same runs sent to `POST /runs/batch`.

    python -m benchmarks.importing [--megabytes 1000] [--shape lines|array] [--senders 4]

Each side has a server of its own and an empty database. The requests are made ready beforehand,
and each side is timed until its last reply. Memory is the peak of each process's resident size.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil
import requests

from benchmarks import load
from tests.servers import Server

PROJECT = "load"


class Side(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def exported_runs() -> Iterator[bytes]:
    """The standard load, as LangSmith's SDK lists it."""
    chance, began = random.Random(0), datetime.now(UTC) - timedelta(days=30)
    for number, turn in enumerate(load.turns(10**9, seed=0)):
        start = began + timedelta(seconds=number)
        steps = [
            ("support", "chain", {"input": turn.question}, {"output": turn.answer}),
            ("search", "retriever", {"input": turn.question}, {"documents": [turn.document]}),
            ("plan", "llm", *_model_call(turn.question, turn.plan)),
            ("look_up", "tool", {"input": turn.plan}, {"output": turn.record}),
            ("reply", "llm", *_model_call(turn.record, turn.answer)),
        ]
        ids = [str(uuid.UUID(int=chance.getrandbits(128), version=4)) for _ in steps]
        for id, (name, run_type, inputs, outputs) in zip(ids, steps, strict=True):
            lineage = dict.fromkeys([ids[0], id])
            run = {
                "id": id,
                "name": name,
                "run_type": run_type,
                "start_time": start,
                "end_time": start + timedelta(seconds=0.5),
                "inputs": inputs,
                "outputs": outputs,
                "error": None,
                "extra": {"metadata": {"session_id": turn.thread_id}},
                "tags": [],
                "trace_id": ids[0],
                "parent_run_id": None if id == ids[0] else ids[0],
                "dotted_order": ".".join(f"{start:%Y%m%dT%H%M%S%fZ}{each}" for each in lineage),
                "status": "success",
                "session_name": PROJECT,
            }
            yield msgspec.json.encode(run)


def _model_call(prompt: str, reply: str) -> tuple[dict, dict]:
    return {"messages": [{"role": "user", "content": prompt}]}, {
        "choices": [{"message": {"role": "assistant", "content": reply}}],
        "usage_metadata": {"input_tokens": len(prompt) // 4, "output_tokens": len(reply) // 4},
    }


def write(export: Path, bodies: Path, size: int, shape: str) -> int:
    """The file, and the same runs as a request a line. Returns how many runs there are."""
    opening, between, closing = (b"[", b",", b"]") if shape == "array" else (b"", b"\n", b"\n")
    runs, count = exported_runs(), 0
    with export.open("wb") as file, bodies.open("wb") as requests_file:
        while file.tell() < size:
            some = list(islice(runs, load.SPANS_PER_REQUEST))
            file.write((between if count else opening) + between.join(some))
            requests_file.write(b'{"post":[%b]}\n' % b",".join(some))
            count += len(some)
        file.write(closing)
    return count


def post_all(server: Server, bodies: Path, senders: int) -> None:
    def send(first: int) -> None:
        with requests.Session() as http, bodies.open("rb") as lines:
            http.trust_env = False
            http.headers["x-api-key"] = server.key
            for body in islice(lines, first, None, senders):
                http.post(f"{server.url}/runs/batch", body).raise_for_status()

    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(senders)))


def import_all(server: Server, export: Path) -> int:
    """Returns the command's peak memory."""
    command = [sys.executable, "-m", "tracejudge", "import", export, "--project", PROJECT]
    env = os.environ | {"TRACEJUDGE_URL": server.url, "TRACEJUDGE_API_KEY": server.key}
    peak = 0
    with psutil.Popen(command, env=env, stdout=subprocess.DEVNULL) as client:
        while client.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, client.memory_info().rss)
            time.sleep(0.05)
    if client.returncode:
        raise SystemExit(f"The import exited with {client.returncode}.")
    return peak


def measure(folder: Path, runs: int, send) -> tuple[Side, object]:
    with Server(folder) as server:
        process = psutil.Process(server.process.pid)
        cpu_before, started = sum(process.cpu_times()[:2]), time.perf_counter()
        result = send(server)
        seconds = time.perf_counter() - started
        side = Side(seconds, sum(process.cpu_times()[:2]) - cpu_before, _peak_of(process))
        server.kill()
    with closing(sqlite3.connect(folder / "tracejudge.db")) as database:
        [stored] = database.execute("SELECT count(finished_at) FROM runs").fetchone()
    if stored != runs:
        raise SystemExit(f"{runs} runs were sent, but {stored} were stored.")
    for file in folder.glob("tracejudge.db*"):
        file.unlink()
    return side, result


def _peak_of(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--shape", choices=["lines", "array"], default="lines")
    parser.add_argument("--senders", type=int, default=4)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export, bodies = folder / "export.json", folder / "bodies"
        runs = write(export, bodies, round(options.megabytes * 1e6), options.shape)
        size = export.stat().st_size
        http, _ = measure(folder / "http", runs, lambda to: post_all(to, bodies, options.senders))
        file, client_peak = measure(folder / "import", runs, lambda to: import_all(to, export))

    print(f"{size / 1e6:,.0f} MB ({options.shape}): {runs:,} runs of {size / runs:.0f} bytes")
    for name, side in (("HTTP", http), ("import", file)):
        print(
            f"{name:<8}{runs / side.seconds:>7,.0f} runs/s, {side.cpu_seconds / runs * 1e6:.0f} µs "
            f"of server CPU a run, server peak {side.peak_bytes / 1e6:.0f} MB"
        )
    print(f"import is at {http.seconds / file.seconds:.0%} of the HTTP rate")
    print(f"client peak {client_peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
