"""Which runs get judged, when, and how often."""

import uuid

import pytest

from tests.loopback_jev import MODEL, answer_for, rate_limited
from tests.rig import NOUL, ONE_OF_EACH, ago
from tests.servers import eventually


def test_each_answer_becomes_feedback_under_its_own_key(rig):
    rule = rig.rule(questions=ONE_OF_EACH)
    run = rig.run("Where is my <parcel> & why 这么慢?")

    found = {entry["key"]: entry for entry in rig.wait_for_feedback(3)}

    (request,) = rig.jev.requests
    assert request.body["state"] == "Where is my <parcel> & why 这么慢?"
    said = {k: answer_for(rig.states[0], q) for k, q in request.body["questions"].items()}
    assert (found["upset"]["score"], found["upset"]["value"]) == (said["upset"]["noul"], None)
    assert (found["topic"]["score"], found["topic"]["value"]) == (None, said["topic"]["choice"])
    assert (found["mood"]["score"], found["mood"]["value"]) == (said["mood"]["score"], None)
    for key, entry in found.items():
        metadata = entry["feedback_source"]["metadata"]
        assert entry["run_id"] == run["id"]
        assert (metadata["model"], metadata["evaluator_version"]) == (MODEL, 1)
        assert metadata["typesafe"].keys() == said[key].keys()
    stored = found["mood"]["feedback_source"]["metadata"]["typesafe"]
    assert stored["confidence"] == said["mood"]["confidence"]
    assert stored["probabilities"] == pytest.approx(said["mood"]["probabilities"], abs=0.011)
    assert rig.why(run, rule)["evaluation"]["state"] == rig.states[0]


def test_a_run_is_judged_when_it_finishes_whatever_its_clock_says(rig):
    rule = rig.rule()
    run = rig.run(start_time="2001-01-01T00:00:00Z", end_time=None)
    assert rig.why(run, rule)["standing"] == "unfinished"

    rig.server.call("PATCH", f"/runs/{run['id']}", {"end_time": "2001-01-01T00:00:05Z"})

    assert rig.wait_for_feedback(1)[0]["run_id"] == run["id"]


def test_a_patch_that_overtakes_its_post_waits_for_it(rig):
    rig.rule()
    run = rig.new_run("late post", end_time=None)
    rig.server.call("PATCH", f"/runs/{run['id']}", {"end_time": ago()})
    rig.send(run)

    rig.wait_for_feedback(1)
    assert rig.states == ["late post"]


def test_a_run_that_is_sent_again_is_not_judged_again(rig):
    rule = rig.rule()
    run = rig.run()
    rig.wait_for_feedback(1)

    rig.send(run)
    rig.server.call("PATCH", f"/runs/{run['id']}", {"tags": ["seen"]})
    rig.wait_until(rig.run(), rule, "done")

    assert len(rig.feedback()) == len(rig.jev.requests) == 2


def test_no_filter_means_every_run(rig):
    rig.rule(filter="")
    root = rig.new_run()
    rig.send(root, child := rig.new_run(parent=root))

    assert {entry["run_id"] for entry in rig.wait_for_feedback(2)} == {root["id"], child["id"]}


def test_the_clause_that_a_run_fails_is_named(rig):
    rule = rig.rule(filter='and(eq(is_root, true), eq(name, "agent"), has(tags, "x"))')

    why = rig.why(rig.run(tags=["x"]), rule)

    assert why["standing"] == "filtered_out"
    assert why["message"] == 'It does not pass filter eq(name, "agent").'


@pytest.mark.parametrize("arrives", ["feedback", "tag", "child"])
def test_a_filter_matches_whenever_its_subject_arrives(rig, arrives):
    run = rig.run(start_time=ago(days=9))
    filters = {
        "feedback": {"filter": 'and(eq(feedback_key, "thumbs"), eq(feedback_score, 0))'},
        "tag": {"filter": 'has(tags, "escalated")'},
        "child": {"tree_filter": 'eq(name, "refund")'},
    }
    rule = rig.rule(**filters[arrives])
    assert rig.why(run, rule)["standing"] == "filtered_out"

    if arrives == "feedback":
        rig.server.call("POST", "/feedback", {"run_id": run["id"], "key": "thumbs", "score": 0})
    elif arrives == "tag":
        rig.server.call("PATCH", f"/runs/{run['id']}", {"tags": ["escalated"]})
    else:
        rig.run(parent=run, name="refund")

    assert [entry["run_id"] for entry in rig.wait_for_feedback(1, key="upset")] == [run["id"]]


