"""How long the report card and its neighbours take with many labels.

    python -m benchmarks.report_card [--labels 10000]

The judge is on loopback. No encoder is given, so that no fit competes for the cores.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.loopback_jev import LoopbackJev
from tests.rig import NOUL, Rig
from tests.servers import Server, eventually
from tests.web.browser import Visitor

OPTIONS = [f"intent_number_{number}" for number in range(77)]
FILLER = "I ordered a card last week and it has still not come. " * 8


def show(name, action, times=1):
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    print(f"  {name:42} {statistics.median(seconds):7.2f} s", flush=True)


def measure(rig, rule, rows):
    visitor, path = Visitor(rig.server).sign_in(), f"/ui/rules/{rule['id']}"
    file = "\n".join(map(json.dumps, rows)).encode()

    def upload():
        url = f"/api/v1/runs/rules/{rule['id']}/labels"
        rig.server.request("POST", url, data=file).raise_for_status()

    def answered():
        eventually(lambda: len(rig.jev.requests) >= len(rows), 600)
        eventually(lambda: rig.on(rule, path="/report")["asking"]["status"] == "done", 600)

    show("Upload", upload)
    show("Until every label has its answer", answered)
    show("Upload again", upload)
    show("Report card tab", lambda: visitor.page(f"{path}/report"), 5)
    show("Learning tab", lambda: visitor.page(f"{path}/learning"), 5)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--labels", type=int, default=10_000)
    count = parser.parse_args().labels
    texts = [f"{FILLER} Reference {number}." for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        encoders = {f"TRACEJUDGE_LOCAL_{name}_MODEL": folder for name in ("ENGLISH", "LARGE")}
        with Server(Path(folder) / "data", **encoders) as server:
            with LoopbackJev() as jev:
                print(f"{count:,} states from a file, 77 options")
                rig = Rig(server, jev)
                intent = {"type": "choice", "instructions": "Intent?", "options": OPTIONS}
                rows = [{"state": t, "label": OPTIONS[n % 77]} for n, t in enumerate(texts)]
                measure(rig, rig.rule(questions={"intent": intent}), rows)
            with LoopbackJev() as jev:
                print(f"{count:,} labels on runs, yes or no")
                rig = Rig(server, jev)
                rule, runs = rig.rule(questions={"upset": NOUL}), [*map(rig.new_run, texts)]
                for start in range(0, count, 500):
                    rig.send(*runs[start : start + 500])
                eventually(lambda: rig.counts(rule).get("done") == count, 600)
                show("Label 50 more", lambda: rig.on(rule, "POST", "/label-more"))
                rows = [{"run_id": run["id"], "label": n % 2} for n, run in enumerate(runs)]
                measure(rig, rule, rows)


if __name__ == "__main__":
    main()
