"""Seeded inputs."""

import json
import time
from collections.abc import Iterator
from itertools import islice

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import load
from benchmarks.scaling.lab import Lab
from tests.rig import ago

BATCH = 200


def texts(lab: Lab, count: int) -> list[str]:
    return [turn.question for turn in load.turns(count, lab.chance.getrandbits(32))]


def histories(lab: Lab, count: int) -> Iterator[tuple[list[dict], dict]]:
    """Each request of a conversation, with all that was said before it, and its reply."""
    history: list[dict] = []
    for asked, answered in zip(texts(lab, count), texts(lab, count), strict=True):
        reply = {"role": "assistant", "content": answered}
        history = [*history, {"role": "user", "content": asked}]
        yield history, reply
        history = [*history, reply]


def agent_trace(lab: Lab, steps: int) -> list[dict]:
    """A model call and a tool call for each step. The root is last, as it ends last."""
    root, runs = lab.new_run(texts(lab, 1)[0], start_time=ago(minutes=1)), []
    for history, reply in histories(lab, steps):
        said = {"inputs": {"messages": history}, "outputs": {"choices": [{"message": reply}]}}
        usage = {"prompt_tokens": 40 * len(history), "completion_tokens": 40}
        said["outputs"]["usage"] = usage
        runs.append(lab.new_run(parent=root, name="think", run_type="llm", **said))
        runs.append(lab.new_run(reply["content"], parent=root, name="look_up", run_type="tool"))
    return [*runs, root]


def thread(lab: Lab, id: str, turns: int) -> list[dict]:
    return [
        lab.new_run(inputs={"messages": history}, outputs=reply, metadata={"thread_id": id})
        for history, reply in histories(lab, turns)
    ]


def with_dotted_order(run: dict) -> dict:
    lineage = filter(None, (run["parent_run_id"], run["id"]))
    return run | {"dotted_order": ".".join(f"20270101T000000000000Z{id}" for id in lineage)}


def as_otlp(lab: Lab, trace: list[dict]) -> Iterator[bytes]:
    """In OpenInference's attributes, which spell out each message. The root has no content."""
    trace_id, root_id = lab.chance.randbytes(16), lab.chance.randbytes(8)
    for runs in batches(trace, 50):
        export = ExportTraceServiceRequest()
        spans = export.resource_spans.add().scope_spans.add().spans
        for run in runs:
            span = spans.add(trace_id=trace_id, span_id=root_id, name=run["name"])
            span.start_time_unix_nano = span.end_time_unix_nano = time.time_ns()
            if run["parent_run_id"]:
                span.span_id, span.parent_span_id = lab.chance.randbytes(8), root_id
                for key, text in _attributes(run):
                    span.attributes.add(key=key).value.string_value = text
        yield export.SerializeToString()


def _attributes(run: dict) -> Iterator[tuple[str, str]]:
    yield "openinference.span.kind", run["run_type"].upper()
    yield "output.value", json.dumps(run["outputs"])
    if "text" in run["inputs"]:
        yield "input.value", run["inputs"]["text"]
    for number, message in enumerate(run["inputs"].get("messages", ())):
        for part, text in message.items():
            yield f"llm.input_messages.{number}.message.{part}", text


def batches(items: list, size: int = BATCH) -> Iterator[list]:
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some


def send_runs(lab: Lab, count: int, **fields: object) -> list[dict]:
    runs = [lab.new_run(text, **fields) for text in texts(lab, count)]
    for some in batches(runs):
        lab.send(*some)
    return runs


def json_lines(rows: list[dict]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