def test_one_evaluator_can_follow_another(rig):
    rig.rule()
    rig.rule(filter='eq(feedback_key, "upset")', questions={"second": NOUL})
    rig.run()

    assert [entry["key"] for entry in rig.wait_for_feedback(2)] == ["upset", "second"]


def test_a_run_from_before_the_rule_is_left_alone_even_when_it_gets_feedback(rig):
    old = rig.run()
    rule = rig.rule()
    rig.server.call("POST", "/feedback", {"run_id": old["id"], "key": "thumbs", "score": 1})
    rig.wait_until(rig.run(), rule, "done")

    assert "before the rule was made" in rig.wait_until(old, rule, "missed")["message"]


def test_rules_at_one_rate_see_the_same_sample(rig):
    first = rig.rule(sampling_rate=0.3, questions={"a": NOUL})
    rig.rule(sampling_rate=0.3, questions={"b": NOUL})
    ids = [str(uuid.uuid5(uuid.UUID(rig.project["id"]), str(n))) for n in range(200)]
    runs = [rig.new_run(id=id, trace_id=str(uuid.UUID(int=n + 1))) for n, id in enumerate(ids)]
    rig.send(*runs)
    sampled = {run["id"] for run in runs if rig.why(run, first)["standing"] != "not_sampled"}

    rig.wait_for_feedback(2 * len(sampled))

    assert 45 <= len(sampled) <= 75
    for key in "ab":
        assert {entry["run_id"] for entry in rig.feedback(key=key)} == sampled


def test_a_state_that_reads_children_waits_for_them(rig):
    rig.rule(variable_mapping={"text": "children.lookup.last.output.output"})
    root = rig.run()
    rig.run(parent=root, name="lookup", run_type="tool", outputs={"output": "in stock"})

    rig.wait_for_feedback(1)
    assert rig.states == ["in stock"]


def test_a_missing_path_is_a_named_skip(rig):
    rule = rig.rule(variable_mapping={"text": "input.question"})

    why = rig.wait_until(rig.run(), rule, "skipped")

    assert "input.question" in why["message"]
    assert rig.jev.requests == rig.feedback() == []


def test_a_paused_rule_judges_nothing_until_it_is_resumed(rig):
    rule = rig.rule()
    assert rig.on(rule, "PATCH", body={"is_enabled": False})["disabled_reason"]
    during = rig.run()
    assert rig.why(during, rule)["standing"] == "paused"

    rig.on(rule, "PATCH", body={"is_enabled": True})
    rig.wait_until(rig.run(), rule, "done")

    assert "resumed" in rig.wait_until(during, rule, "missed")["message"]


def test_an_edit_is_a_new_version_and_judging_again_supersedes_the_old_answer(rig):
    rule = rig.rule()
    run = rig.run()
    rig.wait_for_feedback(1)

    edited = rig.on(rule, "PATCH", body={"questions": {"upset": NOUL | {"instructions": "Cross?"}}})
    assert edited["evaluator_version"] == 2
    assert rig.why(run, rule)["evaluation"]["evaluator_version"] == 1
    rig.on(rule, "POST", "/retry", {"run_id": run["id"]})

    both = rig.wait_for_feedback(2, include_superseded=True)
    versions = [entry["feedback_source"]["metadata"]["evaluator_version"] for entry in both]
    assert list(zip(versions, [e["superseded"] for e in both], strict=True)) == [
        (1, True),
        (2, False),
    ]
    assert rig.server.call("GET", f"/runs/{run['id']}")["feedback_stats"]["upset"]["n"] == 1


