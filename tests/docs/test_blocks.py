"""Every fenced block of every page is run as it is written, or compared with the real thing.

A reader follows each page's shell, Python and YAML by itself. A page's story, if it has one,
adds what the prose tells the reader to have, tries the samples, and checks what came of it all.
"""

import json
import re
import uuid
from urllib.parse import urlsplit

import pytest

from tests import needs
from tests.docs import manual
from tests.docs.reader import Reader, assert_like
from tests.loopback_chat import ON_ITS_WAY, loopback_chat
from tests.rig import CHOICE, NOUL, Rig
from tests.servers import eventually
from tracejudge.domain import filters
from tracejudge.judges.keys import operator_hosts

# By page, and the words that a block begins with.
NOT_RUN = {
    ("README.md", "make demo"): "tests/test_install.py runs the demo, and .ci/run runs `make test`",
    ("docs/getting-started.md", "python3 -m venv"): "tests/test_install.py installs it",
    ("docs/deployment.md", "docker build"): "Needs a Docker daemon. No test covers it.",
    ("docs/deployment.md", "docker compose"): "Needs a Docker daemon. No test covers it.",
    ("docs/reference/metrics.md", "scrape_configs"): (
        "Needs Prometheus. tests/operations/test_monitoring.py scrapes with that key."
    ),
    ("CONTRIBUTING.md", "python -m venv /tmp/st"): (
        "Needs root and Schemathesis. tests/guards/test_fuzzing.py is its quick form."
    ),
    ("docs/architecture.md", "request ─▶"): "A diagram",
    ("docs/learning.md", "state ─▶"): "A diagram",
}
STORIES = {}


def story(page):
    return lambda function: STORIES.setdefault(page, function)


def to_run(page):
    excused = tuple(start for where, start in NOT_RUN if where == page)
    return [block for block in manual.blocks(page) if not block.text.startswith(excused)]


@pytest.mark.parametrize("page", [page for page in manual.PAGES if to_run(page)])
def test_a_reader_can_follow(page, request, own_server, jev, receiver, tmp_path):
    reader = Reader(to_run(page), tmp_path, own_server, jev, receiver)
    start_afresh(reader)
    if page in STORIES:
        STORIES[page](reader, request)
    reader.finish()


def test_each_excuse_and_story_is_still_needed():
    for (page, start), reason in NOT_RUN.items():
        assert sum(block.text.startswith(start) for block in manual.blocks(page)) == 1, start
        assert all((manual.ROOT / name).exists() for name in re.findall(r"tests/\S+", reason))
    assert all(map(to_run, STORIES))


def start_afresh(reader):
    for kind in ("connections", "sessions", "datasets"):
        for each in reader.server.call("GET", f"/api/v1/{kind}"):
            assert reader.server.request("DELETE", f"/api/v1/{kind}/{each['id']}").ok
    reader.apply("{evaluators: {}, queues: [], destinations: []}", prune=True)
    reader.jev.requests.clear()
    reader.receiver.requests.clear()


def project(reader, name="support-bot", server=None):
    """A rig on the project of that name, which is made if need be."""
    rig = Rig(server or reader.server, reader.jev)
    rig.project = rig.server.call("POST", "/sessions", {"name": name}, upsert=True)
    reader.env["PROJECT_ID"] = rig.project["id"]
    return rig


def runs_in(rig, **query):
    return rig.server.call("POST", "/runs/query", {"session": [rig.project["id"]]} | query)["runs"]


def keys_of(feedback):
    return sorted(entry["key"] for entry in feedback)


def received(reader, key):
    def first():
        return next((each for each in reader.receiver.requests if key in each.json), None)

    return eventually(first, 120)


def state_of(rig, **fields):
    """What a rule with these fields would give the judge, for the latest run."""
    body = rig.rule_body(**{"prompt": [], "variable_mapping": {}} | fields) | {"ask_judge": False}
    return rig.server.call("POST", "/runs/rules/preview", body)["samples"][0]["state"]


@story("README.md")
def the_evaluator_judges_the_trace(reader, _):
    reader.finish()
    assert keys_of(project(reader, "my-bot").wait_for_feedback(2, 120)) == ["refused", "topic"]


@story("examples/README.md")
def the_agent_is_judged(reader, _):
    needs.module("langgraph", "examples")
    (reader.folder / "examples").symlink_to(manual.ROOT / "examples")
    with loopback_chat() as reader.env["MODEL_URL"]:
        assert ON_ITS_WAY in reader.through("python examples/")
    assert project(reader, "examples").wait_for_feedback(2, 120, key="topic")


