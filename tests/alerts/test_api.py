from urllib.parse import urlsplit

import pytest

from tests import loopback_jev
from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import CHOICE, NOUL, Rig, ago
from tests.servers import Server, eventually
from tests.web.browser import Visitor

LANGSMITH_RULE = {
    "name": "Errors",
    "description": "Call the platform team.",
    "type": "threshold",
    "attribute": "error_count",
    "aggregation": "sum",
    "operator": "gte",
    "threshold": 2,
    "window_minutes": 5,
    "filter": "",
}


@pytest.fixture
def path(server):
    return f"/api/v1/platform/alerts/{server.new_project()['id']}"


def test_an_alert_fires_once_and_recovers_once_across_a_crash(tmp_path):
    with Server(tmp_path / "data") as server, Receiver() as receiver, Receiver() as pager:
        rig = Rig(server, None)
        path = f"/platform/alerts/{rig.project['id']}"
        own = '{"team": "a", "project_name": "x", "text": "Triggered", "blocks": []}'
        config = {"url": f"{receiver.url}/s3cret", "body": own}
        rule = LANGSMITH_RULE | {"window_minutes": None, "window_seconds": 2}
        paging = {"target": "pagerduty", "config": {"integration_key": "k" * 32, "url": pager.url}}
        body = {"rule": rule, "actions": [{"target": "webhook", "config": config}, paging]}
        created = server.call("POST", path, body)
        assert "s3cret" not in str(created)
        path += f"/{created['rule']['id']}"

        rig.send(*(rig.new_run("<!channel>", name="failed-run", error="boom") for _ in range(2)))
        eventually(lambda: len(server.call("GET", "/deliveries", status="delivered")) == 2)
        server.kill()
        server.start()
        eventually(lambda: rig.run() and len(receiver.requests + pager.requests) >= 4)

        fired, recovered = (request.json for request in receiver.requests)
        assert (fired["status"], recovered["status"]) == ("firing", "recovered")
        assert (fired["text"], recovered["text"]) == ("Triggered", f"Recovered: {rule['name']}")
        assert (fired["blocks"], "blocks" in recovered, recovered["team"]) == ([], False, "a")
        assert fired.items() >= {
            "team": "a",
            "project_name": rig.project["name"],
            "alert_rule_id": created["rule"]["id"],
            "alert_rule_type": "threshold",
            "alert_rule_attribute": "error_count",
            "triggered_metric_value": 2,
            "triggered_threshold": 2,
        }.items()  # fmt: skip
        assert "channel" not in str(fired)
        (firing,) = server.call("GET", f"{path}/firings")
        assert (firing["ending"], len(firing["deliveries"])) == ("recovered", 4)
        paged = [(each.json["event_action"], each.json["dedup_key"]) for each in pager.requests]
        assert paged == [("trigger", firing["id"]), ("resolve", firing["id"])]
        link = urlsplit(fired["runs_url"])
        page = Visitor(server).sign_in().get(f"{link.path}?{link.query}")
        assert page.ok
        assert "failed-run" in page.text


def test_a_judge_that_is_down_fires_the_failure_rate_at_once(server):
    with LoopbackJev() as jev:
        rig = Rig(server, jev)
        jev.script(*[loopback_jev.status(500)] * 100)
        rule = rig.rule()
        health = {"attribute": "evaluator_failures", "rule_id": rule["id"], "threshold": 50}
        path = f"/platform/alerts/{rig.project['id']}"
        created = server.call("POST", path, {"rule": health | {"name": "a", "window_seconds": 2}})
        path += f"/{created['rule']['id']}"
        rig.run()
        eventually(lambda: server.call("GET", path)["state"]["status"] == "firing")
        rig.on(rule, "DELETE")
        server.call("POST", f"{path}/resolve")
        assert server.call("GET", f"{path}/firings")[-1]["ending"] == "resolved"
        server.call("DELETE", path)


def test_an_alert_can_be_sent_back_as_it_came_or_changed_in_part(server, path):
    action = {
        "target": "pagerduty",
        "config": {"integration_key": "k" * 32, "url": "http://127.0.0.1:9/"},
    }
    reply = server.request("POST", path, json={"rule": LANGSMITH_RULE, "actions": [action]})
    assert reply.status_code == 201
    created = reply.json()
    one = f"{path}/{created['rule']['id']}"
    assert created["rule"].items() >= (LANGSMITH_RULE | {"filter": None}).items()

    created["rule"]["window_minutes"] = 15
    echoed = server.call("PATCH", one, created)
    assert (echoed["rule"]["window_seconds"], echoed["actions"]) == (900, created["actions"])
    change = {"type": "change", "threshold_multiplier": 2, "threshold_window_minutes": 60}
    changed = server.call("PATCH", one, {"rule": change | {"enabled": False}})
    assert (changed["rule"]["baseline_seconds"], changed["state"]["status"]) == (3600, "paused")
    assert [each["actions"] for each in server.call("GET", path)] == [created["actions"]]

    assert server.request("POST", path, json={"rule": LANGSMITH_RULE}).status_code == 409
    elsewhere = f"/platform/alerts/{server.new_project()['id']}/{created['rule']['id']}"
    assert server.request("DELETE", elsewhere).status_code == 404
    server.call("DELETE", one)
    assert server.call("GET", path) == []


