"""A trace's page and a thread's."""

import json
import re
import uuid
from datetime import UTC, datetime
from html import unescape

from tests.loopback_jev import MODEL, status
from tests.rig import ONE_OF_EACH, ago
from tests.servers import eventually
from tests.web.browser import MARKUP, Visitor
from tests.web.browsing.reading import link_to, text_of


def answers_on(visitor, run):
    return text_of(visitor.page(f"/ui/runs/{run['id']}/answers"))


def retry(visitor, html, rule):
    action = unescape(re.search(r'action="(/ui/retry[^"]*)"', html)[1])
    return visitor.post(action, rule_id=rule["id"])


def test_an_answer_keeps_its_bars_model_version_and_state(rig, visitor):
    rule = rig.rule(questions=ONE_OF_EACH)
    run = rig.run("Where is my parcel?")
    given = {entry["key"]: entry for entry in rig.wait_for_feedback(3)}
    rig.server.call("POST", "/feedback", {"run_id": run["id"], "key": "upset", "comment": "Grr"})

    shown = answers_on(visitor, run)

    chance = given["upset"]["score"]
    assert f"{chance:.2f} Is the user upset? yes {chance:.0%} no {1 - chance:.0%}" in shown
    assert f"topic {given['topic']['value']} Topic?" in shown
    assert re.search(r"0 calm \S+ 1 cross \S+ 2 furious", shown)
    assert f"{MODEL} · version 1" in shown
    assert (
        "Exact state judged Where is my parcel? User feedback upset Grr What automations" in shown
    )

    rig.jev.script(status(400, {"detail": "Too rude"}))
    rig.on(rule, "PATCH", body={"prompt": [["human", "Second: {{text}}"]]})
    rig.on(rule, "POST", "/retry", {"run_id": run["id"]})
    rig.wait_until(run, rule, "failed")
    shown = answers_on(visitor, run)
    assert re.search(r"Failed Retry .*Too rude.* from before\..* version 1", shown)
    assert "Exact state judged Where is my parcel?" in shown

    rig.on(rule, "DELETE")
    assert re.search(r"Rule deleted upset .* version 1", answers_on(visitor, run))


def test_a_missing_answer_has_its_reason_and_can_be_retried(rig, visitor):
    earlier = rig.run()
    child = rig.run(parent=earlier)
    rule = rig.rule()
    assert "Filtered out It does not pass" in answers_on(visitor, child)
    rig.wait_until(earlier, rule, "missed")
    html = visitor.page(f"/ui/runs/{earlier['id']}")
    assert "Not judged Judge now It matches, but came before the rule was made" in text_of(html)

    reviewer = Visitor(rig.server).sign_in_as("reviewer")
    assert "Judge now" not in reviewer.page(f"/ui/runs/{earlier['id']}")
    assert retry(reviewer, html, rule).status_code == 403
    assert retry(visitor, html, rule).ok

    eventually(lambda: "Exact state judged" in answers_on(visitor, earlier))