def test_judging_again_under_one_version_asks_the_judge_and_keeps_one_entry(rig):
    rule = rig.rule()
    run = rig.run()
    (entry,) = rig.wait_for_feedback(1)
    rig.server.call("PATCH", f"/feedback/{entry['id']}", {"comment": "doubtful"})

    rig.on(rule, "POST", "/retry", {"run_id": run["id"]})
    eventually(lambda: len(rig.jev.requests) == 2 and rig.counts(rule) == {"done": 1})

    (again,) = rig.feedback(include_superseded=True)
    assert (again["id"], again["comment"]) == (entry["id"], "doubtful")


def test_many_rules_with_the_longest_lists_hold_up_no_other(rig):
    for rule in range(5):
        longest = f"in(metadata_value, {list(range(rule, rule + 2000))})"
        rig.rule(filter=longest, trace_filter=longest, tree_filter=longest, questions={"a": NOUL})
    rig.rule()

    run = rig.run(metadata={"customer": 0})

    assert sorted(entry["key"] for entry in rig.wait_for_feedback(2)) == ["a", "upset"]
    assert len(rig.server.call("GET", f"/runs/{run['id']}/evaluations")) == 6


def test_a_blank_project_name_does_not_sink_its_batch(rig):
    blank, good = rig.new_run(session_id=None, session_name=" "), rig.new_run()
    rig.send(blank, good)

    home = rig.server.call("GET", f"/runs/{blank['id']}")["session_id"]
    assert rig.server.call("GET", f"/sessions/{home}")["name"] == "default"


def test_the_deepest_filter_is_either_refused_or_runs(rig):
    deep = 'search("é")'
    for level in range(11):
        deep = f'{"and" if level % 2 else "or"}(eq(name, "{level}"), {deep})'
    body = rig.rule_body(group_by="thread_id", tree_filter=deep, questions={"deep": NOUL})
    reply = rig.server.request("POST", "/runs/rules/decision-models", json=body)
    assert reply.ok or "too complex" in reply.json()["detail"]

    rule = rig.rule()
    rig.wait_until(rig.run(metadata={"thread_id": "t"}), rule, "done")


def test_narrowing_a_rule_drops_queued_work_that_no_longer_fits(rig):
    rig.jev.outage = rate_limited(retry_after=1)
    rule = rig.rule()
    rig.send(rig.new_run("public", name="open"), rig.new_run("private"))
    eventually(lambda: rig.on(rule, path="/activity")["causes"] == {"queued": {"rate_limited": 2}})

    rig.on(rule, "PATCH", body={"filter": 'eq(name, "open")'})
    rig.jev.outage = None

    eventually(lambda: rig.counts(rule) == {"done": 1})
    assert [request.body["state"] for request in rig.jev.answered] == ["public"]


def test_a_filter_on_tokens_waits_for_the_whole_trace(rig):
    def call(root, tokens):
        usage = {"usage_metadata": {"total_tokens": tokens}}
        return rig.new_run(parent=root, run_type="llm", metadata=usage)

    rule = rig.rule(filter="and(eq(is_root, true), lt(total_tokens, 100))")
    large, small = rig.new_run("large"), rig.new_run("small")
    rig.send(large, call(large, 50), small, call(small, 50))
    eventually(lambda: rig.counts(rule))
    rig.send(call(large, 5000))

    eventually(lambda: rig.counts(rule) == {"done": 1})
    assert rig.states == ["small"]


def test_a_run_skipped_for_a_missing_value_is_judged_when_that_comes(rig):
    rule = rig.rule(variable_mapping={"text": "output.answer"})
    rig.wait_until(run := rig.run(outputs=None), rule, "skipped")

    rig.server.call("PATCH", f"/runs/{run['id']}", {"outputs": {"answer": "at last"}})

    assert rig.wait_until(run, rule, "done")["evaluation"]["state"] == "at last"


def test_a_question_that_is_no_longer_asked_is_superseded_with_the_rest(rig):
    rule = rig.rule(questions={"a": NOUL, "b": NOUL})
    rig.wait_until(run := rig.run(), rule, "done")

    rig.on(rule, "PATCH", body={"questions": {"a": NOUL}})
    rig.on(rule, "POST", "/retry", {"run_id": run["id"]})

    rig.wait_for_feedback(3, include_superseded=True)
    assert [entry["key"] for entry in rig.feedback()] == ["a"]