@story("docs/getting-started.md")
def the_agent_is_watched(reader, _):
    reader.through("python agent.py")
    rig = project(reader)
    assert len(rig.wait_for_feedback(24, 120, key="personal_data")) == 24

    reader.through("apply alerts.yaml")
    # The smallest model sees no leak, so this stands in for the default one's answer.
    answer = {"key": "personal_data", "score": 0.9, "feedback_source": {"type": "model"}}
    rig.server.call("POST", "/feedback", answer | {"run_id": runs_in(rig)[0]["id"]})
    notice = received(reader, "alert_rule_name").json
    assert (notice["alert_rule_name"], notice["status"]) == ("Personal data leaked", "firing")
    assert rig.wait_for_feedback(24, 120, key="frustration")

    reader.finish()
    rig.run("Who is my courier?", outputs={"output": "Ann, on 212-555-0199."})
    eventually(lambda: "Ann, on 212-555-0199." in rig.states, 120)
    assert reader.jev.requests[-1].headers["authorization"] == "Bearer ITS_KEY"


@story("docs/evaluators.md")
def the_experiment_is_judged(reader, _):
    reader.finish()
    (dataset,) = reader.server.call("GET", "/datasets", name="capitals")
    path = f"/datasets/{dataset['id']}/experiments"
    eventually(lambda: '"correct"' in json.dumps(reader.server.call("GET", path)), 120)


@story("docs/judges.md")
def the_sdk_gets_an_answer(reader, _):
    assert re.search(r"noul=0\.\d", reader.through("TypeSafeClient"))


@story("docs/configuration.md")
def the_key_is_made_and_the_secret_tied(reader, request):
    assert json.loads(reader.through("/keys"))["role"] == "ingest"
    reader.through(ties := "TRACEJUDGE_SECRET_HOSTS")
    request.getfixturevalue("monkeypatch").setenv(ties, reader.env[ties])
    assert operator_hosts("BOX_KEY") == ("gpu-box:8000", "spare-box")


@story("docs/langsmith.md")
def traces_come_in_each_way(reader, request):
    hosted = project(reader, server=request.getfixturevalue("server"))
    reader.stand_ins["https://api.smith.langchain.com"] = hosted.server.url
    reader.stand_ins["HOSTED_KEY"] = hosted.server.key
    exported = hosted.run()

    # With this variable the SDK also calls its default host, which only code can prevent:
    # tests/connectors/test_replicas.py sends traces that way.
    before = reader.env
    reader.through("LANGSMITH_RUNS_ENDPOINTS")
    both = [{"api_url": s.url, "api_key": s.key} for s in (hosted.server, reader.server)]
    assert json.loads(reader.env["LANGSMITH_RUNS_ENDPOINTS"]) == both
    reader.env = before

    reader.through("tracejudge import")
    here = project(reader)
    assert [run["id"] for run in runs_in(here)] == [exported["id"]]

    here.rule()
    followed = hosted.run()
    reader.finish()
    assert keys_of(hosted.wait_for_feedback(1, 60, run=followed["id"])) == ["tj_upset"]


@story("docs/deployment.md")
def the_installation_is_restored_and_moved(reader, request):
    needs.program("openssl")
    reader.through("tracejudge restore")
    assert (reader.folder / "restored" / "tracejudge.db").exists()
    assert len(re.findall(r"=[0-9a-f]{64}\n", (reader.folder / ".env").read_text())) == 4

    needs.program("createdb")
    url = reader.stand_ins["postgresql://user@host"] = request.getfixturevalue("postgres_url")
    parts = urlsplit(url)
    reader.env |= {"PGHOST": parts.hostname, "PGPORT": str(parts.port), "PGUSER": parts.username}


@story("docs/reference/api.md")
def the_requests_have_a_project(reader, _):
    project(reader)


@story("docs/reference/commands.md")
def the_rows_are_judged(reader, _):
    printed = reader.through("tracejudge judge").splitlines()
    for sample, real in zip(reader.sample('"answers"').splitlines(), printed, strict=True):
        assert_like(json.loads(sample), json.loads(real))

    for name, first in (("labelled.csv", 0), ("test.csv", 100)):
        rows = (f"Pay bill {n},yes\nShip box {n},no\n" for n in range(first, first + 11))
        (reader.folder / name).write_text("state,label\n" + "".join(rows))
    assert 0 <= float(reader.through("tracejudge.learn").splitlines()[-1]) <= 1


@story("docs/reference/labels.md")
def the_labels_reach_the_report_card(reader, _):
    rig = project(reader)
    rule = rig.rule(questions={"topic": CHOICE})
    run, in_file = rig.run(), rig.run()
    rig.wait_for_feedback(2)
    reader.env |= {"RULE_ID": rule["id"], "RUN_ID": run["id"]}
    reader.stand_ins["0b6e7c1e-5d0a-4d43-9a53-6f1b2c3d4e5f"] = in_file["id"]

    reader.through("create_feedback")
    receipt, _ = json.JSONDecoder().raw_decode(reader.through("@labels.csv"))
    assert receipt["problems"] == []
    of_answers, of_labels = reader.sample("feedback_kind:label").splitlines()
    assert len(runs_in(rig, filter=of_labels)) == 2
    answers = [each for each in rig.feedback() if each["feedback_source"]["type"] == "auto_eval"]
    said_billing = {each["run_id"] for each in answers if each["value"] == "billing"}
    assert {run["id"] for run in runs_in(rig, filter=of_answers)} == said_billing


