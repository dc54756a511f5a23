"""Saving rules: through the SDK, and what is refused with which words."""

import json
import uuid

import pytest

from tests.loopback_jev import LoopbackJev
from tests.rig import NOUL, ONE_OF_EACH, Rig

HOSTED_SEMIF = {"model": "semif-qwen3.5-4b"}


@pytest.fixture
def rig(server):
    return Rig(server, None)


def body(rig, **fields):
    return rig.rule_body(provider="typesafe", **fields)


def choice(count):
    return {"type": "choice", "instructions": "?", "options": [f"o{n}" for n in range(count)]}


def score(count):
    return {"type": "score", "instructions": "?", "levels": [f"l{n}" for n in range(count)]}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_rule_is_created_listed_changed_and_deleted(rig):
    api = rig.server.langsmith()
    made = api.evaluators.create_decision_model(
        **body(rig, questions=ONE_OF_EACH, sampling_rate=0.5)
    )
    (listed,) = api.evaluators.list(session_id=rig.project["id"])
    (listed_v2,) = api.evaluators.list_v2(project_id=rig.project["id"])
    assert (listed.id, listed.sampling_rate, listed.is_enabled) == (made.id, 0.5, True)
    assert (listed_v2.id, listed_v2.project_id) == (made.id, rig.project["id"])

    rule = rig.on({"id": made.id})
    changed = rig.on(rule, "PATCH", body=rule | {"display_name": "renamed", "filter": None})
    assert (changed["display_name"], changed["filter"]) == ("renamed", None)
    assert (changed["evaluator_version"], changed["evaluators"]) == (1, rule["evaluators"])

    rig.on(rule, "DELETE")
    assert api.evaluators.list(session_id=rig.project["id"]) == []


def test_one_evaluator_serves_several_projects(rig):
    first, other = rig.rule(provider=None), rig.server.new_project()
    second = rig.server.langsmith().evaluators.create_rule(
        display_name="again",
        sampling_rate=1,
        session_id=other["id"],
        evaluator_id=first["evaluator_id"],
    )

    rig.on(first, "PATCH", body={"questions": ONE_OF_EACH})

    assert rig.on({"id": second.id})["evaluator_version"] == 2
    versions = rig.server.call("GET", f"/evaluators/{first['evaluator_id']}/versions")
    assert [list(version["questions"]) for version in versions] == [["upset"], list(ONE_OF_EACH)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "jev-latest", "questions": {"big": choice(256)}}, ["'big'", "255", "256"]),
        ({"model": "jev-latest", "questions": {"lone": choice(1)}}, ["'lone'", "2 to 255"]),
        ({"model": "jev-latest", "questions": {"fine": score(11)}}, ["'fine'", "2 to 10 levels"]),
        (HOSTED_SEMIF | {"questions": {"big": choice(17)}}, ["'big'", "2 to 16 options"]),
        (HOSTED_SEMIF | {"questions": {f"q{n}": NOUL for n in range(33)}}, ["'q32'", "32"]),
        ({"questions": {}}, ["questions", "at least 1"]),
        ({"questions": {"k" * 181: NOUL}}, ["180"]),
        ({"questions": {"q": NOUL | {"levels": ["a", "b"]}}}, ["questions.q", "`levels`"]),
        ({"questions": {"q": choice(2) | {"options": ["a", "a"]}}}, ["questions.q", "twice"]),
        ({"secret_name": "sk-pasted-key"}, ["secret's name"]),
        ({"model": "locl"}, ["locl", "local"]),
        ({"filter": "eq(nmae, 'x')"}, ["nmae", "name"]),
        ({"variable_mapping": {"text": "referenceOutput"}}, ["dataset"]),
        ({"sampling_rate": 25}, ["sampling_rate", "1"]),
        ({"idle_seconds": 5}, ["idle_seconds", "threads"]),
        ({"session_id": None}, ["project or a dataset"]),
        ({"backfil_from": "2027-01-01"}, ["backfil_from"]),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(rig, fields, words):
    reply = rig.server.request("POST", "/runs/rules/decision-models", json=body(rig, **fields))

    assert reply.status_code == 422
    for word in words:
        assert word in reply.json()["detail"]


def test_two_questions_with_one_name_are_refused(rig):
    text = json.dumps(body(rig, questions={"a": NOUL, "b": NOUL})).replace('"b"', '"a"')

    reply = rig.server.request(
        "POST",
        "/runs/rules/decision-models",
        data=text,
        headers={"content-type": "application/json"},
    )

    assert (reply.status_code, reply.json()["detail"][:27]) == (422, "The name 'a' is given twice")


def judge_of(rule):
    return rule["evaluators"][0]["structured"]["model"]


def test_moving_to_the_bundled_judge_leaves_the_endpoint_behind(rig):
    rule = rig.rule(base_url="http://127.0.0.1:9", model_headers={"x-key": "k"})
    path = f"/runs/rules/{rule['id']}"
    assert "base_url" in rig.server.request("PATCH", path, json={"model": "jev-1.14"}).text

    assert judge_of(rig.on(rule, "PATCH", body={"model": "local"})) == {"model": "local"}


def test_headers_do_not_follow_a_rule_to_another_endpoint(rig):
    with LoopbackJev() as jev:
        for name, url in (("first", "http://127.0.0.1:9"), ("second", jev.url)):
            rig.server.call(
                "PUT", f"/endpoints/{name}", {"preset": "vllm", "base_url": url, "model": "m"}
            )
        rule = rig.rule(provider=None, model="first", model_headers={"x-key": "for-first"})
        rig.on(rule, "PATCH", body={"model": "second"})
        rig.wait_until(rig.run(), rule, "done")

    assert "x-key" not in jev.requests[0].headers


@pytest.mark.parametrize(
    "change",
    [{"enabled": False}, {"webhooks": [{"url": "x"}]}, {"session_id": str(uuid.uuid4())}],
    ids=lambda change: next(iter(change)),
)
def test_a_change_that_would_be_ignored_is_refused(rig, change):
    rule = rig.rule(provider=None)

    reply = rig.server.request("PATCH", f"/runs/rules/{rule['id']}", json=change)

    assert (reply.status_code, next(iter(change)) in reply.text) == (422, True)


def test_a_refused_change_is_not_half_made_and_any_date_can_be_shown(rig):
    rig.run()
    rule = rig.rule(provider=None, is_enabled=False, backfill_from="0001-01-01T00:00:00+01:00")
    change = {"sampling_rate": 0.5, "backfill_from": "2020-01-01"}

    assert rig.server.request("PATCH", f"/runs/rules/{rule['id']}", json=change).status_code == 409

    assert rig.on(rule)["sampling_rate"] == 1
    assert rig.on(rule)["backfill_from"] == "1970-01-01T00:00:00Z"
