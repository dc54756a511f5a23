"""The manual's limits are true, and what is past one is refused with little memory and CPU time."""

import gzip
import json
import re
import resource
from pathlib import Path
from pkgutil import resolve_name

import pytest
import zstandard

from tests import needs
from tests.ingest.wire import MULTIPART, PROTOBUF, export, multipart, new_id, span
from tests.loopback_jev import LoopbackJev
from tests.rig import NOUL, Rig
from tests.servers import Server

MIB = 2**20
CONSTANTS = {
    "A request, as sent": "api.ingest:BODY_LIMIT",
    "A compressed request": "api.ingest:THINNED_LIMIT",
    "One value": "ingest.oversize:MAX_PIECE_BYTES",
    "Spans, posts": "ingest.values:MAX_RECORDS",
    "Resource attributes": "ingest.otlp:MAX_REPEATED_BYTES",
    "Accepted and not": "api.ingest:MOST_WAITING_BYTES",
    "Runs in a trace": "store.tracing.trace_sizes:MAX_RUNS",
    "Roots that": "store.tracing.trace_sizes:ROOM_FOR_ROOTS",
    "Characters in the name": "ingest.values:MAX_NAME_LENGTH store.tracing.ingest:MAX_TAG_LENGTH",
    "Characters in a feedback key": "domain.feedback:MAX_KEY_LENGTH",
    "Levels of nesting": "ingest.values:MAX_DEPTH",
    "Keys and values": "ingest.values:MAX_VALUES",
    "Characters in a filter": "domain.filters.parsing:MAX_LENGTH",
    "Levels in a filter": "domain.filters.builder:MAX_DEPTH",
    "Comparisons in": "domain.filters.builder:MAX_COMPARISONS",
    "Values in a filter": "domain.filters.builder:MAX_VALUES",
    "Characters in a pattern": "domain.filters.builder:MAX_PATTERN_LENGTH",
    "Questions": "domain.evaluators:MAX_QUESTIONS api.systemone:MOST_QUESTIONS",
    "Options of": "judges.remote.endpoints:_COMPATIBLE.limits.options",
    "Levels of a score": "judges.remote.endpoints:_COMPATIBLE.limits.levels",
    "Characters in a template": "domain.state.template:MAX_TEMPLATE_LENGTH",
    "Sections inside": "domain.state.syntax:MAX_NESTING",
    "Steps in": "domain.state.paths:MAX_STEPS",
    "Characters that a template": "domain.state.rendering:MAX_LENGTH",
    "Parts that": "domain.state.rendering:MAX_PARTS",
    "A judge's reply": "outbound.client:REPLY_LIMIT",
    "Requests to": "api.systemone:MOST_WAITING",
    "Characters in one imported": "ingest.tables:LONGEST_ROW",
    "Imports at once": "ingest.importing:MOST_AT_ONCE",
    "Seconds of pause": "ingest.importing:STALL_SECONDS",
    "A file of labels": "rules.reports.uploads:MAX_MIB",
    "Rows in a file": "rules.reports.uploads:MAX_ROWS",
    "A manifest": "manifests.reading:MAX_BYTES",
    "Levels in a manifest": "manifests.reading:MAX_DEPTH",
    "Values in a manifest": "manifests.reading:MAX_VALUES",
    "A body": "api.bodies:DEFAULT_LIMIT api.systemone:BODY_LIMIT",
    "A page of": "api.routing:MAX_PAGE",
    "Items added": "api.review.common:MOST_AT_ONCE",
    "Destinations of": "domain.automations:MAX_DESTINATIONS domain.alerts:MAX_DESTINATIONS",
    "Alerts in": "alerts.editing:MAX_ALERTS",
    "A form": "web.gate:MAX_BODY_MIB",
    "Fields in": "web.gate:MAX_FIELDS",
    "Failed sign-ins": "access.guesses:MOST_SIGN_IN_FAILURES",
    "Different short keys": "access.guesses:MOST_SHORT_KEYS",
    "Seconds for which": "access.guesses:WINDOW_SECONDS",
}


