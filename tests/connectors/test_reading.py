from aiohttp import web

from tests.connectors.pair import POLL
from tests.rig import ONE_OF_EACH, ago
from tests.servers import eventually


def inserted(pair):
    """When each run was last written here."""
    query = {"project_ids": [pair.near.project["id"]], "selects": ["INSERTED_AT"]}
    return pair.near.server.call("POST", "/api/v2/runs/query", query)["items"]


def test_a_trace_comes_in_whole_and_is_not_written_again(pair_on_each):
    pair, far = pair_on_each, pair_on_each.far
    root = far.new_run("Où est mon colis ? 📦", tags=["prod"], metadata={"user": 7})
    usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
    child = far.new_run(parent=root, run_type="llm", outputs={"usage_metadata": usage})
    leaf = far.new_run(parent=child, run_type="tool", error="Timed out")
    far.send(root, child, leaf)
    far.run(start_time=ago(hours=1))
    pair.proxy.longest_page = 2
    pair.attach()
    pair.wait_for(runs_read=3)
    eventually(lambda: pair.runs()[root["id"]]["total_tokens"] == 7)

    same = ("name", "run_type", "status", "start_time", "end_time", "inputs", "outputs", "error")
    for id, here in pair.runs().items():
        there = far.server.call("GET", f"/runs/{id}")
        for name in (*same, "tags", "parent_run_id", "dotted_order"):
            assert here[name] == there[name]
    assert pair.runs()[root["id"]]["extra"] == {"metadata": {"user": 7}}

    before = inserted(pair)
    pair.on("PATCH", since=ago(minutes=2))
    pair.wait_for(lag_seconds=lambda lag: lag < 30)
    assert inserted(pair) == before
    assert pair.on()["runs_read"] == 3


def test_runs_that_finish_or_arrive_long_after_they_started_are_judged(pair_on_each):
    pair, far = pair_on_each, pair_on_each.far
    pair.near.rule(variable_mapping={"text": "children.chain.last.input.text"})
    slow = far.run(start_time=ago(days=3), end_time=None)
    pair.attach(since=ago(days=20))
    pair.wait_for(runs_read=1, lag_seconds=lambda lag: lag < 5)
    assert pair.runs()[slow["id"]]["status"] == "pending"

    # The cursor that keeps six hours behind is about to come to it.
    start = ago(hours=6, seconds=-10 * POLL)
    late = far.new_run(start_time=start, end_time=ago(hours=5))
    far.send(
        late,
        far.new_run("late child", parent=late, start_time=ago(hours=5, minutes=30)),
        far.new_run("slow child", parent=slow, start_time=ago()),
        slow | {"end_time": ago()},
    )
    answers = pair.near.wait_for_feedback(2)
    assert {answer["run_id"] for answer in answers} == {slow["id"], late["id"]}
    assert sorted(pair.near.states) == ["late child", "slow child"]


def test_a_thread_is_judged_with_its_turns_from_before_the_attach(pair):
    far, thread = pair.far, {"thread_id": 'say "hi" \\ 好'}
    early = far.run("My card was declined.", metadata=thread, start_time=ago(days=2))
    far.run("Another thread.", metadata={"thread_id": "other"}, start_time=ago(days=2))
    straddling = far.run(start_time=ago(minutes=2))
    far.run(parent=straddling)
    last = far.run("It still fails.", metadata=thread)
    pair.near.thread_rule()
    pair.near.rule(questions={"alone": ONE_OF_EACH["upset"]})
    pair.attach()

    answers = pair.near.wait_for_feedback(2)
    assert pair.runs().keys() == {early["id"], last["id"]}
    assert {(a["key"], a["run_id"]) for a in answers} == {
        (k, last["id"]) for k in ("upset", "alone")
    }
    assert any("declined" in state and "still fails" in state for state in pair.near.states)


def test_an_erased_trace_does_not_come_back(pair):
    erased, kept = pair.far.run(), pair.far.run()
    pair.attach()
    pair.wait_for(runs_read=2)
    body = {"session_id": pair.near.project["id"], "trace_ids": [erased["id"]]}
    pair.near.server.call("POST", "/api/v1/runs/delete", body)
    pair.on("PATCH", since=ago(minutes=2))
    pair.wait_for(lag_seconds=lambda lag: lag < 30)
    assert pair.runs().keys() == {kept["id"]}

    pair.on("DELETE")
    pair.far.run(parent=erased)
    pair.attach()
    pair.wait_for(runs_read=3)
    assert pair.runs().keys() == {kept["id"]}


def test_a_run_that_another_project_has_is_reported(pair):
    taken, free = pair.far.run(), pair.far.run()
    pair.near.server.call("POST", "/runs", taken | {"session_id": None, "session_name": "first"})
    pair.attach()
    pair.wait_for(runs_read=2)
    assert pair.runs().keys() == {free["id"]}
    rejection = pair.near.server.call("GET", "/api/v1/rejections")["latest"][0]
    assert rejection["record"] == taken["id"]
    assert "The project 'first' has this run" in rejection["reason"]


