from aiohttp import web

from tests.connectors.pair import ROUTE
from tests.rig import NOUL, ONE_OF_EACH, ago
from tests.servers import eventually


def test_answers_wait_for_the_switch_and_then_go_in_our_shape(pair_on_each):
    pair, near = pair_on_each, pair_on_each.near
    near.jev.answer_for = lambda *_: {"type": "noul", "noul": 0.123456789}
    near.rule()
    run, _only_here = pair.far.run(), near.run()
    pair.attach()
    near.wait_for_feedback(2)
    pair.wait_for(answers_waiting=1)
    assert pair.proxy.sent("POST", "/feedback") == []

    pair.on("PATCH", write_back=True, prefix="tj.")
    pair.wait_for(answers_written=1, answers_waiting=0)
    (here,), (there,) = near.feedback(run=run["id"]), pair.far.feedback()
    assert (there["key"], there["score"], there["run_id"]) == ("tj.upset", 0.1235, run["id"])
    assert there["feedback_source"] == here["feedback_source"]

    pair.on("PATCH", extend_retention=True)
    pair.far.run()
    pair.wait_for(answers_written=2)
    sent = pair.proxy.sent("POST", "/feedback")
    assert [call.body["extend_trace_retention"] for call in sent] == [False, True]


def test_a_later_answer_replaces_the_earlier_unless_a_reviewer_wrote_on_it(pair_on_each):
    pair, near, far = pair_on_each, pair_on_each.near, pair_on_each.far
    rule = near.rule(questions=ONE_OF_EACH)
    far.run()
    pair.attach(write_back=True)
    pair.wait_for(answers_written=3)
    (noted,) = far.feedback(key="mood")
    far.server.call("PATCH", f"/feedback/{noted['id']}", {"comment": "Too harsh."})

    reworded = ONE_OF_EACH | {"upset": NOUL | {"instructions": "Is the user cross?"}}
    near.on(rule, "PATCH", body={"questions": reworded, "backfill_from": ago(hours=1)})
    pair.wait_for(answers_written=6)
    versions = [
        (e["key"], e["feedback_source"]["metadata"]["evaluator_version"]) for e in far.feedback()
    ]
    assert sorted(versions) == [("mood", 1), ("mood", 2), ("topic", 2), ("upset", 2)]


def test_a_resumed_thread_keeps_one_answer(pair):
    pair.near.thread_rule()
    pair.attach(write_back=True)
    for written, text in enumerate(("Hello.", "Hello again."), 1):
        pair.far.run(text, metadata={"thread_id": "t1"}, start_time=ago())
        pair.wait_for(answers_written=written)
        (here,), (there,) = pair.near.feedback(), pair.far.feedback()
        assert (there["feedback_thread_id"], there["run_id"]) == ("t1", None)
        assert there["score"] == here["score"]


def test_a_key_that_something_else_writes_is_refused(pair):
    near, far = pair.near, pair.far
    near.rule()
    run = far.run()
    pair.give(run, "upset", "api", score=1)
    pair.give(run, "tj_upset", "app", score=1)
    far.rule(display_name="Theirs", questions={"ls_upset": NOUL}, sampling_rate=0)

    def refusal(method, path, **body):
        reply = near.server.request(method, path, json=body)
        assert reply.status_code == 409
        return reply.json()["detail"]

    assert "an application already writes 'upset'" in refusal(
        "POST", ROUTE, **pair.body(write_back=True)
    )
    assert near.server.call("GET", ROUTE) == []
    path = f"{ROUTE}/{pair.attach()['id']}"
    assert "the rule 'Theirs'" in refusal("PATCH", path, write_back=True, prefix="ls_")
    pair.on("PATCH", write_back=True, prefix="tj_")
    pair.wait_for(answers_written=1)

    # A rule that is made later is checked too, and holds up no other key.
    pair.give(run, "tj_topic", "model", value="billing")
    near.rule(display_name="More", questions={"topic": ONE_OF_EACH["topic"]})
    far.run()
    status = pair.wait_for(answers_written=2, answers_refused=1)
    assert "a judge already writes 'tj_topic'" in status["refused_keys"]["topic"]
    pair.on("PATCH", prefix="ours_")
    pair.wait_for(answers_written=3, answers_refused=0, refused_keys={})
    assert len(far.feedback(key="ours_topic")) == len(far.feedback(key="tj_topic")) == 1


