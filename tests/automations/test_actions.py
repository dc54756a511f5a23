"""Automations on a real server, through LangSmith's routes."""

import pytest

from tests.rig import CHOICE, NOUL, ago
from tests.servers import eventually
from tests.stored import tables_holding

on_sqlite = pytest.mark.parametrize("rig", ["server"], indirect=True)


def test_one_rule_takes_every_action_on_an_answer_and_only_once(bench):
    rig, queue = bench.rig, bench.new_queue()
    first = rig.rule()
    second = rig.rule(questions={"topic": CHOICE}, sampling_rate=0)["evaluator_id"]
    rule = bench.automation(
        filter="feedback.upset:*",
        add_to_dataset_id=bench.dataset,
        add_to_annotation_queue_id=queue,
        webhooks=bench.webhooks,
        evaluator_id=second,
    )
    run = rig.run("Where is it?")

    (sent,) = bench.received(1)
    (topic,) = rig.wait_for_feedback(1, key="topic")

    (shown,) = sent["runs"]
    assert (sent["rule_id"], shown["id"], shown["inputs"]) == (rule["id"], run["id"], run["inputs"])
    assert shown["url"] == f"{rig.server.url}/ui/runs/{run['id']}"
    (answer,) = shown["feedback"]
    assert shown["feedback_stats"]["upset"]["avg"] == answer["score"]
    assert bench.receiver.requests[0].headers["x-key"] == "hush"
    (example,) = bench.examples()
    assert (example["inputs"], example["outputs"]) == (run["inputs"], run["outputs"])
    assert bench.call("GET", f"/annotation-queues/{queue}/run/0")["id"] == run["id"]
    assert topic["feedback_source"]["metadata"]["rule_id"] == rule["evaluator_rule_id"]
    (entry,) = rig.on(rule, path="/logs")
    assert [(step["action"], step["outcome"]) for step in entry["steps"]] == [
        (action, "success")
        for action in (
            "add_to_annotation_queue", "add_to_dataset", "webhooks", "evaluators", "extend_only",
        )
    ]  # fmt: skip

    # None of these is a reason to act again: an edit, a new version, a retry, a backfill.
    rig.on(rule, "PATCH", body=rig.on(rule) | {"display_name": "renamed"})
    rig.on(first, "PATCH", body={"questions": {"upset": NOUL | {"instructions": "Angry?"}}})
    for each in (first, rule):
        rig.on(each, "POST", "/retry", {"run_id": run["id"]})
    assert rig.on(rule, "POST", "/backfills", {"backfill_from": ago(days=1)})["total"] == 0
    rig.wait_for_feedback(2, key="upset", include_superseded=True)
    later = rig.run()
    bench.wait_for(rule, done=2)
    assert [body["runs"][0]["id"] for body in bench.received(2)] == [run["id"], later["id"]]
    assert len(bench.examples()) == 2

    rig.on(rule, "DELETE")
    gone = rig.server.request("GET", f"/runs/rules/{rule['evaluator_rule_id']}")
    assert (gone.status_code, len(bench.examples())) == (404, 2)


@pytest.mark.parametrize("group_by", [None, "thread_id"])
@on_sqlite
def test_a_webhook_without_text_holds_nothing_that_a_sender_wrote(bench, group_by):
    rig, text = bench.rig, "jane@example.com"
    (rig.thread_rule if group_by else rig.rule)(questions={"topic": CHOICE})
    bench.automation(
        **{"thread_filter" if group_by else "filter": "feedback.topic:*"},
        group_by=group_by,
        webhooks=bench.webhooks,
        include_trace_text=False,
    )
    said = {"name": text, "error": text, "tags": [text], "events": [{"name": text}]}
    run = rig.new_run(text, metadata={"thread_id": text}, outputs={text: text}, **said)
    source = {"type": "model", "metadata": {"note": text, "typesafe": text}}
    bench.give(run, "note", value=text, comment=text, correction=text, feedback_source=source)
    rig.send(run)

    (sent,) = bench.received(1)

    assert b"jane" not in bench.receiver.requests[0].body
    (subject,) = sent["threads" if group_by else "runs"]
    assert subject["url"].endswith(run["id"])
    (topic,) = [entry["value"] for entry in subject["feedback"] if entry["key"] == "topic"]
    assert subject["feedback_stats"]["topic"]["values"] == {topic: 1}


