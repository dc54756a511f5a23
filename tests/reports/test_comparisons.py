"""An edit beside the saved evaluator."""

from tests.loopback_jev import LoopbackJev
from tests.reports.measuring import card, judged_runs, says_yes, states, upload
from tests.rig import NOUL
from tests.servers import eventually


def finished(rig, rule, edit):
    path = f"/comparisons/{rig.on(rule, 'POST', '/comparisons', edit)['id']}"
    return eventually(lambda: (found := rig.on(rule, path=path))["status"] == "done" and found)


def test_the_flips_are_listed_and_saving_asks_nothing_again(rig):
    rule = rig.rule(questions={"upset": NOUL, "unlabelled": NOUL})
    path = f"/api/v1/runs/rules/{rule['id']}/comparisons"
    edit = {"prompt": [["human", "Ticket: {{text}}"]]}
    assert "nothing to compare" in rig.server.request("POST", path, json={}).text
    assert "no labels yet" in rig.server.request("POST", path, json=edit).text

    runs = judged_runs(rig, states(30), questions=2)
    truth = {run["id"]: says_yes(f"Ticket: {run['inputs']['text']}") for run in runs}
    upload(rig, rule, [{"run_id": id, "upset": label} for id, label in truth.items()])
    was_wrong = {run["id"] for run in runs if says_yes(run["inputs"]["text"]) != truth[run["id"]]}
    found = finished(rig, rule, edit)["questions"]["upset"]
    assert (found["old"]["hits"], found["new"]["hits"]) == (30 - len(was_wrong), 30)
    assert (found["fixed"], found["broken"], found["verdict"]) == (len(was_wrong), 0, "better")
    assert {flip["run_id"] for flip in found["flips"]} == was_wrong
    assert all(list(each.body["questions"]) == ["upset"] for each in rig.jev.requests[30:])
    assert card(rig, rule)["agreement"]["hits"] == 30 - len(was_wrong)

    rig.on(rule, "PATCH", body=edit)
    assert card(rig, rule)["agreement"]["hits"] == 30
    assert len(rig.jev.requests) == 60

    with LoopbackJev() as other:
        moved = finished(rig, rule, {"base_url": other.url, "model_headers": {"x-team": "blue"}})
        assert {each.headers["x-team"] for each in other.requests} == {"blue"}
    same = moved["questions"]["upset"]
    assert (same["rows"], same["flips"], same["verdict"]) == (30, [], "unclear")