def test_an_answer_that_is_not_accepted_holds_up_no_other(pair):
    pair.near.rule()
    bad, _good = pair.far.run(), pair.far.run()

    def intercept(call):
        if call.body.get("run_id") == bad["id"]:
            return web.json_response({"detail": "No such run"}, status=404)
        return None

    pair.proxy.intercept = intercept
    pair.attach(write_back=True)
    pair.wait_for(answers_written=1, last_failure="LangSmith answered 404. No such run")
    pair.proxy.intercept = lambda _: None
    pair.on("PATCH", paused=False)
    pair.wait_for(answers_written=2, answers_failed=0)
    assert len(pair.far.feedback()) == 2


def test_an_answer_that_always_breaks_the_far_side_is_set_aside(pair):
    pair.near.rule()
    bad = pair.far.run()
    pair.proxy.intercept = lambda call: (
        web.Response(status=500) if call.body.get("run_id") == bad["id"] else None
    )
    pair.attach(write_back=True)
    pair.wait_for(write_error="LangSmith answered 500.")
    for written in range(1, 6):
        pair.far.run()
        pair.wait_for(answers_written=written)
    pair.wait_for(answers_failed=1, answers_waiting=0, write_error=None)


def test_attaching_again_writes_nothing_twice(pair):
    pair.near.rule()
    pair.far.run()
    for _ in range(2):
        pair.attach(write_back=True)
        pair.wait_for(answers_written=1)
        pair.on("DELETE")
    assert len(pair.proxy.sent("POST", "/feedback")) == 1


def test_a_version_made_while_detached_replaces_what_the_last_connection_wrote(pair_on_each):
    pair, near, far = pair_on_each, pair_on_each.near, pair_on_each.far
    rule = near.rule()
    near.rule(display_name="More", questions={"topic": ONE_OF_EACH["topic"]})
    far.run()
    pair.attach(write_back=True)
    pair.wait_for(answers_written=2)
    pair.on("DELETE")

    def versions(rig):
        return sorted(
            (e["key"], e["feedback_source"]["metadata"]["evaluator_version"])
            for e in rig.feedback()
        )

    reworded = {"upset": NOUL | {"instructions": "Is the user cross?"}}
    near.on(rule, "PATCH", body={"questions": reworded, "backfill_from": ago(hours=1)})
    eventually(lambda: versions(near) == [("topic", 1), ("upset", 2)])
    pair.attach(write_back=True)
    pair.wait_for(answers_written=2)
    assert versions(far) == [("topic", 1), ("upset", 2)]


def test_a_thread_that_resumes_under_a_new_connection_keeps_one_answer(pair):
    pair.near.thread_rule()
    for text in ("Hello.", "Hello again."):
        pair.attach(write_back=True, since=ago())
        pair.far.run(text, metadata={"thread_id": "t1"}, start_time=ago())
        pair.wait_for(answers_written=1)
        (here,), (there,) = pair.near.feedback(), pair.far.feedback()
        assert there["score"] == here["score"]
        pair.on("DELETE")


def test_deleting_the_project_ends_its_connection(pair_on_each):
    pair, near = pair_on_each, pair_on_each.near
    near.rule()
    pair.far.run()
    pair.attach()
    pair.wait_for(answers_waiting=1)
    near.server.call("DELETE", f"/sessions/{near.project['id']}")
    assert eventually(lambda: near.server.call("GET", ROUTE) == [])
    assert near.server.call("GET", "/sessions", name=near.project["name"]) == []
