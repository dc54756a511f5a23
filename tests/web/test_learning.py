"""The Report card and Learning tabs, and comparing an edit."""

import re

import pytest

from tests.loopback_jev import LoopbackJev, answer_for, rate_limited, status
from tests.reports.measuring import card, judged_runs, labelled, says_yes, states, upload
from tests.rig import CHOICE, SCORE
from tests.web.browser import MARKUP, NARROW, Visitor

pytestmark = pytest.mark.parametrize("rig", ["server"], indirect=True)


def test_from_no_labels_to_a_corrected_judge(rig, page):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    rule = rig.rule(display_name=rig.project["name"])
    runs = judged_runs(rig, [MARKUP, *states(35)])
    texts = {run["id"]: run["inputs"]["text"] for run in runs}
    truth = {id: answer_for(text, {"type": "noul"})["noul"] > 0.85 for id, text in texts.items()}
    right = sum(truth[id] == says_yes(text) for id, text in texts.items())
    # Past the size of a form, and with one bad row.
    file = "run_id,label,note\n" + "".join(f"{id},{truth[id]},{'x' * 60_000}\n" for id in texts)
    file += "nothing,yes,\n"

    page.goto(f"/ui/rules/{rule['id']}/report")
    page.get_by_role("button", name="Upload labels").click()
    chosen = {"name": "labels.csv", "mimeType": "text/csv", "buffer": file.encode()}
    page.get_by_label("File").set_input_files(chosen)
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#receipt")).to_contain_text("36 labels added")
    expect(page.locator("#receipt")).to_contain_text("Line 38 has no")
    page.keyboard.press("Escape")
    summary = page.get_by_role("region", name="Agreement", exact=True)
    expect(summary).to_contain_text(f"agrees with {right / 36:.0%} of 36 labels")
    expect(page.get_by_role("link", name="Open the run")).to_have_count(36 - right)
    page.set_viewport_size(NARROW)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_role("link", name="Learning", exact=True).click()
    correction = page.get_by_role("region", name="Correction")
    correction.get_by_role("button", name="Turn on").click(timeout=60_000)
    expect(correction.get_by_role("button", name="Turn off")).to_be_visible()
    page.get_by_role("link", name="Report card", exact=True).click()
    expect(summary).to_contain_text("With its correction")

    later = rig.run("a later message")
    rig.wait_for_feedback(1, run=later["id"])
    page.goto(f"/ui/runs/{later['id']}")
    expect(page.get_by_text("Corrected from labels. The judge said")).to_be_visible()

    page.goto(f"/ui/rules/{rule['id']}/edit")
    page.get_by_role("button", name="Compare on the labels").click()
    expect(page.locator("#comparison")).to_contain_text("nothing to compare")
    expect(page.locator("#live-effects")).to_be_empty()
    page.locator(".message textarea").fill("Ticket: {{text}}")
    expect(page.locator("#live-effects")).to_contain_text("turns off the correction of upset")
    expect(page.locator("#live-effects")).to_contain_text(
        "36 labelled examples will be sent to 127"
    )
    page.get_by_role("button", name="Compare on the labels").click()
    flips = sum(says_yes(text) != says_yes(f"Ticket: {text}") for text in texts.values())
    expect(page.locator("#comparison tbody tr")).to_have_count(flips)

    page.goto(f"/ui/rules/{rule['id']}/learning")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_role("region", name="Version 3")).to_be_visible()
    assert not card(rig, rule)["is_corrected"]


def test_the_card_shows_the_job_and_follows_it(rig, page):
    rule = rig.rule()
    rig.jev.outage = rate_limited()
    upload(rig, rule, labelled(states(20)))
    page.goto(f"/ui/rules/{rule['id']}/report")
    page.get_by_text("Waiting for the judge").wait_for()
    rig.jev.outage = None
    page.get_by_text("agrees with 100% of 20 labels").wait_for()


def test_a_stopped_job_waits_to_be_asked_again(rig, visitor):
    rule = rig.rule()
    path = f"/ui/rules/{rule['id']}/report"
    rig.jev.outage = rate_limited()
    upload(rig, rule, labelled(states(1)))
    assert visitor.post(f"{path}/stop?key=upset").status_code == 204
    assert "has not answered 1 labelled example" in visitor.page(path)
    rig.jev.outage = None
    assert visitor.post(f"{path}/ask?key=upset").status_code == 204
    assert card(rig, rule)["labels"] == 1


def test_cards_of_every_type_keep_their_text_as_text(rig, visitor):
    many = CHOICE | {"options": [f"{MARKUP}{number}" for number in range(77)]}
    rule = rig.rule(questions={"topic": many, "mood": SCORE})
    rows = [{"state": MARKUP + s, "topic": f"{MARKUP}3", "mood": 1} for s in states(20)]
    upload(rig, rule, rows)
    for key in ("topic", "mood"):
        agreement = card(rig, rule, key)["agreement"]["value"]
        page = visitor.page(f"/ui/rules/{rule['id']}/report", key=key)
        assert f"agrees with {agreement:.0%} of 20 labels" in page
        assert MARKUP not in page
    assert (
        len(re.findall(r'<th scope="row">', visitor.page(f"/ui/rules/{rule['id']}/report"))) == 77
    )


