"""Threads: judged whole once idle, and again when they are resumed."""

import json

from tests import needs
from tests.rig import ago
from tests.servers import eventually


def turn(rig, said, reply, thread="t", **fields):
    return rig.new_run(said, outputs={"output": reply}, metadata={"thread_id": thread}, **fields)


def test_turns_are_judged_together_in_start_order(rig):
    rig.thread_rule()
    last = turn(rig, "Still waiting.", "It is on its way.", start_time=ago(minutes=1))
    rig.send(last)
    rig.send(turn(rig, "Where is it?", "I will check.", start_time=ago(minutes=2)))

    (entry,) = rig.wait_for_feedback(1)

    assert (entry["feedback_thread_id"], entry["run_id"]) == ("t", last["id"])
    assert [line for line in rig.states[-1].splitlines() if line] == [
        "User: Where is it?",
        "Assistant: I will check.",
        "User: Still waiting.",
        "Assistant: It is on its way.",
    ]


def test_a_resumed_thread_is_judged_again_and_counts_once(rig):
    rig.thread_rule()
    rig.send(turn(rig, "Hello.", "Hi."))
    rig.wait_for_feedback(1)
    rig.send(second := turn(rig, "Goodbye.", "Bye."))

    old, new = rig.wait_for_feedback(2, include_superseded=True)

    assert (old["superseded"], new["superseded"], new["run_id"]) == (True, False, second["id"])
    stats = rig.server.call("GET", "/api/v2/threads/t/stats", session_id=rig.project["id"])
    assert (stats["turns"], stats["feedback_stats"]["upset"]["n"]) == (2, 1)


def test_the_idle_time_is_ten_minutes_until_the_project_shortens_it(rig):
    rule = rig.thread_rule(idle_seconds=None)
    rig.send(run := turn(rig, "Hello.", "Hi."))
    rig.wait_until(run, rule, "waiting_for_idle")
    rig.send(turn(rig, "More.", "Yes."))
    rig.wait_until(run, rule, "waiting_for_idle")
    assert rig.counts(rule) == {"queued": 1}

    rig.server.call("PATCH", f"/sessions/{rig.project['id']}", {"idle_seconds": 1})

    rig.wait_until(run, rule, "done")
    assert len(rig.jev.requests) == 1


def test_a_thread_with_a_turn_in_progress_is_not_idle(rig):
    rule = rig.thread_rule()
    open_turn = turn(rig, "And then?", "Done.", end_time=None)
    rig.send(turn(rig, "Hello.", "Hi.", start_time=ago(minutes=1)), open_turn)
    rig.send(other := turn(rig, "Unrelated.", "Yes.", thread="other"))
    rig.wait_until(other, rule, "done")
    rig.wait_until(open_turn, rule, "waiting_for_idle")

    rig.server.call("PATCH", f"/runs/{open_turn['id']}", {"end_time": ago()})

    rig.wait_until(open_turn, rule, "done")
    assert len(rig.jev.requests) == 2


def test_a_thread_matches_when_any_turn_does_and_as_a_whole(rig):
    rule = rig.thread_rule(filter='has(tags, "vip")', thread_filter="gte(turn_count, 2)")
    short = turn(rig, "a", "b", "short", tags=["vip"])
    plain = [turn(rig, "a", "b", "plain"), turn(rig, "c", "d", "plain")]
    rig.send(short, *plain, turn(rig, "a", "b", "both", tags=["vip"]), turn(rig, "c", "d", "both"))

    assert [entry["feedback_thread_id"] for entry in rig.wait_for_feedback(1)] == ["both"]
    assert "turn_count" in rig.why(short, rule)["message"]
    assert "vip" in rig.why(plain[0], rule)["message"]
    assert "thread_id" in rig.why(rig.run(), rule)["message"]


def test_real_conversations_sent_turn_by_turn_are_judged_whole(rig):
    lines = needs.shared_data("traces/conversations/tau_airline_gpt4o.jsonl").read_text()
    conversations = {row["id"]: row["messages"] for row in map(json.loads, lines.splitlines())}
    client = rig.server.client()
    rule = rig.thread_rule(
        prompt=[["human", "{{#all_messages}}{{role}}|{{/all_messages}}"]], idle_seconds=3600
    )
    for id, messages in conversations.items():
        asked = [n for n, message in enumerate(messages) if message["role"] == "user"]
        for start, end in zip(asked, [*asked[1:], len(messages)], strict=True):
            run = rig.new_run(
                inputs={"messages": messages[: start + 1]},
                outputs={"messages": messages[start + 1 : end]},
                metadata={"thread_id": id},
            )
            client.create_run(**run, dotted_order=f"20270101T000000000000Z{run['id']}")
    client.flush()
    rig.on(rule, "PATCH", body={"idle_seconds": 2})

    eventually(lambda: rig.counts(rule) == {"done": 132}, 60)

    assert sorted(entry["feedback_thread_id"] for entry in rig.feedback()) == sorted(conversations)
    for entry in rig.on(rule, path="/logs", limit=1000, include_state=True):
        roles = [message["role"] for message in conversations[entry["thread_id"]]]
        assert entry["state"] == "|".join(roles) + "|"


def test_a_turn_that_joins_late_has_the_thread_judged_again(rig):
    rule = rig.thread_rule()
    first = rig.run("Hello.", start_time=ago(minutes=1))
    rig.send(second := turn(rig, "Goodbye.", "Bye."))
    rig.wait_until(second, rule, "done")

    child = rig.run(parent=first, metadata={"thread_id": "t"})

    rig.wait_for_feedback(2, include_superseded=True)
    assert "Hello." in rig.states[-1]
    assert rig.why(rig.run(parent=child), rule)["standing"] == "done"
