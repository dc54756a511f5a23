import html
import re

from playwright.sync_api import expect

from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import CHOICE, Rig, ago
from tests.servers import eventually
from tests.web.browser import MARKUP


def test_an_alert_is_previewed_tested_saved_and_paused(page, server):
    rig = Rig(server, None)
    times = {"start_time": ago(days=2), "end_time": ago(days=2)}
    rig.send(*(rig.new_run(error="boom", **times) for _ in range(3)))
    with Receiver() as receiver:
        server.call("POST", "/destinations", {"name": rig.project["name"], "url": receiver.url})
        page.goto(f"/ui/projects/{rig.project['id']}/alerts")
        page.get_by_role("link", name="Set one up").click()
        expect(page.locator("#week")).to_contain_text("The fullest had 3")
        page.get_by_label("Minimum count").fill("3")
        expect(page.locator("#week")).to_contain_text("Would have fired once")
        expect(page.locator("#week .firing")).to_have_count(1)

        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_label(rig.project["name"]).check()
        page.get_by_role("button", name="Send test").click()
        expect(page.locator("#tested")).to_contain_text("the test was delivered")
        assert receiver.requests[0].json["test"]

    page.get_by_role("button", name="Create alert").click()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("link", name="Alerts").click()
    expect(page.get_by_role("row").last).to_contain_text(MARKUP)
    expect(page.get_by_role("row").last).to_contain_text("Paused")


def test_saving_the_form_untouched_changes_nothing(page, server):
    path = f"/platform/alerts/{server.new_project()['id']}"
    for number, rule in enumerate([
        {"attribute": "evaluator_silence", "min_count": 0},
        {"attribute": "feedback_score", "feedback_key": "k", "score_at_most": 0, "threshold": 0},
        {"attribute": "run_count", "threshold_multiplier": 2, "window_seconds": 7, "min_count": 4},
    ]):  # fmt: skip
        before = server.call("POST", path, {"rule": rule | {"name": str(number), "enabled": False}})
        id = before["rule"]["id"]
        page.goto(f"/ui/alerts/{id}/edit")
        expect(page.locator("#week h2")).to_be_visible()
        page.get_by_role("button", name="Save").click()
        page.wait_for_url(f"**/alerts/{id}")
        after = server.call("GET", f"{path}/{id}")
        assert after["rule"] | {"updated_at": 0} == before["rule"] | {"updated_at": 0}


def test_a_destination_from_another_tab_joins_the_form_as_it_was_typed(page, server):
    project = server.new_project()
    page.goto(f"/ui/projects/{project['id']}/alerts/new")
    page.get_by_label("Name", exact=True).fill("Errors")
    with Receiver() as receiver:
        server.call("POST", "/destinations", {"name": project["name"], "url": receiver.url})
        page.evaluate("dispatchEvent(new Event('focus'))")

        expect(page.get_by_label(project["name"])).to_be_checked()
        expect(page.locator("[data-picker] :checked")).to_have_count(1)
        page.get_by_role("button", name="Send test").click()
        expect(page.locator("#tested")).to_contain_text("the test was delivered")
        assert receiver.requests[0].json["alert_rule_name"] == "[Test] Errors"


def test_an_alert_starts_from_an_evaluator_and_a_count_fires_at_one(page, server):
    with LoopbackJev() as jev:
        rig = Rig(server, jev)
        rules = [rig.rule(), rig.rule(questions={"topic": CHOICE})]
        page.goto(f"/ui/rules/{rules[1]['id']}")
        page.get_by_role("link", name="Alert").click()
        expect(page.get_by_label("Key")).to_have_value("topic")
        expect(page.get_by_label("With the value")).to_have_value(next(iter(CHOICE["options"])))

        page.get_by_label("Watch").select_option(label="Number of matching answers")
        expect(page.locator("#threshold")).to_have_value("1")
        expect(page.get_by_label("Minimum count")).to_have_value("1")
        page.locator("#threshold").fill("3")
        page.get_by_label("Watch").select_option(label="Error rate")
        expect(page.locator("#threshold")).to_have_value("3")
        expect(page.get_by_label("Minimum count")).to_have_value("10")
        for rule in rules:
            rig.on(rule, "DELETE")


def test_a_firing_leads_to_its_runs(visitor, server):
    rig = Rig(server, None)
    rule = {"name": "Errors", "attribute": "error_count", "threshold": 1, "window_seconds": 2}
    alert = server.call("POST", f"/platform/alerts/{rig.project['id']}", {"rule": rule})["rule"]
    failed, fine = rig.new_run(error="boom"), rig.new_run()
    rig.send(failed, fine)

    link = eventually(
        lambda: re.search(r'"([^"]+)">See the runs', visitor.page(f"/ui/alerts/{alert['id']}"))
    )

    runs = visitor.page(html.unescape(link[1]))
    assert failed["id"] in runs
    assert fine["id"] not in runs
    server.request("DELETE", f"/api/v1/platform/alerts/{rig.project['id']}/{alert['id']}")
