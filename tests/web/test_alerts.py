from playwright.sync_api import expect

from tests.receivers import Receiver
from tests.rig import Rig, ago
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