def test_the_table_gives_the_figures_in_the_code():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
    rows = re.findall(r"^\| (.*?) \| ([\d,]+)( MiB?)? \|", page, re.MULTILINE)
    for (limit, figure, unit), (start, names) in zip(rows, CONSTANTS.items(), strict=True):
        assert limit.startswith(start)
        for name in names.split():
            scale = MIB if unit and not name.endswith("_MIB") else 1
            assert int(figure.replace(",", "")) * scale == resolve_name(f"tracejudge.{name}"), limit


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A server that dies past 768 MiB, or a minute of CPU time for all of these tests."""
    needs.require(hasattr(resource, "prlimit"), "needs Linux's prlimit")
    with Server(tmp_path_factory.mktemp("capped") / "data") as server, LoopbackJev() as jev:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (768 * MIB,) * 2)
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (60, 60))
        yield server, jev
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def rig(capped):
    return Rig(*capped)


def post(rig, path, *pieces, content_type="application/json"):
    """Compressed frame by frame, so that a piece which repeats is cheap to send."""
    frames = {piece: zstandard.compress(piece, 1) for piece in set(pieces)}
    headers = {"content-encoding": "zstd", "content-type": content_type}
    headers["langsmith-project"] = rig.project["name"]
    return rig.server.request("POST", path, data=b"".join(map(frames.get, pieces)), headers=headers)


def names_in(rig):
    found = rig.server.call(
        "POST", "/runs/query", {"session": [rig.project["id"]], "select": ["name"]}
    )
    return sorted(run["name"] for run in found["runs"])


@pytest.mark.parametrize(
    ("path", "content_type"),
    [
        ("/runs/multipart", MULTIPART),
        ("/runs/batch", "application/json"),
        ("/v1/traces", PROTOBUF),
        ("/v1/systemone", "application/json"),
        ("/datasets", "application/json"),
        ("/manifest", "application/yaml"),
    ],
)
def test_ten_gibibytes_in_a_small_request(rig, path, content_type):
    reply = post(rig, path, *[bytes(8 * MIB)] * 1280, content_type=content_type)
    assert (reply.status_code, "over the limit of" in reply.text) == (413, True)


@pytest.mark.parametrize("path", ["/runs/batch", "/v1/traces", "/datasets"])
def test_json_that_would_take_gigabytes(rig, path):
    reply = post(rig, path, b'{"post": [', *[b"{}," * MIB] * 10, b"{}]}")
    assert (reply.status_code, "10,000,000 keys and values" in reply.text) == (413, True)


def test_too_many_records(rig):
    assert "200,000 runs" in post(rig, "/runs/batch", b'{"post": [%s0]}' % (b"0," * 200_000)).text
    parts = b"--BOUNDARY\r\n" * 200_002
    assert "200,000 parts" in post(rig, "/runs/multipart", parts, content_type=MULTIPART).text


def test_deep_nesting_is_kept_as_text(rig):
    body = json.dumps({"post": [rig.new_run(inputs={"deep": "HERE"})]}).encode()
    assert post(rig, "/runs/batch", body.replace(b'"HERE"', b"[" * 10**5 + b"]" * 10**5)).ok
    assert names_in(rig) == ["bot"]


def three_runs(rig, route, huge):
    """The path, content type and body. The middle run holds `huge`."""
    texts = {"first": 'a "quoted" \\', "huge": huge, "last": "z"}
    runs = [rig.new_run(text, name=name) for name, text in texts.items()]
    if route == "batch":
        return "/runs/batch", "application/json", json.dumps({"post": runs}).encode()
    if route == "multipart":
        parts = [(f"post.{run['id']}.inputs", run.pop("inputs")) for run in runs]
        parts += [(f"post.{run['id']}", run) for run in runs]
        return "/runs/multipart", MULTIPART, multipart(*parts)
    trace = bytes.fromhex(new_id().replace("-", ""))
    if route == "protobuf":
        spans = (
            span({"input.value": text}, name=name, trace_id=trace, span_id=name.encode().zfill(8))
            for name, text in texts.items()
        )
        return "/v1/traces", PROTOBUF, export(*spans).SerializeToString()
    spans = [
        {"traceId": trace.hex(), "spanId": name.encode().zfill(8).hex(), "name": name}
        | {"attributes": [{"key": "input.value", "value": {"stringValue": text}}]}
        for name, text in texts.items()
    ]
    request = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    return "/v1/traces", "application/json", json.dumps(request).encode()


@pytest.mark.parametrize("route", ["multipart", "batch", "protobuf", "otlp-json"])
def test_one_huge_run_does_not_cost_its_batch(rig, route):
    if route == "protobuf":  # which gives each length ahead
        path, content_type, *pieces = three_runs(rig, route, "x" * 130 * MIB)
    else:
        path, content_type, body = three_runs(rig, route, "HERE")
        before, after = body.split(b"HERE")
        pieces = before, *[b"x" * (MIB - 3) + b'\\"'] * 130, after

    reply = post(rig, path, *pieces, content_type=content_type)

    assert reply.ok, reply.text
    assert b"holds a value of over 20 MiB" in reply.content
    assert names_in(rig) == ["first", "last"]


def test_a_run_with_too_many_values_is_rejected_alone_and_commas_in_text_are_no_values(rig):
    runs = {name: rig.new_run(name=name) for name in ("values", "text")}
    body = multipart(
        *((f"post.{run['id']}", run) for run in runs.values()),
        (f"post.{runs['values']['id']}.inputs", b"[%s0]" % (b"0," * 10**7)),
        (f"post.{runs['text']['id']}.inputs", b'"\\\\\\"%s"' % (b"," * (10**7 + 1))),
    )
    headers = {"content-encoding": "gzip", "content-type": MULTIPART}
    reply = rig.server.request(
        "POST", "/runs/multipart", data=gzip.compress(body, 1), headers=headers
    )
    assert [each["record"] for each in reply.json()["rejected"]] == [f"post.{runs['values']['id']}"]
    assert names_in(rig) == ["text"]


def test_a_full_trace_costs_no_other_trace(rig):
    root = rig.new_run()
    shared = {"trace_id": root["id"], "parent_run_id": root["id"], "session_id": rig.project["id"]}
    children = [shared | {"id": new_id()} for _ in range(25_001)]
    other = rig.new_run()

    reply = rig.server.call("POST", "/runs/batch", {"post": [*children, root, other]})

    reason = f"The trace {root['id']} is full: a trace can have 25,000 runs at most."
    assert reply == {"rejected": [{"record": f"run {children[-1]['id']}", "reason": reason}]}
    for run in (root, other):
        assert rig.server.call("GET", f"/runs/{run['id']}")["name"] == "bot"


ONE = 'eq(name, "a")'


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"filter": "not(" * 10_000 + ONE + ")" * 10_000}, "12 deep"),
        ({"filter": "-(" * 30_000 + "name:a" + ")" * 30_000}, "12 deep"),
        ({"filter": f"or({', '.join([ONE] * 201)})"}, "200 comparisons"),
        ({"filter": f"in(name, {json.dumps(list(map(str, range(2001))))})"}, "2,000 values"),
        ({"filter": "a" * 10**6}, "100,000"),
        ({"prompt": [["human", "{{text}}" * 10**5]]}, "100,000"),
        ({"prompt": [["human", "{{#text}}" * 5000 + "{{/text}}" * 5000]]}, "8"),
        ({"questions": {f"q{n}": NOUL for n in range(1001)}}, "1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_a_rule_past_a_limit(rig, fields, named):
    reply = rig.server.request("POST", "/runs/rules/decision-models", json=rig.rule_body(**fields))
    assert (reply.status_code, named in reply.text) == (422, True), reply.text[:300]


@pytest.mark.parametrize(
    ("template", "text", "named"),
    [
        ("{{text}}" * 10_000, "x" * MIB, "10,000,000"),
        ("{{#text}}" * 8 + "." + "{{/text}}" * 8, list(range(100)), "500,000"),
    ],
    ids=["characters", "parts"],
)
def test_a_template_that_expands_to_gigabytes(rig, template, text, named):
    rule = rig.rule(prompt=[["human", template]])
    assert named in str(rig.wait_until(rig.run(text), rule, "skipped"))


def test_a_manifest_whose_aliases_multiply(rig):
    lines = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 12)]
    reply = rig.server.request("POST", "/manifest", data="\n".join(lines))
    assert (reply.status_code, "aliases" in reply.text) == (422, True), reply.text
