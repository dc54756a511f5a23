"""The unchanged LangSmith SDKs and OpenTelemetry's exporter, against a real server."""

import contextlib
import functools
import itertools
import json
import os
import re
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from langsmith import AsyncClient
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests import needs
from tests.ingest.relay import Relay
from tests.node import run_node
from tracejudge.domain.messages import main_text, messages_in

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

OLDER_SDK = "0.14.17"
SDKS = ["python", f"python-{OLDER_SDK}", "js"]
PREFIXES = ["", "/api", "/api/v1", "/v1"]
QUESTION, ANSWER = "我的订单呢?", "已发货。"
INFO_CHANGES = {
    "compressed": lambda info: info,
    "plain": lambda info: info | {"instance_flags": {}},
    "batch": lambda info: (
        info
        | {
            "instance_flags": {},
            "batch_ingest_config": info["batch_ingest_config"] | {"use_multipart_endpoint": False},
        }
    ),
    "single": lambda info: info | {"instance_flags": {}},
}


@pytest.fixture(scope="module")
def run_app(server, pytestconfig):
    @functools.cache
    def older_sdk():
        folder = pytestconfig.cache.mkdir(f"langsmith-{OLDER_SDK}")
        if not (folder / "langsmith").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
            done = subprocess.run([*pip, f"langsmith=={OLDER_SDK}"], capture_output=True, text=True)
            needs.require(done.returncode == 0, f"needs langsmith {OLDER_SDK}: {done.stderr}")
        return str(folder)

    def run(sdk, **variables):
        env = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": server.url,
            "LANGSMITH_API_KEY": server.key,
        } | variables
        if sdk == "js":
            run_node("traced_app.js", env)
            return
        if sdk != "python":
            env["PYTHONPATH"] = older_sdk()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "LANG"))}
        app = [sys.executable, Path(__file__).with_name("traced_app.py")]
        done = subprocess.run(app, env=inherited | env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        assert (done.stdout.strip() == OLDER_SDK) is (sdk != "python")

    return run


@pytest.fixture(scope="module", params=SDKS)
def sent(request, server, run_app):
    """One process sends a turn in each way and under each prefix, to a project for each."""
    with contextlib.ExitStack() as stack:
        cases = {
            (way, prefix): (
                stack.enter_context(Relay(server, INFO_CHANGES[way])),
                str(uuid.uuid4()),
            )
            for way, prefix in itertools.product(INFO_CHANGES, PREFIXES)
        }
        settings = [
            {"url": relay.url + prefix, "project": project, "way": way}
            for (way, prefix), (relay, project) in cases.items()
        ]
        run_app(request.param, CASES=json.dumps(settings))
    return request.param, cases


def assert_turn_is_stored(server, project):
    """Returns the runs by name."""
    runs = {run.name: run for run in server.client().list_runs(project_name=project)}
    assert runs.keys() == {"support", "model", "look_up"}
    root, model, tool = runs["support"], runs["model"], runs["look_up"]
    assert (root.parent_run_id, model.parent_run_id, tool.parent_run_id) == (None, root.id, root.id)
    assert root.trace_id == model.trace_id == tool.trace_id
    assert (main_text(root.inputs), main_text(root.outputs)) == (QUESTION, ANSWER)
    assert (root.metadata["thread_id"], root.tags, root.status) == ("t1", ["shop"], "success")
    assert messages_in(model.inputs) == [{"role": "user", "content": QUESTION}]
    assert messages_in(model.outputs) == [{"role": "assistant", "content": ANSWER}]
    assert (model.run_type, model.prompt_tokens, model.completion_tokens) == ("llm", 7, 3)
    assert "no such order" in tool.error
    return runs


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("way", INFO_CHANGES)
def test_every_way_of_sending(server, sent, way, prefix):
    sdk, cases = sent
    relay, project = cases[way, prefix]
    tool = assert_turn_is_stored(server, project)["look_up"]

    # Each SDK has its own way with a lone surrogate and with NaN.
    oddities = tool.inputs["oddities"]
    assert (oddities["nul"], oddities["zh"], float(oddities["huge"])) == ("a\0b", "退款", 1e30)
    assert oddities["half"] in ("ab", "a\ufffdb")
    assert oddities["nan"] in (None, "NaN")

    is_js = sdk == "js"
    posts = {(path, encoding) for method, path, encoding, *_ in relay.seen if method == "POST"}
    assert {status for *_, status in relay.seen} == {202}
    if way == "single":
        assert posts == {(f"{prefix}/runs", None)}
        assert "PATCH" in {method for method, *_ in relay.seen}
    elif way == "batch":
        assert posts == {(f"{prefix}/runs/batch", None)}
    elif way == "plain":
        assert posts == {(f"{prefix}/runs/multipart", None)}
        assert any(chunked for *_, chunked, _ in relay.seen) is is_js
    else:
        # Node has zstd from version 22.15.
        assert posts & {(f"{prefix}/runs/multipart", name) for name in ("zstd", "gzip")}

    # Python sends no attachments in JSON, and JS drops them when it merges a post with its patch.
    if way in ("plain", "compressed") or (is_js and way == "single"):
        link = server.client().read_run(tool.id).attachments["receipt"]
        assert (link["mime_type"], link["reader"].read()) == ("image/png", b"\x89PNG\r\n\0")


@pytest.mark.parametrize("sdk", SDKS)
def test_the_endpoint_and_the_key_are_all_it_takes(server, run_app, sdk):
    project = f"客服 {uuid.uuid4()}"
    run_app(sdk, LANGSMITH_PROJECT=project)
    assert_turn_is_stored(server, project)


def test_the_python_sdk_in_its_opentelemetry_mode(server, run_app):
    project = str(uuid.uuid4())
    run_app("python", LANGSMITH_PROJECT=project, LANGSMITH_TRACING_MODE="otel")
    runs = assert_turn_is_stored(server, project)
    assert runs["model"].outputs["messages"] == [{"role": "assistant", "content": ANSWER}]


async def test_the_async_client(server):
    id, project = uuid.uuid4(), str(uuid.uuid4())
    async with AsyncClient(api_url=server.url, api_key=server.key) as client:
        await client.create_run("ask", {"question": QUESTION}, "chain", id=id, project_name=project)
        await client.update_run(id, outputs={"answer": ANSWER}, end_time=datetime.now(UTC))
        run = await client.read_run(id)
    assert (run.inputs, run.outputs) == ({"question": QUESTION}, {"answer": ANSWER})
    assert (run.trace_id, run.status) == (id, "success")


def test_feedback_inside_multipart(server):
    client, id, project_id = server.client(), uuid.uuid4(), server.new_project()["id"]
    client.create_feedback(
        id, "liked", score=True, comment="好\0", trace_id=id, session_id=project_id
    )
    client.flush()
    [feedback] = client.list_feedback(run_ids=[id])
    assert (feedback.key, feedback.score, feedback.comment) == ("liked", 1, "好\ufffd")


@pytest.mark.parametrize(
    ("path", "compression", "headers", "project"),
    [
        ("/v1/traces", Compression.Gzip, {"Langsmith-Project": "café"}, "café"),
        (
            "/otel/v1/traces",
            Compression.NoCompression,
            {"Langsmith-Project": "客服".encode().decode("latin-1")},
            "客服",
        ),
        (
            "/api/v1/otel/v1/traces",
            Compression.Gzip,
            {"Langsmith-Agent-Id": "helper", "Langsmith-Agent-Environment": "STAGING"},
            "helper-staging",
        ),
    ],
)
def test_opentelemetrys_exporter(server, path, compression, headers, project):
    provider = TracerProvider()
    exporter = OTLPSpanExporter(
        server.url + path, headers=headers | {"x-api-key": server.key}, compression=compression
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    odd = {"nul": "a\0b", "nan": float("nan"), "huge": 2**63 - 1}
    with tracer.start_as_current_span("support", attributes={"input.value": QUESTION} | odd) as top:
        with contextlib.suppress(LookupError), tracer.start_as_current_span("look_up"):
            raise LookupError("no such order")
        top.set_attribute("output.value", ANSWER)
    provider.shutdown()

    runs = {run.name: run for run in server.client().list_runs(project_name=project)}
    root, child = runs["support"], runs["look_up"]
    assert (root.inputs, root.outputs) == ({"input": QUESTION}, {"output": ANSWER})
    assert root.metadata.items() >= (odd | {"nan": "NaN"}).items()
    assert (root.trace_id.int, child.parent_run_id) == (top.get_span_context().trace_id, root.id)
    assert child.error.startswith("LookupError: no such order")


@pytest.mark.parametrize("media_type", ["application/x-protobuf", "application/json"])
@pytest.mark.parametrize(
    ("key", "code", "words"), [({}, 400, "Not|JSON"), ({"x-api-key": ""}, 401, "key")]
)
def test_an_otlp_error_is_a_status_in_the_requests_encoding(server, media_type, key, code, words):
    headers = {"content-type": media_type} | key
    reply = server.request("POST", "/otel/v1/traces", data=b"no spans", headers=headers)
    assert (reply.status_code, reply.headers["content-type"]) == (code, media_type)
    is_json = "json" in media_type
    status = (
        json_format.Parse(reply.text, Status()) if is_json else Status.FromString(reply.content)
    )
    assert re.search(words, status.message)