def test_our_answers_are_not_read_into_a_project_that_is_attached_afresh(pair):
    pair.near.rule()
    run = pair.far.run()
    pair.attach(write_back=True)
    pair.wait_for(answers_written=1)
    pair.give(run, "thumbs", "api", score=1)
    pair.near.server.call("DELETE", f"/sessions/{pair.near.project['id']}")
    project = pair.attach()["project_id"]
    found = eventually(lambda: pair.near.server.call("GET", "/feedback", session=project))
    assert [entry["key"] for entry in found] == ["thumbs"]


def test_a_new_question_turns_old_annotations_into_labels_and_the_last_given_stands(pair):
    run = pair.far.run(start_time=ago(days=11.8))

    def review(reviewer, score, days):
        source = {"type": "app", "user_id": reviewer}
        pair.give(run, "upset", source, score=score, created_at=ago(days=days))

    def said():
        return [(e["kind"], e["score"]) for e in pair.near.feedback() if e["kind"] != "judge"]

    review("second", 1, 10)
    review("first", 0, 11)
    pair.attach(since=ago(days=12))
    eventually(lambda: said() == [("user", 0), ("user", 1)])
    pair.near.rule(sampling_rate=0)
    eventually(lambda: said() == [("label", 0), ("label", 1)])
    review("found late", 0, 11.5)
    pair.on("PATCH", since=ago(days=13))
    eventually(lambda: said() == [("label", 0), ("label", 1), ("user", 0)])


def test_only_reviewers_make_labels_and_our_own_answers_are_not_read_back(pair_on_each):
    pair, near = pair_on_each, pair_on_each.near
    near.rule(questions=ONE_OF_EACH)
    run, unfollowed = pair.far.run(), pair.far.run(start_time=ago(hours=1))
    reviewer = {"type": "app", "user_id": "u1", "user_name": "QA"}
    pair.give(run, "upset", "auto_eval", score=0.9)
    pair.give(run, "upset", {"type": "api", "metadata": {"origin": "random"}}, score=1)
    pair.give(run, "upset", reviewer, score=0)
    pair.give(run, "thumbs", "api", score=1)
    pair.give(run, "note", reviewer, comment="Odd.")
    pair.give(run, "tone", "model", score=0.2, correction={"score": 1})
    pair.give(unfollowed, "upset", reviewer, score=0)
    pair.attach(write_back=True, prefix="tj_")
    pair.wait_for(answers_written=3)

    (ours,) = pair.far.feedback(key="tj_topic")
    pair.far.server.call("PATCH", f"/feedback/{ours['id']}", {"correction": {"value": "Billing"}})
    near.wait_for_feedback(10)
    pair.wait_for_second_look()
    theirs = [each for each in near.feedback() if "rule_id" not in str(each["feedback_source"])]
    said = [(e["kind"], e["key"], e["value"] or e["score"]) for e in theirs]
    assert sorted(said) == [
        ("judge", "langsmith.tone", 0.2),
        ("judge", "langsmith.upset", 0.9),
        ("label", "topic", "billing"),
        ("label", "upset", 0),
        ("user", "langsmith.note", None),
        ("user", "langsmith.upset", 1),
        ("user", "thumbs", 1),
    ]
    assert len(near.feedback()) == 10
    assert len(pair.far.feedback()) == 10


def test_an_outage_shows_and_is_caught_up(pair):
    pair.attach()
    pair.proxy.intercept = lambda _: web.json_response({"detail": "Down for repair"}, status=503)
    run = pair.far.run()
    pair.wait_for(read_error="LangSmith answered 503. Down for repair")
    pair.proxy.intercept = lambda _: None
    pair.wait_for(read_error=None, runs_read=1)
    assert pair.runs().keys() == {run["id"]}


def test_feedback_that_cannot_be_read_holds_up_no_run(pair):
    pair.proxy.intercept = lambda call: (
        web.Response(status=403) if "feedback" in call.path else None
    )
    pair.attach()
    pair.wait_for(feedback_error=lambda error: "403" in (error or ""))
    pair.far.run()
    pair.wait_for(runs_read=1, read_error=None)


def test_a_paused_connection_reads_nothing_and_misses_nothing(pair):
    pair.far.run()
    pair.attach(paused=True)
    pair.near.rule()
    pair.near.run()
    pair.near.wait_for_feedback(1)
    assert pair.proxy.sent("POST", "/runs/query") == []
    pair.on("PATCH", paused=False)
    pair.wait_for(runs_read=1)


def test_a_run_too_large_to_fetch_is_set_aside_and_the_rest_come(pair):
    huge, *others = (pair.far.run() for _ in range(3))
    too_much = b" " * (64 * 2**20 + 1)

    def intercept(call):
        if huge["id"] in call.body.get("ids", ()):
            return web.Response(body=too_much)
        return None

    pair.proxy.intercept = intercept
    pair.attach()
    eventually(lambda: pair.runs().keys() == {run["id"] for run in others})
    rejection = pair.near.server.call("GET", "/api/v1/rejections")["latest"][0]
    assert rejection["record"] == huge["id"]
    assert "larger than" in rejection["reason"]
