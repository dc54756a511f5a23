import json
import os
import subprocess
import sys

import pytest
from aiohttp import web
from pydantic import ValidationError

from tests.connectors.pair import ROUTE
from tests.connectors.proxy import KEY
from tests.rig import CHOICE, NOUL, SCORE
from tracejudge.connectors.editing import Change

WORKSPACE = "3f0c6f4e-9d1b-4f55-8a36-2d7b1c9e5a10"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("https://api.smith.langchain.com/", "https://api.smith.langchain.com"),
        ("https://eu.api.smith.langchain.com", "https://eu.api.smith.langchain.com"),
        ("https://smith.langchain.com/o/1/projects?x=1", "https://api.smith.langchain.com"),
        ("https://eu.smith.langchain.com", "https://eu.api.smith.langchain.com"),
        (" http://smith.internal:1980/api/v1/ ", "http://smith.internal:1980"),
        ("https://example.com/langsmith/api", "https://example.com/langsmith"),
        ("http://api", "http://api"),
    ],
)
def test_an_address_is_taken_as_people_have_it(given, meant):
    assert Change(url=given).url == meant


@pytest.mark.parametrize(
    "url", ["http://169.254.169.254", "http://[fe80::1]", "https://me:pw@example.com", "ftp://x"]
)
def test_an_address_that_may_not_be_called_is_refused_before_any_call(url):
    with pytest.raises(ValidationError, match=r"link-local|must look like"):
        Change(url=url)


def refusal(pair, method, path, body, key=None):
    reply = pair.near.server.request(method, path, json=body, headers=key and {"x-api-key": key})
    return reply.status_code, reply.json()["detail"]


def test_mistakes_are_named_and_nothing_is_saved(pair):
    def why(**fields):
        return refusal(pair, "POST", ROUTE, pair.body(**fields))[1]

    name = pair.far.project["name"]
    assert why(api_key="lsv2_wrong") == "LangSmith answered 401. The key is wrong or has expired."
    assert f"Did you mean '{name}'" in why(far_project=name[:-1])
    assert "400 days" in why(since="2020-01-01T00:00:00Z")
    assert "prefix" in why(prefix="two words")
    near, own = pair.near.server, pair.near.project["name"]
    assert "this very server" in why(url=near.url, api_key=near.key, far_project=own)

    elsewhere = f"{pair.proxy.url}/elsewhere"
    pair.proxy.intercept = lambda _: web.Response(status=307, headers={"Location": elsewhere})
    assert "not followed" in why()
    assert pair.proxy.sent("GET", "/elsewhere") == []
    pair.proxy.intercept = lambda _: web.json_response({"detail": f"Bad {KEY}"}, status=400)
    assert why() == "LangSmith answered 400. Bad …"
    pair.proxy.intercept = lambda _: web.Response(status=429, headers={"Retry-After": "600"})
    assert "asked for a pause" in why()
    assert near.call("GET", ROUTE) == []


def test_the_key_is_sealed_and_stays_with_its_address(pair):
    near = pair.near.server
    link = pair.attach(far_project=pair.far.project["id"], workspace_id=WORKSPACE, paused=True)
    path = f"{ROUTE}/{link['id']}"
    assert {call.headers["x-tenant-id"] for call in pair.proxy.calls} == {WORKSPACE}
    assert KEY not in json.dumps([link, near.call("GET", ROUTE)])
    assert not any(KEY.encode() in file.read_bytes() for file in near.data_dir.glob("*.db*"))
    assert refusal(pair, "POST", ROUTE, pair.body(project="second"))[0] == 409

    moved = {"url": f"{pair.proxy.url}/moved"}
    assert "give the key again" in refusal(pair, "PATCH", path, moved)[1]
    assert pair.proxy.sent("GET", "/moved") == []

    member = near.call("POST", "/api/v1/keys", {"name": "m", "role": "member"})["key"]
    for change in (moved | {"api_key": KEY}, {"write_back": True}):
        assert refusal(pair, "PATCH", path, change, member)[0] == 403
    assert refusal(pair, "POST", ROUTE, pair.body(), member)[0] == 403
    assert near.request("PATCH", path, json={"paused": False}, headers={"x-api-key": member}).ok