@story("docs/reference/security.md")
def a_deletion_names_the_copies(reader, _):
    rig = project(reader)
    run = rig.run()
    dataset = rig.server.call("POST", "/datasets", {"name": "regressions"})
    example = {"dataset_id": dataset["id"], "source_run_id": run["id"], "use_source_run_io": True}
    rig.server.call("POST", "/examples", example)

    sample = json.loads(reader.sample("copied_examples"))
    assert_like(sample, rig.server.call("POST", "/runs/delete", {"trace_ids": [run["id"]]}))


@story("docs/reference/syntax.md")
def the_filters_parse_and_the_states_render(reader, _):
    function_style, search_bar = reader.sample("run_type:llm").splitlines()
    assert filters.parse(function_style) == filters.parse(search_bar)
    assert all(map(filters.parse, reader.sample("metadata.user.plan").splitlines()))

    rig = project(reader)
    asked = [{"role": "system", "content": "Be brief."}]
    asked.append({"role": "user", "content": "Where is my order?"})
    call = {"id": "c", "function": {"name": "find_order", "arguments": '{"id": 7}'}}
    said = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "shipped"},
        {"role": "assistant", "content": "It has shipped."},
    ]
    root = rig.new_run(inputs={"messages": asked}, outputs={"messages": said, "answer": "Sent."})
    found = {"documents": [{"page_content": "Order 7 left."}]}
    tool = rig.new_run("7", parent=root, run_type="tool", name="find_order")
    rig.send(root, tool, rig.new_run(parent=root, run_type="retriever", outputs=found))

    state = state_of(rig, **json.loads(reader.sample("variable_mapping")))
    assert state == "Sources:\nOrder 7 left.\n\nQuestion: Where is my order?\nAnswer: Sent."
    assert state_of(rig).split() == reader.sample("System: Be brief.").split()
    state = state_of(rig, prompt=[["human", reader.sample("{{#children.tool}}")]])
    assert state.startswith("find_order was asked")
    assert "No tool" not in state


SEND_WITH_THE_SDK = "from langsmith import traceable; traceable(lambda: 1, name='sdk')()"
SEND_A_SPAN = """
import sys
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export

provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("manual").start_span("otlp", attributes=%r).end()
"""


@story("docs/reference/traces.md")
def traces_arrive_as_described(reader, _):
    reader.through("LANGSMITH_PROJECT")
    reader.through("OTEL_EXPORTER")
    asked = [{"type": "text", "content": "Where is my order?"}]
    asked.append({"type": "uri", "modality": "image", "uri": "parcel.png"})
    called = [{"type": "tool_call", "id": "c1", "name": "look_up", "arguments": "{}"}]
    attributes = {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": asked}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": called}]),
    }
    reader.python(SEND_WITH_THE_SDK + SEND_A_SPAN % attributes)
    runs = {run["name"]: run for run in runs_in(project(reader, "support"))}
    assert runs.keys() == {"sdk", "otlp"}
    assert json.loads(reader.sample('"tool_calls"')).items() <= runs["otlp"].items()

    for start in ("input,output", '{"id": "chat-17"'):
        rig = project(reader, name := str(uuid.uuid4()))
        rig.server.request("POST", "/imports", data=reader.sample(start), params={"project": name})
        (run,) = runs_in(rig)
        assert (run["extra"]["metadata"]["plan"], run["thread_id"] is None) == ("free", False)


@story("docs/reference/webhooks.md")
def the_payloads_are_real_and_signed(reader, _):
    rig = project(reader)
    rig.rule(questions={"personal_data": NOUL})
    reader.apply("""
        destinations: [{name: hook, url: "${URL}"}]
        automations:
          - {name: Leaks, project: support-bot, filter: "feedback.personal_data:*",
             actions: {webhooks: hook}}
        alerts:
          - {name: Any, project: support-bot, attribute: run_count, threshold: 1,
             window_seconds: 2, destinations: hook}
    """)
    rig.run()

    sample, notice = json.loads(reader.sample("firing_id")), received(reader, "firing_id")
    assert_like(sample, notice.json)
    assert sample.keys() == notice.json.keys()
    assert_like(json.loads(reader.sample('"runs"')), received(reader, "runs").json)

    (hook,) = (each for each in rig.server.call("GET", "/destinations") if each["name"] == "hook")
    secret = rig.server.call("GET", f"/destinations/{hook['id']}/signing-secret")["signing_secret"]
    exec(reader.sample("standardwebhooks"), names := {})
    assert names["read"](notice.body, notice.headers, secret) == notice.json


@story("docs/reference/yaml.md")
def there_is_something_to_export(reader, _):
    project(reader).rule()
    reader.through("tracejudge export")
    assert "upset" in (reader.folder / "evaluators.yaml").read_text()