@on_sqlite
def test_rules_that_trigger_each_other_come_to_rest(bench):
    rig = bench.rig
    ping, pong = (rig.rule(questions={key: NOUL}, sampling_rate=0) for key in ("ping", "pong"))
    cycle = [
        bench.automation(filter=text, evaluator_id=judge["evaluator_id"], webhooks=bench.webhooks)
        for text, judge in (("feedback.ping:*", pong), ("feedback.pong:*", ping))
    ]
    for count in (1, 2):  # the second run goes round after anything that the first left behind
        bench.give(rig.run(), "ping", score=1)
        rig.wait_for_feedback(3 * count)

    for rule in cycle:
        bench.wait_for(rule, done=2)
        bench.wait_for({"id": rule["evaluator_rule_id"]}, done=2)
    assert (len(bench.received(4)), len(rig.feedback())) == (4, 6)


def test_a_deleted_dataset_is_a_reason_and_a_retry_makes_up_for_it(bench):
    rig = bench.rig
    rule = bench.automation(add_to_dataset_id=bench.dataset, webhooks=bench.webhooks)
    bench.call("DELETE", f"/datasets/{bench.dataset}")
    run = rig.run()
    bench.wait_for(rule, partial=1)

    reason = "Its dataset has been deleted. Choose another, and then retry."
    assert (bench.why(run, rule)["message"], rig.on(rule)["notices"]) == (reason, [reason])

    rig.on(rule, "PATCH", body={"add_to_dataset_id": (other := bench.new_dataset())})
    assert rig.on(rule, "POST", "/retry", {"cause": "missing_target"}) == {"queued": 1}
    bench.wait_for(rule, done=1)
    assert [example["source_run_id"] for example in bench.examples(other)] == [run["id"]]
    assert len(bench.received(1)) == 1


def test_a_thread_is_acted_on_by_its_current_answer_and_not_again_when_a_turn_is_erased(bench):
    rig, thread = bench.rig, {"thread_id": "chat"}
    rig.thread_rule()
    # It has the project's idle time, of ten minutes, but the answer shows that the thread is idle.
    rule = bench.automation(
        group_by="thread_id",
        thread_filter="feedback.upset:*",
        add_to_dataset_id=bench.dataset,
        webhooks=bench.webhooks,
    )
    turns = [rig.run("One", metadata=thread), rig.run("Two", metadata=thread)]
    bench.received(1)
    turns.append(rig.run("Three", metadata=thread))

    shown = [body["threads"][0] for body in bench.received(2)]

    assert [[run["id"] for run in each["runs"]] for each in shown] == [
        [turn["id"] for turn in turns[:count]] for count in (2, 3)
    ]
    assert [each["feedback"][0]["run_id"] for each in shown] == [t["id"] for t in turns[1:]]
    (example,) = bench.examples()
    asked = [m["content"] for m in example["inputs"]["messages"] if m["role"] == "user"]
    assert asked == ["One", "Two", "Three"]

    erased = {"session_id": rig.project["id"], "trace_ids": [turns[0]["id"], turns[2]["id"]]}
    report = bench.call("POST", "/runs/delete", erased)
    assert example["id"] in str(report)
    rig.wait_for_feedback(1)
    eventually(lambda: bench.why(turns[1], rule)["standing"] == "done")
    assert len(bench.receiver.requests) == 2
    assert not tables_holding(rig.server, turns[0]["id"])
    # The example stays, as the report says, and its source is the last turn that it holds.
    assert tables_holding(rig.server, example["source_run_id"]) == {"examples"}
    assert example["source_run_id"] == turns[2]["id"]


@on_sqlite
def test_a_backfill_takes_corrections_and_each_run_says_why_it_was_left(bench):
    rig = bench.rig
    plain, corrected, other = rig.run(), rig.run(), rig.run(name="other")
    bench.give(corrected, "fix", correction={"output": "Sorry."})
    fields = {"add_to_dataset_id": bench.dataset, "add_to_dataset_prefer_correction": True}
    rule = bench.automation(filter="name:bot", **fields)
    eventually(lambda: bench.why(plain, rule)["standing"] == "missed")
    assert bench.why(other, rule)["message"] == 'It does not pass filter eq(name, "bot").'

    rig.on(rule, "PATCH", body={"backfill_from": ago(days=1)})

    bench.wait_for(rule, done=2)
    assert {e["source_run_id"]: e["outputs"]["output"] for e in bench.examples()} == {
        plain["id"]: "Noted.",
        corrected["id"]: "Sorry.",
    }
    assert "Added to the dataset" in bench.why(plain, rule)["message"]


