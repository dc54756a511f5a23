"""The Charts tab."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest

from tests.loopback_jev import LoopbackJev
from tests.rig import NOUL, Rig
from tests.servers import eventually
from tests.web.browser import MARKUP, Visitor, watched_page

ZONE = "Asia/Kolkata"


@pytest.fixture
def rig(server):
    with LoopbackJev() as jev:
        yield Rig(server, jev)


def charts(rig):
    return f"/ui/projects/{rig.project['id']}/charts"


def rate(rig, run, key, **fields):
    rig.server.call("POST", "/feedback", {"run_id": run["id"], "key": key} | fields)


def test_from_an_empty_page_to_the_runs_behind_a_point(browser, server, rig):
    midnight = datetime.now(ZoneInfo(ZONE)).replace(hour=0, minute=0, second=0, microsecond=0)
    midnight -= timedelta(days=2)

    def run(name, seconds, plan):
        start = (midnight + timedelta(seconds=seconds)).astimezone(UTC).isoformat()
        metadata = {MARKUP: plan, "thread_id": f"thread-{name}"}
        return rig.run(name=name, start_time=start, end_time=start, metadata=metadata)

    with watched_page(browser, server, timezone_id=ZONE) as page:
        page.goto(f"{charts(rig)}?range=30d")
        page.get_by_text("No traces in this time range").wait_for()

        asked = {"type": "choice", "instructions": MARKUP, "options": [MARKUP, f"{MARKUP}!"]}
        rules = [rig.rule(questions={MARKUP: asked}), rig.thread_rule(questions={"done": NOUL})]
        sent = [run("eve", -1, "free"), run("liked", 0, MARKUP), run("disliked", 1, "free")]
        for each, score in zip(sent, (0.9, 0.7, 0.2), strict=True):
            rate(rig, each, "done", score=score)
        rig.wait_for_feedback(9)
        for rule in rules:
            rig.on(rule, "DELETE")

        # The page has refreshed itself, and keeps a judge's key apart from the users'.
        judged = page.locator(".judge [data-chart-key=done]")
        rated = page.locator(".user [data-chart-key=done]")
        judged.locator("svg .mark").first.wait_for()
        assert rated.locator(".legend").inner_text().split() == [
            "Mean", "0.60", "At", "least", "0.5", "66.7%",
        ]  # fmt: skip
        page.select_option("[name=threshold]", "0.75")
        rated.get_by_text("33.3%").wait_for()

        # The day ends at the viewer's midnight.
        rated.get_by_label("Show done as a table").click()
        rows = rated.locator("tbody tr").all_inner_texts()
        assert [row.split("\t")[1:] for row in rows] == [["0.45", "0%"], ["0.90", "100%"]]
        rated.get_by_label("Show done as a table").click()

        page.get_by_role("button", name="Metadata key").click()
        page.locator("#split-suggestions").get_by_text(MARKUP).click()
        page.get_by_role("button", name="Add split").click()
        page.wait_for_url(re.compile("split=metadata"))
        assert page.input_value("[name=threshold]") == "0.75"
        rated.locator(".legend").get_by_text(MARKUP).wait_for()
        assert MARKUP in page.locator(".judge .chart h3").all_inner_texts()

        # By keyboard: the latest point, the day before it, back, and then the lower line.
        rated.get_by_label("Show done as a table").focus()
        for key in ("Tab", "ArrowLeft", "ArrowRight", "ArrowUp"):
            page.keyboard.press(key)
        assert MARKUP in rated.locator(".plot-tip .picked").inner_text()
        assert page.locator("#injected").count() == 0
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile("/runs"))
        [opened_from] = parse_qs(urlsplit(page.url).query)["from"]
        assert datetime.fromisoformat(opened_from) == midnight
        assert re.findall(r"eve\b|\w*liked", page.inner_text("tbody")) == ["disliked"]

        page.goto(f"{charts(rig)}?range=30d")
        judged.get_by_role("button", name="Count").click()
        judged.locator("svg .mark").first.click()
        page.wait_for_url(re.compile("/threads"))
        assert set(re.findall(r"thread-\w+", page.inner_text("tbody"))) == {"thread-eve"}


def test_a_young_project_opens_on_a_short_range(visitor, rig):
    assert 'name="range" value="all"' in visitor.page(charts(rig))
    rig.run()
    assert 'name="range" value="1h"' in visitor.page(charts(rig))
    assert visitor.get(f"{charts(rig)}/numbers").json()["unit"] == "minute"


def test_declaring_and_removing_splits(server, visitor, rig):
    rig.run(metadata={f"key{n}": "x" for n in range(6)})
    path = f"{charts(rig)}/splits"

    assert "Did you mean 'key1'?" in visitor.post(path, key="ky1").json()["fields"]["key"]
    assert Visitor(server).sign_in_as("reviewer").post(path, key="key0").status_code == 403
    assert all(visitor.post(path, key=f"key{n}").ok for n in (0, 0, 1, 2, 3, 4))
    assert "Remove one first" in visitor.post(path, key="key5").json()["fields"]["key"]

    assert visitor.post(f"{path}/remove", removed="key0").ok
    offered = re.findall(
        r'value="metadata\.(\w+)"', visitor.page(charts(rig), split="metadata.key0")
    )
    assert offered == ["key1", "key2", "key3", "key4"]


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ({"zone": "Mars/Olympus"}, "is not a time zone"),
        ({"zone": "Europe"}, "is not a time zone"),
        ({"threshold": "0.33"}, "threshold is one of"),
    ],
)
def test_a_bad_choice_is_named(visitor, rig, query, problem):
    reply = visitor.get(f"{charts(rig)}/numbers", **query)

    assert (reply.status_code, problem in reply.text) == (422, True)


def test_extreme_times_and_scores_are_charted(visitor, rig):
    for start, score in (
        ("0002-01-02T00:00:00Z", -9e99),
        ("9999-01-01T00:00:00Z", 1),
        (None, 9e99),
    ):
        rate(rig, rig.run(**{"start_time": start} if start else {}), "size", score=score)

    for query in ({"range": "all"}, {"from": "0001-01-02", "to": "9999-12-30"}, {"range": "1h"}):
        *_, size = visitor.get(f"{charts(rig)}/numbers", **query).json()["charts"]
        assert pytest.approx(9e99) in size["views"][0]["series"][0]["values"][:-1]


def test_a_chart_says_when_the_judge_behind_it_changed(visitor, rig):
    def warning():
        numbers = visitor.get(f"{charts(rig)}/numbers").json()
        return numbers["charts"][-1]["warning"]

    rule = rig.rule()
    rig.run()
    rig.wait_for_feedback(1)
    assert warning() is None
    rig.on(rule, "PATCH", body={"model": "another", "base_url": rig.jev.url})
    rig.run()
    rig.wait_for_feedback(2)

    assert "changed in v2" in eventually(warning)
    rig.on(rule, "DELETE")
