"""An evaluator's page, and its row on the Evaluators tab."""

import re

import pytest

from tests.loopback_jev import GARBAGE, UNAUTHORIZED, rate_limited
from tests.rig import NOUL, ago
from tests.servers import eventually
from tests.web.browser import MARKUP
from tests.web.evaluators.forms import text_of
from tracejudge.rules.lane import FAULTS_BEFORE_PAUSE

THREADS = {"group_by": "thread_id", "idle_seconds": 1}


class Pages:
    def __init__(self, visitor, rig, **fields):
        self.visitor = visitor
        self.rule = rig.rule(**fields)
        self.path = f"/ui/rules/{self.rule['id']}"
        self.tab_path = f"/ui/projects/{rig.project['id']}/evaluators"

    def html(self, path="", **params):
        page = self.visitor.page(self.path + path, **params)
        assert MARKUP not in page
        return page

    def text(self, path="", **params):
        return text_of(self.html(path, **params))

    def tab(self):
        page = self.visitor.page(self.tab_path)
        assert MARKUP not in page
        return text_of(page)

    def wait_for(self, words):
        return eventually(lambda: words in (text := self.text()) and text)

    def post(self, path, **form):
        reply = self.visitor.post(self.path + path, **form)
        assert reply.ok, reply.text
        return text_of(reply.text)


@pytest.fixture
def pages_of(visitor, rig):
    return lambda **fields: Pages(visitor, rig, **fields)


def test_logs_lead_to_the_run_and_the_state_that_was_judged(pages_of, rig):
    pages = pages_of(display_name=MARKUP, questions={MARKUP: NOUL})
    assert "Nothing has been judged yet" in pages.text()
    judged, skipped = rig.run(MARKUP, name=MARKUP), rig.run(inputs={MARKUP: 1})
    pages.wait_for("Judged 1 answered in full In the queue 0")

    done = pages.html(status="done")

    assert f"/ui/runs/{judged['id']}" in done
    assert f"/ui/runs/{skipped['id']}" not in done
    assert f"was given {MARKUP}" in pages.text(re.search(r"/logs/\d+", done)[0])
    assert f"/ui/runs/{skipped['id']}" in pages.html(status="skipped", cause="missing_value")
    assert "Active" in pages.tab()


def test_older_logs_are_a_page_away(pages_of, rig):
    pages = pages_of()
    rig.send(*(rig.new_run() for _ in range(30)))
    pages.wait_for("Judged 30")

    first = pages.html()
    second = pages.html(before=re.search(r"before=(\d+)", first)[1])

    links = [set(re.findall(r"/ui/runs/[\w-]+", page)) for page in (first, second)]
    assert (len(links[0]), len(links[1] - links[0])) == (25, 5)


def test_failures_are_grouped_by_cause_and_retried(pages_of, rig):
    pages = pages_of()
    rig.send(*(rig.new_run(inputs={"question": f"number {n}"}) for n in range(3)))
    assert "input has only question" in pages.wait_for("3 A path in the state has no value")
    rig.on(pages.rule, "PATCH", body={"variable_mapping": {"text": "input.question"}})

    pages.post("/retry", cause="missing_value")

    assert "Failures by cause" not in pages.wait_for("Judged 3")


def test_a_thread_is_linked_and_judged_again(pages_of, rig):
    pages = pages_of(prompt=[], variable_mapping={}, group_by="thread_id", idle_seconds=1)
    rig.run(metadata={"thread_id": "a/b&c"})
    pages.wait_for("Judged 1")
    assert "/thread?id=a%2Fb%26c" in pages.html()

    pages.post("/retry", subject="a/b&c")

    eventually(lambda: len(rig.jev.requests) == 2)


