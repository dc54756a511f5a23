"""What this process has done since it started. No label takes a value that a sender chooses."""

import re
import time
from collections import Counter as Tally
from collections.abc import Awaitable, Iterable, Mapping
from importlib.metadata import version
from typing import Any

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector

from tracejudge.domain.answers import Verdict
from tracejudge.domain.batches import Batch

MOST_JUDGES = 50

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
registry = CollectorRegistry()
ProcessCollector(registry=registry)
Info("tracejudge_build", "The release.", registry=registry).info({"version": version("tracejudge")})


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"tracejudge_{name}", meaning, labels, registry=registry)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    seconds = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
    return Histogram(f"tracejudge_{name}", meaning, labels, registry=registry, buckets=seconds)


_requests = _counter("http_requests", "Requests that were answered.", "area", "status")
_request_seconds = _histogram("http_request_seconds", "Time to answer a request.", "area")
_run_writes = _counter("ingested_run_writes", "Posts, patches and spans in stored batches.")
_ingested_bytes = _counter("ingested_bytes", "The size of stored batches, decompressed.")
_rejected = _counter("rejected_records", "Records left out of batches that were stored.")
_calls = _counter("judge_calls", "States put to a judge in the background.", "judge", "outcome")
_call_seconds = _histogram("judge_call_seconds", "Time for a judge to answer.", "judge")
_tokens = _counter("judge_input_tokens", "Input tokens that a judge counted.", "judge")
_spend = _counter("judge_spend_usd", "What a judge's answers cost.", "judge")
_evaluations = _counter("evaluations", "Evaluations that ended.", "status", "cause")
_attempts = _counter("delivery_attempts", "Tries to send a message.", "kind", "outcome")

_judges: set[str] = set()


def count_request(area: str, status: int, seconds: float) -> None:
    _requests.labels(area, status).inc()
    _request_seconds.labels(area).observe(seconds)


def count_batch(batch: Batch, size: int) -> None:
    _run_writes.inc(len(batch.runs))
    _ingested_bytes.inc(size)
    _rejected.inc(len(batch.rejections))


async def judged(name: str, call: Awaitable[Verdict]) -> Verdict:
    """Awaits a judge's call, and counts it."""
    if len(_judges) < MOST_JUDGES:
        _judges.add(name)
    judge, began = name if name in _judges else "other", time.monotonic()
    try:
        verdict = await call
    except Exception as error:
        _calls.labels(judge, re.sub(r"\B(?=[A-Z])", "_", type(error).__name__).lower()).inc()
        raise
    _calls.labels(judge, "answered").inc()
    _call_seconds.labels(judge).observe(time.monotonic() - began)
    _tokens.labels(judge).inc(max(verdict.input_tokens, 0))
    _spend.labels(judge).inc(max(verdict.cost_usd, 0))
    return verdict


def count_evaluations(recorded: Iterable[Mapping[str, Any]]) -> None:
    """Each is the columns that an evaluation was given."""
    endings = Tally((columns.get("status"), columns.get("cause")) for columns in recorded)
    for (status, cause), count in endings.items():
        if status not in (None, "queued"):
            _evaluations.labels(status, cause or "none").inc(count)


def count_delivery(kind: str, *, failed: bool) -> None:
    _attempts.labels(kind, "failed" if failed else "delivered").inc()
