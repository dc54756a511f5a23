"""The standard load: traces of five spans, about 820 bytes a span in OTLP's protobuf.

Each trace is one turn of a support conversation. Its root has the user's message and the
assistant's reply, and under it are a retrieval, two model calls and a tool call.
"""

import json
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import langsmith
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tracejudge.api.ingest import SDK_SETTINGS

SPANS_PER_TRACE = 5
SPANS_PER_REQUEST = 200
TURNS_PER_THREAD = 4
MODEL = "gpt-4o-mini"

_WORDS = (
    "order refund parcel invoice account password delivery charge card address late broken please "
    "thanks the my was has not been can you check when will it arrive we sorry sent today again"
)


@dataclass(frozen=True)
class Request:
    """What to post."""

    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Turn:
    thread_id: str
    question: str
    document: str
    plan: str
    record: str
    answer: str


def turns(count: int, seed: int) -> Iterator[Turn]:
    chance, words = random.Random(seed), _WORDS.split()

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    for number in range(count):
        thread_id = f"thread-{seed}-{number // TURNS_PER_THREAD}"
        yield Turn(thread_id, text(32), text(90), text(28), text(46), text(69))


def otlp_requests(traces: int, project: str = "load", seed: int = 0) -> list[Request]:
    """Protobuf bodies of 200 spans, with OpenInference attributes."""
    chance, remaining = random.Random(seed), turns(traces, seed)
    headers = {"Content-Type": "application/x-protobuf", "Langsmith-Project": project}
    requests = []
    while some := list(islice(remaining, SPANS_PER_REQUEST // SPANS_PER_TRACE)):
        export = ExportTraceServiceRequest()
        service = export.resource_spans.add()
        service.resource.attributes.extend(_attributes({"service.name": "support"}))
        service.scope_spans.add().spans.extend(s for turn in some for s in _spans(turn, chance))
        requests.append(Request("/v1/traces", headers, export.SerializeToString()))
    return requests


def _spans(turn: Turn, chance: random.Random) -> Iterator[Span]:
    trace_id, root_id, start = chance.randbytes(16), chance.randbytes(8), time.time_ns()
    found = {"input.value": turn.question, "retrieval.documents.0.document.content": turn.document}
    steps = [
        ("search", "RETRIEVER", found),
        ("plan", "LLM", _model_call(turn.question, turn.plan)),
        ("look_up", "TOOL", {"input.value": turn.plan, "output.value": turn.record}),
        ("reply", "LLM", _model_call(turn.record, turn.answer)),
        ("support", "CHAIN", {"input.value": turn.question, "output.value": turn.answer}),
    ]
    for position, (name, kind, attributes) in enumerate(steps, start=1):
        is_root = position == SPANS_PER_TRACE
        yield Span(
            trace_id=trace_id,
            span_id=root_id if is_root else chance.randbytes(8),
            parent_span_id=b"" if is_root else root_id,
            name=name,
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=start if is_root else start + position * 1000,
            end_time_unix_nano=start + (position + 1) * 1000,
            status=Status(code=Status.STATUS_CODE_OK),
            attributes=_attributes(
                {"openinference.span.kind": kind, "session.id": turn.thread_id} | attributes
            ),
        )


def _model_call(prompt: str, reply: str) -> dict[str, str | int]:
    return {
        "llm.model_name": MODEL,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": prompt,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": reply,
        "llm.token_count.prompt": len(prompt) // 4,
        "llm.token_count.completion": len(reply) // 4,
    }


def _attributes(values: dict[str, str | int]) -> Iterator[KeyValue]:
    for key, value in values.items():
        field = "string_value" if isinstance(value, str) else "int_value"
        yield KeyValue(key=key, value=AnyValue(**{field: value}))


def multipart_requests(traces: int, project: str = "load", seed: int = 0) -> list[Request]:
    """The same turns, as the LangSmith SDK sends them: a post and a patch a run, in zstd.

    They are recorded first because the SDK produces runs more slowly than a server takes them.
    """
    with _Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        client = langsmith.Client(api_url=f"http://127.0.0.1:{recorder.server_port}", api_key="-")
        while client.compressed_traces is None:  # until it has read /info
            time.sleep(0.01)
        with langsmith.tracing_context(enabled=True, client=client, project_name=project):
            for number, turn in enumerate(turns(traces, seed), start=1):
                _trace(turn)
                if number % (SPANS_PER_REQUEST // SPANS_PER_TRACE) == 0:
                    client.flush()
        client.flush()
        client.close()
        recorder.shutdown()
    return recorder.requests


def _trace(turn: Turn) -> None:
    def step(name: str, run_type: str, inputs: dict, outputs: dict, **metadata: str) -> None:
        with langsmith.trace(name, run_type, inputs=inputs, metadata=metadata) as run:
            run.end(outputs=outputs)

    def model_call(name: str, prompt: str, reply: str) -> None:
        inputs = {"messages": [{"role": "user", "content": prompt}]}
        outputs = {
            "choices": [{"message": {"role": "assistant", "content": reply}}],
            "usage_metadata": {"input_tokens": len(prompt) // 4, "output_tokens": len(reply) // 4},
        }
        step(name, "llm", inputs, outputs, ls_model_name=MODEL)

    metadata = {"session_id": turn.thread_id}
    with langsmith.trace("support", inputs={"input": turn.question}, metadata=metadata) as root:
        documents = [{"page_content": turn.document}]
        step("search", "retriever", {"input": turn.question}, {"documents": documents})
        model_call("plan", turn.question, turn.plan)
        step("look_up", "tool", {"input": turn.plan}, {"output": turn.record})
        model_call("reply", turn.record, turn.answer)
        root.end(outputs={"output": turn.answer})


class _Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RecordingHandler)
        self.requests: list[Request] = []


class _RecordingHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._reply(SDK_SETTINGS)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        names = ("Content-Type", "Content-Encoding")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        self.server.requests.append(Request(self.path, headers, body))
        self._reply({})

    def _reply(self, value: dict) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_: object) -> None:
        pass