def test_the_student_needs_the_terms_and_escalation_makes_its_queue(rig, visitor):
    rule = rig.rule(display_name=rig.project["name"])
    path = f"/ui/rules/{rule['id']}/learning"
    judged_runs(rig, states(10))
    unsure = sum(0.25 < answer_for(s, {"type": "noul"})["noul"] < 0.75 for s in states(10))
    assert f"0.5 would escalate <b>{unsure}0%" in visitor.page(path)
    assert "terms forbid" in visitor.page(path)
    assert "terms" in visitor.post(f"{path}/student", version=1, target=90).json()["fields"]
    assert visitor.post(f"{path}/student", version=1, target=90, terms="on").status_code == 204
    escalation = {"below": 0.4, "to": "new"}
    assert visitor.post(f"{path}/escalation", version=1, **escalation).status_code == 409
    assert visitor.post(f"{path}/escalation", version=2, **escalation).status_code == 204
    assert visitor.post(f"{path}/escalation", version=3, below=0.6, to="same").status_code == 204

    doubtful = next(
        s for s in states(20, 10) if 0.3 < answer_for(s, {"type": "noul"})["noul"] < 0.7
    )
    run = rig.run(doubtful)
    rig.wait_for_feedback(11)
    assert "went to a review queue" in visitor.page(f"/ui/runs/{run['id']}")

    reviewer = Visitor(rig.server).sign_in_as("reviewer")
    seen = reviewer.page(path)
    assert "at least 90% of the time" in seen
    assert "confidence under 0.6" in seen
    assert f"Unsure answers of {rig.project['name']}" in seen
    assert "Turn off" not in seen

    assert visitor.post(f"{path}/student", version=4, off="").status_code == 204
    assert visitor.post(f"{path}/escalation", version=5, off="").status_code == 204
    assert "Turn off" not in visitor.page(path)


def test_escalation_to_a_second_judge_says_when_that_is_down(rig, visitor):
    rule, name = rig.rule(), f"careful-{rig.project['id']}"
    path = f"/ui/rules/{rule['id']}/learning"
    with LoopbackJev() as second:
        second.outage = status(503, {"detail": MARKUP})
        endpoint = {"provider": "typesafe_compatible", "base_url": second.url}
        rig.server.call("PUT", f"/endpoints/{name}", endpoint)
        assert f'value="judge:{name}"' in visitor.page(path)
        unknown = visitor.post(f"{path}/escalation", version=1, below=1, to="judge:nobody")
        assert "no judge named" in unknown.json()["fields"]["to"]
        visitor.post(f"{path}/escalation", version=1, below=1, to=f"judge:{name}")
        judged_runs(rig, states(1))
        page = visitor.page(path)
    assert f"goes to <b>{name}</b>, whose answer replaces it. Waiting now: 1." in page
    assert "The second judge is not answering" in page
    assert MARKUP not in page
    rig.on(rule, "DELETE")
    rig.server.request("DELETE", f"/endpoints/{name}").raise_for_status()


def test_a_file_needs_the_pages_token_like_any_form(rig, visitor):
    url = f"{rig.server.url}/ui/rules/{rig.rule()['id']}/report/upload"
    headers = {"Content-Type": "application/octet-stream"}
    assert visitor.http.post(url, "state,label\na,yes", headers=headers).status_code == 403
    headers["X-CSRF-Token"] = visitor.csrf
    assert "1 label added" in visitor.http.post(url, "state,label\na,yes", headers=headers).text


def test_labelling_leads_back_to_the_card(rig, page):
    rule = rig.rule(display_name=rig.project["name"])
    judged_runs(rig, states(1))
    page.goto(f"/ui/rules/{rule['id']}/report")
    page.get_by_role("button", name="Start labelling").click()
    page.get_by_text("Added 1 at random", exact=True).wait_for()
    page.get_by_text("What the judge saw").wait_for()
    assert not page.get_by_text("Confirm all its answers").count()

    page.keyboard.press("y")
    page.get_by_role("link", name="See the report card").click()

    page.get_by_text("19 more labels needed").wait_for()


def test_a_student_of_the_bundled_judge_needs_no_terms(rig, visitor):
    rule = rig.rule(provider=None, base_url=None, model="local")
    path = f"/ui/rules/{rule['id']}/learning"
    assert "terms forbid" not in visitor.page(path)
    assert visitor.post(f"{path}/student", version=1, target=90).status_code == 204
    rig.on(rule, "DELETE")