def hosted_rule(name, structured=None, **fields):
    evaluators = structured and [{"structured": structured}]
    return {"display_name": name, "sampling_rate": 1, "evaluators": evaluators} | fields


def test_rules_are_copied_paused_and_the_others_are_listed(pair):
    far, questions = pair.far, {"upset": NOUL, "topic": CHOICE}
    secret = {"model_headers": {"X-Key": "theirs"}}
    far.rule(display_name="Checks", questions=questions, sampling_rate=0.25, **secret)
    far.thread_rule(display_name="Threads", questions={"solved": NOUL})
    far.rule(display_name="Mood", questions={"mood": SCORE})
    jev = {"kwargs": {"model": "jev-latest"}, "id": ["typesafe"]}
    pair.proxy.more_rules = [
        hosted_rule("Spelt out", {"model": jev, "questions": {"mood": SCORE}}, webhooks=[{}]),
        hosted_rule("Trajectory", {"questions": questions}, group_by="TRAJECTORY_ID"),
        hosted_rule("Chat model", {"model": {"kwargs": {"model": "gpt-5"}}, "schema": {}}),
        hosted_rule("Code", code_evaluators=[{"code": "pass"}]),
    ]
    pair.attach()

    def own_rules():
        return pair.near.server.call("GET", "/runs/rules", session_id=pair.near.project["id"])

    offered = pair.on("POST", "/copy-rules", dry_run=True)
    assert [each["outcome"] for each in offered].count("copyable") == 3
    assert own_rules() == []
    copies = pair.on("POST", "/copy-rules", dry_run=False)
    assert {c["name"]: c["notes"][0] for c in copies if c["outcome"] == "not_copied"} == {
        "Mood": "LangSmith does not give the options or levels of the question 'mood'.",
        "Trajectory": "It groups runs by trajectory_id. A rule here judges runs or threads.",
        "Chat model": "It asks a language model. Only decision-model rules are copied.",
        "Code": "It has a code evaluator. Only decision-model rules are copied.",
    }
    here = {rule["display_name"]: rule for rule in own_rules()}
    assert {name: rule["is_enabled"] for name, rule in here.items()} == dict.fromkeys(
        ("Checks", "Threads", "Spelt out"), False
    )
    there = far.server.call("GET", "/runs/rules", session_id=far.project["id"])
    for original in (rule for rule in there if rule["display_name"] in here):
        for name in ("filter", "sampling_rate", "group_by", "evaluators"):
            assert here[original["display_name"]][name] == original[name]
    assert here["Spelt out"]["evaluators"][0]["structured"]["model"] == {"model": "jev-latest"}
    assert "copied" not in {c["outcome"] for c in pair.on("POST", "/copy-rules", dry_run=False)}


def test_the_command_attaches_changes_shows_and_detaches(pair):
    near, name = pair.near.server, pair.far.project["name"]
    pair.far.rule(display_name="Checks", sampling_rate=0)
    pair.far.run()

    def attach(*arguments, key=""):
        env = {"TRACEJUDGE_URL": near.url, "TRACEJUDGE_API_KEY": near.key, "LANGSMITH_API_KEY": KEY}
        command = [sys.executable, "-m", "tracejudge", "attach", *arguments]
        return subprocess.run(
            command, env=os.environ | env, input=key, capture_output=True, text=True
        )

    assert attach(name, "--url", pair.proxy.url).returncode == 2
    assert pair.proxy.calls == []
    said = attach(name, "--url", pair.proxy.url, "--since", "1h", key=KEY).stdout
    assert "Write-back is off" in said
    assert "Rule 'Checks': can be copied." in said

    done = attach(
        name, "--since", "1h", "--copy-rules", "--write-back", "--prefix", "tj_", "--json"
    )
    pair.link = json.loads(done.stdout)
    assert (pair.link["write_back"], pair.link["rules"][0]["outcome"]) == (True, "copied")
    pair.wait_for(runs_read=1)
    assert "Runs: 1 read" in attach().stdout
    assert attach(name, "--detach").stdout == "Detached.\n"
    assert near.call("GET", ROUTE) == []
