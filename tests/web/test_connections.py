import pytest
from playwright.sync_api import expect

from tests.connectors.proxy import KEY, Proxy
from tests.rig import NOUL, SCORE, Rig
from tests.servers import Server
from tests.web.browser import MARKUP, Visitor

PATIENCE = 60_000  # the server imports the SDK on first use, and keeps to the real rate limits


@pytest.fixture
def far_server(tmp_path):
    with Server(tmp_path / "far") as far:
        yield far


def test_attaching_copying_rules_and_turning_write_back_on(page, server, far_server):
    far = Rig(far_server, None)
    judge = {"provider": None, "model": "jev-latest", "is_enabled": False}
    far.rule(display_name=MARKUP, questions={"upset": NOUL}, **judge)
    far.rule(display_name="Mood", questions={"mood": SCORE}, **judge)
    run = far.run()
    far_server.call("POST", "/feedback", {"run_id": run["id"], "key": "upset", "score": 1})
    with Proxy(far_server, speed=1) as proxy:
        page.goto("/ui/settings/connections")
        page.get_by_role("link", name="Attach a project").click()
        page.get_by_label("Address").fill(proxy.url)
        page.get_by_label("API key").fill(KEY)
        page.get_by_label("Project on LangSmith").fill(far.project["name"])
        page.get_by_label("Traces", exact=True).select_option("The last day")
        page.get_by_role("button", name="Attach").click()

        expect(page.get_by_text("options or levels of the question 'mood'")).to_be_visible(
            timeout=PATIENCE
        )
        page.get_by_role("button", name="Copy 1 rule").click()
        expect(page.get_by_role("link", name=MARKUP)).to_be_visible(timeout=PATIENCE)
        page.get_by_role("link", name="Done").click()
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_text("Paused", exact=True)).to_be_visible(timeout=PATIENCE)

        page.get_by_role("link", name="Edit").click()
        page.get_by_label("Write answers back").check()
        page.get_by_role("button", name="Save connection").click()
        expect(page.get_by_text("an application already writes 'upset'")).to_be_visible(
            timeout=PATIENCE
        )
        assert KEY not in page.content()
        page.get_by_label("Key prefix").fill("tj_")
        page.get_by_role("button", name="Save connection").click()
        expect(page.get_by_text("with the prefix tj_")).to_be_visible(timeout=PATIENCE)

        member = Visitor(server).sign_in_as("member")
        assert "Detach" not in member.page("/ui/settings/connections")
        assert member.post("/ui/settings/connection", url=proxy.url).status_code == 403

        page.get_by_role("button", name="Detach").click()
        page.get_by_role("dialog").get_by_role("button", name="Detach").click()
        expect(page.get_by_text("No project is attached")).to_be_visible(timeout=PATIENCE)
    assert (proxy.mistakes, proxy.throttled) == ([], {})
