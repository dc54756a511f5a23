"""In Chromium: what a new user does first, and the controls that every page shares."""

import re
import subprocess
import sys
import uuid

from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.web.browser import MARKUP, NARROW, watched_page

TRACED_APP = """
from langsmith import Client, traceable
client = Client()
traceable(name="first_of_all", client=client)(lambda text: text)("Hello")
client.flush()
"""


def test_from_signing_in_to_a_first_trace_and_deleting_its_project(browser, server):
    name, taken = f"it's {MARKUP} {uuid.uuid4()}", server.new_project()["name"]
    with watched_page(browser, server, signed_in=False) as page:
        page.goto("/")
        page.get_by_label("API key").fill("tj_wrong")
        page.keyboard.press("Enter")
        page.get_by_text("That key is wrong or revoked.").wait_for()
        page.get_by_label("API key").fill(server.key)
        page.keyboard.press("Enter")

        page.get_by_role("button", name="Project", exact=True).click()
        page.keyboard.type(taken)
        page.get_by_label("Description").fill(MARKUP)
        page.keyboard.press("Enter")
        page.get_by_text("exists already").wait_for()
        assert page.input_value("[aria-invalid]:focus") == taken
        assert page.get_by_label("Description").input_value() == MARKUP
        page.fill(":focus", name)
        page.keyboard.press("Enter")

        page.get_by_role("button", name="Fill in a new key").click()
        lines = page.locator("pre", has_text="LANGSMITH_API_KEY=tj_").inner_text()
        assert f"LANGSMITH_ENDPOINT={server.url}\n" in lines
        script = f'{lines}\nexec "$0" -c "$1"'
        subprocess.run(["sh", "-c", script, sys.executable, TRACED_APP], env=server.env, check=True)
        page.get_by_text("first_of_all").first.wait_for()
        assert page.inner_text("h1") == name

        page.get_by_role("link", name="Tracing").first.click()
        page.wait_for_url("**/ui/projects")
        page.keyboard.press("/")
        page.keyboard.type(name[-12:])
        page.wait_for_url(f"**/ui/projects?q={name[-12:]}")
        assert page.locator("tbody tr").count() == 1
        assert page.inner_text("tbody small") == MARKUP
        page.get_by_text("just now").last.click()

        page.get_by_label("Project", exact=True).get_by_text("Settings").click()
        page.get_by_role("button", name="Delete project").click()
        page.keyboard.type("something else\n")
        page.get_by_text("not this project's name").wait_for()
        page.fill(":focus", name)
        page.keyboard.press("Enter")
        page.get_by_text("Deleted the project, with 1 trace.").wait_for()
        assert server.call("GET", "/sessions", name=name) == []

        page.get_by_label("Account and theme").click()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/ui/sign-in")


def test_an_endpoint_from_a_preset_is_tested_saved_and_deleted(page):
    name = f"judge-{uuid.uuid4()}"
    with LoopbackJev() as jev:
        page.goto("/ui/settings/endpoint")
        page.get_by_role("button", name="ollama", exact=True).click()
        assert page.input_value("#max_options") == "26"
        page.fill("#name", name)
        page.fill("#base_url", jev.url)
        page.select_option("#provider", "typesafe")
        page.fill("#model", "jev-latest")
        page.get_by_text("no zero data retention").wait_for()
        page.get_by_text(f"is sent to {jev.host}").wait_for()
        page.get_by_role("button", name="Test").click()
        page.get_by_text("It works.").wait_for()
        page.get_by_role("button", name="Save endpoint").click()

        saved = page.get_by_role("listitem").filter(has_text=name)
        saved.get_by_role("button", name="Test").click()
        saved.get_by_text("It works.").wait_for()
        assert len(jev.requests) == 2

    saved.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    page.get_by_text("Endpoint deleted").wait_for()
    assert saved.count() == 0


def test_times_the_theme_and_the_layout_follow_the_viewer(browser, server):
    rig = Rig(server, None)
    rig.run(start_time="2024-03-01T23:30:00Z", end_time="2024-03-01T23:30:01Z")
    server.request("POST", "/runs/batch", json={"post": [{"id": MARKUP}]})
    project = f"/ui/projects/{rig.project['id']}"
    with watched_page(browser, server, timezone_id="Asia/Tokyo", viewport=NARROW) as page:
        page.goto(f"{project}/runs")
        page.get_by_label("Time range").click()
        page.get_by_label("From", exact=True).fill("2024-03-02T08:00")
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile("from=2024-03-01T23%3A00%3A00"))
        assert page.inner_text("summary time") == "Mar 2, 2024, 08:00"
        assert "from=" in page.get_by_role("link", name="Charts").get_attribute("href")

        page.get_by_label("Account and theme").click()
        page.get_by_role("button", name="Dark").click()
        settings = (f"/ui/settings/{tab}" for tab in ("keys", "secrets", "endpoints", "retention"))
        for path in ("/ui/projects", f"{project}/settings", *settings, "/ui/rejections"):
            page.goto(path)
            assert page.evaluate("getComputedStyle(document.body).colorScheme") == "dark"
            assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"], path
        assert "<img src=x" in page.inner_text("tbody tr")