@on_sqlite
def test_the_sdk_makes_one_and_a_member_sets_no_address(bench):
    server = bench.rig.server
    made = server.langsmith().evaluators.create_rule(**bench.body(webhooks=bench.webhooks))
    (listed,) = bench.call("GET", "/runs/rules", session_id=bench.rig.project["id"])
    assert (listed["id"], made.webhooks[0].url) == (made.id, bench.receiver.url)
    assert "hush" not in str(listed)

    member = {"x-api-key": bench.call("POST", "/keys", {"name": "m", "role": "member"})["key"]}
    for webhooks, status in ((bench.webhooks, 403), (listed["webhooks"], 200)):
        body = bench.body(webhooks=webhooks)
        for method, path in (("POST", "/runs/rules"), ("PATCH", f"/runs/rules/{made.id}")):
            assert server.request(method, path, json=body, headers=member).status_code == status


@on_sqlite
def test_what_cannot_work_is_refused_with_its_cause(bench):
    nothing = "00000000-0000-4000-8000-000000000000"
    own_dataset = {"dataset_id": bench.dataset, "add_to_dataset_id": bench.dataset}
    for fields, cause in (
        ({}, "needs an action"),
        ({"add_to_dataset_id": nothing}, "no dataset with the id"),
        ({"add_to_annotation_queue_id": nothing}, "no review queue with the id"),
        ({"webhooks": [{"destination_id": nothing}]}, "no destination with the id"),
        ({"webhooks": [{}]}, "needs a `url`"),
        ({"webhooks": [{"destination_id": nothing, "headers": {"a": "b"}}]}, "on the destination"),
        ({"extend_only": True, "transient": True}, "`transient` is not supported"),
        ({"session_id": None, **own_dataset}, "cannot add to that dataset"),
    ):
        refusal = bench.rig.server.request("POST", "/runs/rules", json=bench.body(**fields))
        assert (refusal.status_code, cause in refusal.text) == (422, True), refusal.text


@on_sqlite
def test_a_resumed_thread_waits_for_its_new_answer(bench):
    rig, thread = bench.rig, {"thread_id": "chat"}
    judging = rig.thread_rule()
    fields = {"group_by": "thread_id", "idle_seconds": 1, "webhooks": bench.webhooks}
    rule = bench.automation(filter="feedback.upset:*", **fields)
    rig.run(metadata=thread)
    bench.received(1)
    rig.on(judging, "PATCH", body={"idle_seconds": 600})

    last = rig.run(metadata=thread)
    eventually(lambda: "new answers have yet to come" in bench.why(last, rule)["message"])
    rig.on(judging, "PATCH", body={"idle_seconds": 1})

    assert bench.received(2)[1]["threads"][0]["feedback"][0]["run_id"] == last["id"]


@on_sqlite
def test_editing_a_rule_keeps_its_evaluators_learning_settings(bench):
    rule = bench.rig.rule()
    path = f"/evaluators/{rule['evaluator_id']}"
    escalation = {"below": 0.7, "queue_id": (queue := bench.new_queue())}
    bench.call("PUT", f"{path}/escalation", escalation)

    bench.rig.on(rule, "PATCH", body={"questions": {"topic": CHOICE}})

    assert queue in str(bench.call("GET", f"{path}/learning"))


def test_a_receiver_that_fails_shows_on_the_automation(bench):
    bench.receiver.status = 410
    rule = bench.automation(webhooks=bench.webhooks)
    bench.rig.run()

    (notice,) = eventually(lambda: bench.rig.on(rule)["notices"], 10)

    assert notice.endswith("is failing. The receiver answered 410 Gone.")


def test_only_feedback_that_its_filter_reads_sets_it_off_on_an_older_run(bench):
    rig, marked = bench.rig, {"type": "api", "metadata": {"label": True}}
    rig.rule()
    rig.send(*(old := [rig.new_run() for _ in range(4)]))
    answers = {each["run_id"]: each["id"] for each in rig.wait_for_feedback(4)}
    rule = bench.automation(filter="feedback.upset:*", add_to_dataset_id=bench.dataset)
    label_filter = "feedback_key:upset feedback_kind:label"
    of_labels = bench.automation(filter=label_filter, extend_only=True)

    bench.give(old[0], "upset", score=1, feedback_source=marked)
    bench.call("PATCH", f"/feedback/{answers[old[1]['id']]}", {"correction": {"label": "no"}})
    bench.give(old[2], "thumbs", score=1)
    bench.give(old[3], "upset", score=1)

    bench.wait_for(of_labels, done=2)
    eventually(lambda: bench.why(old[3], rule)["standing"] == "done")
    assert [example["source_run_id"] for example in bench.examples()] == [old[3]["id"]]
