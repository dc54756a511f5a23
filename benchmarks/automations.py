"""How soon an automation acts on an answer, and how fast it works through a backfill.

    python -m benchmarks.automations [latency] [backfill]

The automation adds to a review queue and a dataset, and calls a webhook on this machine.
"""

import contextlib
import sqlite3
import statistics
import sys
import time

from benchmarks import traffic
from benchmarks.traffic import QUESTIONS, new_run, send_paced
from tests.receivers import Receiver
from tests.rig import Rig, ago
from tests.servers import eventually

# Both times are the server's: when the judge answered, and when the receiver had taken the call.
DELAYS = """
    SELECT acted.finished_at - answer.created_at, deliveries.last_attempt_at - answer.created_at
    FROM evaluations acted
    JOIN feedback answer ON answer.run_id = acted.subject AND answer.key = 'q0'
    JOIN delivery_traces held ON held.trace_id = acted.trace_id
    JOIN deliveries ON deliveries.pk = held.delivery_pk
    WHERE acted.version_pk = 0 AND deliveries.due_at IS NULL
"""


def automation(rig: Rig, receiver: Receiver, **fields: str) -> dict:
    call = rig.server.call
    body = {
        "display_name": "acts",
        "session_id": rig.project["id"],
        "add_to_dataset_id": call("POST", "/datasets", {"name": "found"})["id"],
        "add_to_annotation_queue_id": call("POST", "/annotation-queues", {"name": "found"})["id"],
        "webhooks": [{"url": receiver.url}],
    }
    return call("POST", "/runs/rules", body | fields)


def latency(per_second: int = 50, seconds: float = 20) -> None:
    with traffic.rig() as rig, Receiver() as receiver:
        rig.rule(questions=QUESTIONS)
        automation(rig, receiver, filter="feedback.q0:*")
        sent = send_paced(rig, per_second, seconds)
        eventually(lambda: len(receiver.requests) >= len(sent), 120)
        path = rig.server.data_dir / "tracejudge.db"
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as file:
            rows = file.execute(DELAYS).fetchall()
    print(f"latency: {len(receiver.requests)} calls for {len(sent)} runs, at {per_second} runs/s")
    for name, delays in zip(("the actions", "the delivery"), zip(*rows, strict=True), strict=True):
        cuts = statistics.quantiles([delay / 1e6 for delay in delays], n=100)
        print(f"  from the answer to {name}: p50 {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s")


def backfill(count: int = 5_000) -> None:
    with traffic.rig() as rig, Receiver() as receiver:
        for _ in range(count // 500):
            rig.send(*(new_run(rig, start_time=ago(days=1)) for _ in range(500)))
        started = time.monotonic()
        rule = automation(rig, receiver, backfill_from=ago(days=2))
        eventually(lambda: rig.counts(rule).get("done") == count, 600)
        print(f"backfill: {count / (time.monotonic() - started):,.0f} runs/s acted on")


if __name__ == "__main__":
    scenarios = {run.__name__: run for run in (latency, backfill)}
    for chosen in sys.argv[1:] or scenarios:
        scenarios[chosen]()