def test_a_backfill_is_estimated_started_and_cancelled(pages_of, rig):
    rig.send(*(rig.new_run(start_time=ago(days=days)) for days in (1, 2, 30)))
    pages, since = pages_of(), {"backfill_from": ago(days=7)}
    assert "2 runs Cost Not priced Time Measure it" in pages.post("/backfills/estimate", **since)
    assert rig.jev.requests == []
    rig.jev.outage = rate_limited(1)

    pages.post("/backfills", **since)

    pages.wait_for("The judge asks us to slow down")
    assert "0 of 2 runs" in pages.text()
    again = pages.visitor.post(f"{pages.path}/backfills", **since)
    assert "backfill running" in again.json()["fields"]["backfill_from"]
    pages.post(re.search(r"/backfills/[\w-]+/cancel", pages.html())[0])
    assert "In the queue 0" in pages.wait_for("cancelled")
    rig.jev.outage = None
    assert "Time About" in pages.post("/backfills/estimate", timed="on", **since)


def test_it_says_why_it_is_stopped_and_how_to_mend_that(pages_of, rig):
    refused, spent = pages_of(), pages_of(spend_limit={"limit_usd": 0})
    rig.jev.outage = UNAUTHORIZED
    rig.run()

    assert "Set the key" in refused.wait_for("Stopped.")
    assert "Raise the limit" in spent.wait_for("The weekly limit was spent")
    assert re.search("Stopped .*Limit reached", spent.tab())


def test_a_key_is_not_offered_as_the_cure_for_an_outage(pages_of, rig):
    pages = pages_of()
    rig.jev.outage = GARBAGE
    rig.send(*(rig.new_run() for _ in range(2 * FAULTS_BEFORE_PAUSE)))

    shown = pages.wait_for("Stopped.")

    assert "Choose another judge" in shown
    assert "Set the key" not in shown


def test_versions_show_their_differences_and_a_change_of_model(pages_of, rig):
    pages = pages_of(model_headers={"X-Token": "hunter2"})
    rig.on(pages.rule, "PATCH", body={"questions": {"upset": NOUL | {"instructions": MARKUP}}})
    for count, model in enumerate(("jev-1.13.0", "jev-1.14.0"), 1):
        rig.jev.model = model
        rig.run()
        rig.wait_for_feedback(count)

    versions = pages.html("/versions")

    assert re.search(r"<del>-\s+instructions: Is the user upset\?</del><ins>\+", versions)
    assert "hunter2" not in versions
    assert "jev-1.14.0 first answered" in pages.text()
    assert "Model changed" in pages.tab()


def test_it_is_paused_resumed_and_deleted(pages_of, rig):
    pages = pages_of()

    pages.post("/pause")
    assert rig.on(pages.rule)["is_enabled"] is False
    assert "Paused" in pages.tab()
    pages.post("/resume")
    assert rig.on(pages.rule)["is_enabled"] is True
    pages.post("/delete")

    assert "No evaluators yet" in pages.tab()
    assert pages.visitor.get(pages.path).status_code == 404


def test_logs_show_what_was_judged_and_the_answer(pages_of, rig):
    pages, threads = pages_of(), pages_of(prompt=[], variable_mapping={}, **THREADS)
    assert "Judge earlier ones" in pages.text()
    rig.run("Where is it?", metadata={"thread_id": "one"})
    rig.wait_for_feedback(2)

    for each, start in ((pages, "Where is it?"), (threads, "User: Where is it?")):
        (answer,) = [
            f for f in rig.feedback() if bool(f["feedback_thread_id"]) == (each is threads)
        ]
        assert re.search(f"{re.escape(start)}.* {answer['score']:.2f}", each.text())


def test_a_waiting_thread_says_until_when(pages_of, rig):
    pages = pages_of(prompt=[], variable_mapping={}, **THREADS | {"idle_seconds": 600})
    rig.run(metadata={"thread_id": "one"})

    pages.wait_for("Waiting for the thread to go quiet, until 20")


def test_an_edit_is_rolled_back_from_the_versions(pages_of, rig):
    pages = pages_of()
    rig.on(pages.rule, "PATCH", body={"questions": {"other": NOUL}})
    (path,) = re.findall(r"/learning/roll-back/\d+", pages.html("/versions"))

    pages.post(path, version=2)

    assert "Version 3 Keys upset" in pages.text()


def test_runs_that_nothing_judges_lead_to_the_evaluators(visitor, rig):
    rig.run()
    runs = f"/ui/projects/{rig.project['id']}/runs"
    assert "nothing judges them yet" in visitor.page(runs)
    rig.rule()
    assert "nothing judges them yet" not in visitor.page(runs)
