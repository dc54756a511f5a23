"""Making an automation in the browser, and following it."""

import uuid

from playwright.sync_api import expect

from tests.rig import Rig
from tests.servers import eventually
from tests.web.browser import MARKUP


def test_an_automation_is_made_backfilled_mended_and_paused(page, server):
    rig, names = Rig(server, None), [str(uuid.uuid4()) for _ in range(2)]
    first, second = (server.call("POST", "/datasets", {"name": name})["id"] for name in names)
    rig.run(name="refund")
    other = rig.run()
    page.goto(f"/ui/projects/{rig.project['id']}/automations")
    page.get_by_role("link", name="Set one up").click()

    page.get_by_label("Name", exact=True).fill(MARKUP[:80])
    page.locator("[name=filter]").fill("name:refund")
    expect(page.locator("#live-matches")).to_contain_text("1 of 2 runs matches")
    page.get_by_role("switch", name="Apply to past").check()
    expect(page.locator("#live-backfill")).to_contain_text("1 run")
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".field-error")).to_contain_text("needs an action")
    page.get_by_label("Add to a dataset").select_option(label=names[0])
    page.get_by_role("button", name="Create").click()
    page.get_by_role("button", name="Details").wait_for()
    (rule,) = server.call("GET", "/runs/rules", session_id=rig.project["id"])
    eventually(lambda: rig.counts(rule) == {"done": 1})
    page.reload()
    expect(page.locator(".logs .row-link")).to_contain_text("refund")
    page.get_by_role("button", name="Details").click()
    expect(page.locator("#entry")).to_contain_text(f"Added to the dataset '{names[0]}'")

    server.call("DELETE", f"/datasets/{first}")
    lost = rig.run(name="refund")
    eventually(lambda: rig.counts(rule) == {"done": 1, "failed": 1})
    page.reload()
    expect(page.locator(".troubles")).to_contain_text("Its dataset has been deleted")
    page.get_by_role("link", name="Edit").first.click()
    page.get_by_label("Add to a dataset").select_option(label=names[1])
    page.get_by_role("button", name="Save").click()
    page.locator(".troubles").get_by_role("button", name="Retry").click()
    (example,) = eventually(lambda: server.call("GET", "/examples", dataset=second))
    assert example["source_run_id"] == lost["id"]

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.goto(f"/ui/runs/{other['id']}/automations")
    expect(page.get_by_role("table")).to_contain_text('does not pass filter eq(name, "refund")')