def test_a_run_shows_its_chat_error_and_files(rig, visitor):
    id, now = str(uuid.uuid4()), datetime.now(UTC)
    call = {"id": "c1", "function": {"name": "look_up", "arguments": '{"order":7}'}}
    messages = [
        {"role": "user", "content": "Where is 7?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "{not json"},
    ]
    run = rig.new_run(id=id, trace_id=id, inputs={"messages": messages, "model": "m"}, error="Boom")
    run |= {"dotted_order": f"{now:%Y%m%dT%H%M%S%fZ}{id}", "start_time": now}
    client = rig.server.client()
    client.multipart_ingest(create=[run | {"attachments": {"page": ("text/html", b"<b>")}}])
    client.flush()

    html = visitor.page(f"/ui/runs/{id}")

    chat = 'user Where is 7? assistant look_up c1 { "order": 7 } tool c1 {not json Other fields'
    assert f"Error Boom Input {chat} model model m Output output Noted." in text_of(html)
    saved = visitor.get(link_to(html, "page text/html"))
    assert (saved.content, saved.headers["content-type"]) == (b"<b>", "application/octet-stream")
    assert saved.headers["content-disposition"] == "attachment; filename*=UTF-8''page.html"
    assert visitor.get(link_to(html, "Download the run")).json()["inputs"]["messages"] == messages
    assert '"error": "Boom"' in text_of(visitor.page(f"/ui/runs/{id}/raw"))
    assert visitor.get("/ui/runs/nothing").status_code == 404


def test_the_tree_has_orphans_cycles_and_timings(rig, visitor):
    root = rig.new_run(
        name="root", start_time="2027-01-01T00:00:00", end_time="2027-01-01T00:00:04"
    )
    times = {"start_time": "2027-01-01T00:00:01", "end_time": "2027-01-01T00:00:02"}
    child, orphan, looped = (rig.new_run(parent=root, name=n, **times) for n in (MARKUP, "o", "l"))
    orphan["parent_run_id"] = str(uuid.uuid4())
    partner = rig.new_run(parent=looped, name="p", **times)
    rig.send(root, child, orphan, looped | {"parent_run_id": partner["id"]}, partner)

    html = visitor.page(f"/ui/runs/{child['id']}")

    nodes = json.loads(re.search(r'id="tree-nodes">(.*?)</script>', html)[1])
    assert [(node["name"], node["depth"], node["flaw"]) for node in nodes] == [
        ("root", 0, None),
        (MARKUP, 1, None),
        ("o", 0, "orphan"),
        ("l", 0, "cycle"),
        ("p", 1, None),
    ]
    assert (nodes[1]["took"], nodes[1]["from"], nodes[1]["to"]) == ("1 s", 25, 50)


def test_a_page_stays_small_and_gives_the_rest_on_request(rig, visitor):
    long = f"{MARKUP} é\n" * 20_000
    messages = [{"role": "user", "content": f"message {number}"} for number in range(3000)]
    run = rig.run(inputs={"messages": [*messages, {"role": "user", "content": long}]})

    html = visitor.page(f"/ui/runs/{run['id']}")

    assert len(html) < 100_000
    assert "2,901 earlier messages" in html
    assert json.loads(visitor.page(link_to(html, "Show all")))[0] == messages[0]
    whole = visitor.get(link_to(html, f"Show all {len(long):,}"))
    assert (whole.text, whole.headers["content-type"]) == (long, "text/plain; charset=utf-8")
    assert visitor.get(f"/ui/runs/{run['id']}", passage="0").status_code == 404


def test_a_thread_says_each_message_once_on_any_page(rig, visitor):
    rule, thread_id, history, turns = rig.thread_rule(), "one\ntwo & more", [], []
    for number in range(1, 53):
        history = [*history, {"role": "user", "content": f"Question {number}?"}]
        fields = {"inputs": {"messages": history}, "outputs": {"output": f"Answer {number}."}}
        fields |= {"metadata": {"thread_id": thread_id}, "start_time": ago(minutes=60 - number)}
        turns.append(rig.new_run(**fields))
        history = [*history, {"role": "assistant", "content": f"Answer {number}."}]
    rig.send(*turns)
    rig.wait_for_feedback(1)
    rig.server.call("POST", "/feedback", {"run_id": turns[0]["id"], "key": "thumbs", "score": 1})
    path = f"/ui/projects/{rig.project['id']}/thread"

    first = visitor.page(path, id=thread_id)
    second = visitor.page(link_to(first, "Next"))

    said, answers = text_of(first).split("Answers on the thread")
    assert re.findall(r"Question (\d+)", said) == [str(number) for number in range(1, 51)]
    assert "user Question 1? assistant Answer 1. thumbs user 1 Turn 2" in said
    assert "Exact state judged User: Question 1?" in answers
    said = text_of(second).split("Answers on the thread")[0]
    assert re.findall(r"Question (\d+)", said) == ["51", "52"]
    assert "On the whole thread" in answers_on(visitor, turns[0])

    assert retry(visitor, first, rule).ok
    eventually(lambda: len(rig.jev.requests) == 2)
    assert visitor.get(path, id="none").status_code == 404
    assert visitor.get(path, id=thread_id, page=3).status_code == 404
