"""Rules under load, against a loopback judge that takes 100 ms, with 8 questions a run.

    python -m benchmarks.rules [throughput] [latency] [threads] [backfill] [ingest]

The server, the judge and the sender all share this machine, and every setting is the default.
"""

import statistics
import sys
import time

from benchmarks import load, traffic
from benchmarks.ingest import post_all
from benchmarks.traffic import QUESTIONS, Watch, new_run, send_paced
from tests.rig import ago


def throughput(offered: tuple[int, ...] = (540, 700)) -> None:
    """The judge's 64 slots can take 640 a second at most."""
    for rate in offered:
        with traffic.rig() as rig, Watch(rig.server) as watch:
            rig.rule(questions=QUESTIONS)
            sent = send_paced(rig, rate, 30)
            start, end = min(sent.values()) + 2, time.monotonic()
            watch.wait_for(len(sent))
            judged = sum(start <= at < end for at in watch.seen.values())
            print(f"throughput: {judged / (end - start):.0f} runs/s judged of {rate} sent")


def latency() -> None:
    with traffic.rig() as rig, Watch(rig.server) as watch:
        rig.rule(questions=QUESTIONS)
        sent = send_paced(rig, 250, 30)
        watch.wait_for(len(sent))
        print(f"latency: {watch.delays(sent)} from trace to feedback at 250 runs/s")


def threads(count: int = 10_000) -> None:
    with traffic.rig() as rig, Watch(rig.server) as watch:
        rule = rig.thread_rule(questions=QUESTIONS, idle_seconds=3600)
        for _turn in range(3):
            for first in range(0, count, 500):
                ids = range(first, first + 500)
                rig.send(*(new_run(rig, metadata={"thread_id": f"t{id}"}) for id in ids))
        time.sleep(5)
        started = time.monotonic()
        rig.on(rule, "PATCH", body={"idle_seconds": 1})
        watch.wait_for(count)
        seconds = max(watch.seen.values()) - started
        print(f"threads: {count:,} idle at once, {rig.counts(rule)} after {seconds:.0f} s")


def backfill(count: int = 100_000) -> None:
    with traffic.rig() as rig:
        for _ in range(count // 500):
            rig.send(*(new_run(rig, start_time=ago(days=1)) for _ in range(500)))
        with Watch(rig.server) as watch:
            started = time.monotonic()
            rule = rig.rule(questions=QUESTIONS, backfill_from=ago(days=2))
            live = send_paced(rig, 100, 1800, lambda sent: len(watch.seen) >= count + sent - 100)
            watch.wait_for(count + len(live))
        seconds = max(watch.seen.values()) - started
        quarter = len(watch.resident) // 4
        peaks = [max(watch.resident[n * quarter : (n + 1) * quarter]) / 1e6 for n in range(4)]
        print(f"backfill: {count:,} runs and {len(live):,} live ones in {seconds:.0f} s")
        print(f"  {rig.counts(rule)}; live at 100 runs/s: {watch.delays(live)}")
        print(f"  peak MB resident in each quarter: {', '.join(f'{peak:.0f}' for peak in peaks)}")


FILTERS = (
    {"filter": "eq(is_root, true)"},
    {"filter": 'and(eq(run_type, "llm"), gt(total_tokens, 10))'},
    {"filter": 'and(eq(is_root, true), like(inputs, "%refund%"))'},
    {"filter": "eq(is_root, true)", "tree_filter": 'eq(run_type, "tool")'},
    {"filter": 'and(eq(metadata_key, "ls_model_name"), eq(metadata_value, "gpt-4o-mini"))'},
)


def ingest(traces: int = 6000, rounds: int = 3) -> None:
    """The ingest benchmark's OTLP load, with the judge at work on whatever the rules select."""
    cases = {"no rules": (0, 0), "50 rules at 1% each": (50, 0.01), "50 rules at 100%": (50, 1)}
    rates: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, (count, sampling_rate) in cases.items():
            with traffic.rig() as rig:
                for number in range(count):
                    # Each rule's rate differs a little, or equal rules would share one test.
                    rate = sampling_rate * (1 - number / 1e6)
                    fields = {
                        "prompt": [],
                        "variable_mapping": {},
                        **FILTERS[number % len(FILTERS)],
                    }
                    questions = {
                        f"{number}.{key}": asked
                        | {"instructions": f"{number}: {asked['instructions']}"}
                        for key, asked in QUESTIONS.items()
                    }
                    rig.rule(questions=questions, sampling_rate=rate, **fields)
                bodies = load.otlp_requests(traces, rig.project["name"])
                rates[name].append(traces * load.SPANS_PER_TRACE / post_all(rig.server, bodies))
                rig.server.kill()
    base = statistics.median(rates["no rules"])
    for name, measured in rates.items():
        rate = statistics.median(measured)
        print(f"ingest, {name}: {rate:,.0f} spans/s, {rate / base:.0%}")


if __name__ == "__main__":
    scenarios = {run.__name__: run for run in (throughput, latency, threads, backfill, ingest)}
    for chosen in sys.argv[1:] or scenarios:
        scenarios[chosen]()