def test_an_edit_of_a_saved_address_is_refused_and_a_body_left_out_is_kept(server, path):
    config = {"url": f"{server.url}/hook", "body": {"team": "a"}}
    created = server.call("POST", path, {"rule": LANGSMITH_RULE, "actions": [{"config": config}]})
    one, (action,) = f"{path}/{created['rule']['id']}", created["actions"]

    for edit in ({"url": f"{server.url}/other"}, {"headers": {"X-Key": "new"}}):
        reply = server.request("PATCH", one, json={"actions": [action | {"config": edit}]})
        assert (reply.status_code, "`destination_id`" in reply.text) == (422, True)

    named = {"destination_id": action["destination_id"]}
    assert server.call("PATCH", one, {"actions": [named]})["actions"] == [action]
    (bare,) = server.call("PATCH", one, {"actions": [named | {"config": {"body": {}}}]})["actions"]
    assert bare["config"]["body"] is None


def test_a_member_chooses_among_saved_destinations_only(server, path):
    member = {"x-api-key": server.call("POST", "/keys", {"name": "m", "role": "member"})["key"]}
    with Receiver() as receiver:
        saved = server.call("POST", "/destinations", {"name": path, "url": receiver.url})
        for action, statuses in [
            ({"config": {"url": receiver.url}}, [403, 403]),
            ({"destination_id": saved["id"], "config": {"body": {"a": 1}}}, [403, 403]),
            ({"destination_id": saved["id"]}, [200, 201]),
        ]:
            body = {"rule": LANGSMITH_RULE, "actions": [action]}
            replies = (
                server.request("POST", p, json=body, headers=member) for p in (f"{path}/test", path)
            )
            assert [reply.status_code for reply in replies] == statuses
        (test,) = (request.json for request in receiver.requests)
        assert (test["test"], test["alert_rule_name"]) == (True, "[Test] Errors")

        receiver.status = 500
        failed = server.request("POST", f"{path}/test", json=body)
        assert (failed.status_code, "500" in failed.json()["detail"]) == (400, True)


def test_an_alert_that_could_never_work_is_refused_with_the_cause(server):
    with LoopbackJev() as jev:
        rig = Rig(server, jev)
        rig.rule(questions={"upset": NOUL, "topic": CHOICE}, is_enabled=False)
    score = {"attribute": "feedback_score", "aggregation": None}
    for change, cause in [
        ({"attribute": "total_cost"}, "cost"),
        ({"attribute": "latency"}, "avg, p50"),
        ({"attribute": ["a"]}, "attribute"),
        ({"window_minutes": "soon"}, "minutes"),
        ({"window_minutes": 0}, "window_seconds"),
        ({"window_minutes": 2.5}, "whole minutes"),
        ({"filter": "eq(nme, 1)"}, "nme"),
        ({"treshold": 1}, "treshold"),
        ({"type": "change"}, "threshold_multiplier"),
        ({"type": "change", "threshold_multiplier": 0.5}, "above 1"),
        ({"aggregation": "pct", "threshold": 150}, "percent"),
        (score, "feedback_key"),
        (score | {"feedback_key": "topic"}, "is a choice"),
        (score | {"feedback_key": "topic", "feedback_value": "Billing"}, "mean 'billing'"),
        (score | {"feedback_key": "upset", "feedback_value": "yes"}, "has scores"),
        ({"attribute": "evaluator_failures", "rule_id": "gone"}, "no evaluator"),
    ]:
        body = {"rule": LANGSMITH_RULE | change}
        reply = server.request("POST", f"/platform/alerts/{rig.project['id']}", json=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


def test_the_preview_covers_imported_runs(server):
    rig = Rig(server, None)
    path = f"/platform/alerts/{rig.project['id']}/preview"
    assert server.call("POST", path, {"rule": LANGSMITH_RULE})["firings"] == []
    for days in (9, 3, 3):
        rig.run(start_time=ago(days=days), end_time=ago(days=days), error="boom")
    week = server.call("POST", path, {"rule": LANGSMITH_RULE})
    assert [firing["value"] for firing in week["firings"]] == [2]
    assert max(point["value"] or 0 for point in week["points"]) == 2
