import re
import uuid

import pytest

from tests.loopback_jev import LoopbackJev
from tests.review.helpers import Person, judged_runs, labels_in, of_kind, queue_of
from tests.rig import ONE_OF_EACH, Rig
from tests.web.browser import MARKUP, Visitor, watched_page

INTENTS = {
    "type": "choice",
    "instructions": "Intent?",
    "options": [f"intent_{n}" for n in range(77)],
}


@pytest.fixture
def rig(server):
    with LoopbackJev() as jev:
        rig = Rig(server, jev)
        yield rig
        for rule in server.call("GET", "/runs/rules", session_id=rig.project["id"]):
            rig.on(rule, "DELETE")


def press(page, *keys, then):
    for key in keys:
        page.keyboard.press(key)
    page.locator("#review").get_by_text(then).first.wait_for()


def said(rig, run):
    return {key: given for key, given, _ in labels_in(rig, run=run["id"])}


def test_a_reviewer_answers_with_one_key_each_and_can_skip_and_undo(rig, browser):
    runs = judged_runs(rig, 3, ONE_OF_EACH | {"intent": INTENTS}, MARKUP)
    queue, answers = queue_of(rig.server, runs), of_kind(rig, "judge")
    with watched_page(browser, rig.server, signed_in=False) as page:
        page.goto(f"/ui/queues/{queue['id']}/review")
        page.locator("input[name=key]").fill(Person(rig.server, "Ana").key)
        page.keyboard.press("Enter")
        press(page, then=f"{MARKUP} 0")

        press(page, "y", "2", "0", "/", *"t 76", "Enter", then=f"{MARKUP} 1")
        expected = {"upset": 1, "topic": "delivery", "mood": 0, "intent": "intent_76"}
        assert said(rig, runs[0]) == expected

        press(page, "u", then=f"{MARKUP} 0")
        assert labels_in(rig) == []
        press(page, "u", "2", "x", then=f"{MARKUP} 1")
        assert said(rig, runs[0]) == {"upset": 1, "topic": "delivery", "mood": 2}

        press(page, "s", then=f"{MARKUP} 2")
        press(page, "Enter", "a", then="Nothing more for you now")
        judged = {
            a["key"]: a["value"] or a["score"] for a in answers if a["run_id"] == runs[2]["id"]
        }
        confirmed = said(rig, runs[2])
        assert (confirmed["topic"], confirmed["intent"]) == (judged["topic"], judged["intent"])
        assert confirmed["upset"] == (judged["upset"] >= 0.5)

        page.get_by_role("button", name="Review 1 skipped item").click()
        press(page, then=f"{MARKUP} 1")
        press(page, "a", then="The queue is done")
    assert {name for _, _, name in labels_in(rig)} == {"Ana"}
    assert of_kind(rig, "judge") == answers


def test_a_thread_is_corrected_on_its_page_queued_and_asked_the_rubric(rig, page):
    rig.thread_rule()
    rig.run("Where is my parcel?", metadata={"thread_id": "t"})
    rig.wait_for_feedback(1)
    stars, note = f"stars-{uuid.uuid4()}", f"note-{uuid.uuid4()}"
    config = {"feedback_key": stars, "feedback_config": {"type": "continuous", "min": 1, "max": 5}}
    rig.server.call("POST", "/feedback-configs", config)
    rubric = [{"feedback_key": stars, "is_required": True}, {"feedback_key": note}]
    queue = queue_of(rig.server, [], rubric_items=rubric)

    page.goto(f"/ui/projects/{rig.project['id']}/thread?id=t")
    page.get_by_role("button", name="no", exact=True).click()
    page.get_by_text("by TRACEJUDGE_API_KEY").wait_for()
    assert [(e["score"], e["feedback_thread_id"]) for e in of_kind(rig, "label")] == [(0, "t")]
    page.get_by_text("Add to queue").click()
    page.get_by_role("button", name=queue["name"]).click()
    page.get_by_role("button", name=f"{queue['name']} waiting").wait_for()

    page.goto(f"/ui/queues/{queue['id']}")
    page.get_by_text("Start reviewing").click()
    press(page, then="Where is my parcel?")
    press(page, "y", "x", "4", *"says", "Enter", then="The queue is done")
    assert [label[:2] for label in labels_in(rig)] == [("upset", 1), (stars, 4), (note, "says")]


def test_two_browsers_with_one_key_get_different_items_of_unjudged_runs(rig):
    rig.send(*(runs := [rig.new_run(f"message {number}") for number in range(2)]))
    rig.rule(questions=ONE_OF_EACH, filter='eq(name, "none")')
    path = f"/ui/queues/{queue_of(rig.server, runs)['id']}"
    first, second, third = (Visitor(rig.server).sign_in() for _ in range(3))

    sheets = [visitor.post(f"{path}/review").text for visitor in (first, second, third, first)]

    assert [re.findall(r"message \d", sheet) for sheet in sheets] == [
        ["message 0"], ["message 1"], [], ["message 0"],
    ]  # fmt: skip
    assert "Is the user upset?" in sheets[0]
    assert "2 with other reviewers" in sheets[2]
    item, until = re.search(r'data-item="(.*?)" data-held-until="(\d+)"', sheets[3]).groups()
    wrong = first.post(f"{path}/review", complete=item, answers='[["topic", "cats", 0]]')
    assert "no option 'cats'" in wrong.json()["message"]
    first.post(f"{path}/release", held_until=until)
    assert "message 0" in third.post(f"{path}/review").text
    assert first.post(f"{path}/review", undo=item).status_code == 409


def test_a_queue_is_made_edited_and_deleted(visitor):
    name = f"{MARKUP}{uuid.uuid4()}"
    path = visitor.post("/ui/queues", name=name).headers["X-Location"]
    assert "already" in visitor.post("/ui/queues", name=name).json()["fields"]["name"]
    assert (
        "reviews_per_item" in visitor.post(path, name=name, reviews_per_item="0").json()["fields"]
    )

    visitor.post(path, name=name, description="Checked weekly")

    for listed in (visitor.page(path), visitor.page("/ui/queues")):
        assert "Checked weekly" in listed
        assert MARKUP not in listed
    visitor.post(f"{path}/delete")
    assert visitor.get(path).status_code == 404


def test_a_thread_whose_turn_has_moved_does_not_block_the_queue(rig, visitor):
    run = rig.run("message 0", metadata={"thread_id": "before"})
    queue = queue_of(rig.server, [])
    add = f"/ui/projects/{rig.project['id']}/queues?subject="
    for subject in ("before&is_thread=1", run["id"]):
        assert visitor.post(add + subject, queue=queue["id"]).ok
    rig.server.call("PATCH", f"/runs/{run['id']}", {"extra": {"metadata": {"thread_id": "after"}}})

    sheet = visitor.post(f"/ui/queues/{queue['id']}/review").text

    assert "message 0" in sheet
    assert "0 done, 1 waiting" in sheet
