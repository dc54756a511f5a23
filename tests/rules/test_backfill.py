"""Past runs and threads."""

from collections import Counter

from tests.loopback_jev import rate_limited
from tests.rig import NOUL, ago
from tests.servers import eventually


def completed(rig, rule):
    return eventually(lambda: rig.on(rule)["backfill_status"] == "completed", 60)


def test_backfill_and_live_work_meet_with_no_gap_and_no_overlap(rig):
    too_old = rig.new_run(start_time=ago(days=9))
    same_moment = ago(days=1)
    past = [rig.new_run(start_time=same_moment) for _ in range(1100)]
    unfinished = rig.new_run(start_time=ago(hours=1), end_time=None)
    rig.send(too_old, unfinished, *past)

    rule = rig.rule(backfill_from=ago(days=7))
    live = [rig.run() for _ in range(10)]
    rig.server.call("PATCH", f"/runs/{unfinished['id']}", {"end_time": ago()})
    completed(rig, rule)

    expected = Counter(run["id"] for run in (*past, *live, unfinished))
    assert Counter(entry["run_id"] for entry in rig.wait_for_feedback(1111)) == expected
    assert len(rig.jev.requests) == 1111
    assert rig.why(too_old, rule)["standing"] == "missed"


def test_a_later_backfill_is_estimated_and_covers_only_what_is_unjudged(rig):
    rig.send(*(rig.new_run(start_time=ago(days=1)) for _ in range(7)))
    rule = rig.rule()
    rig.wait_until(rig.run(), rule, "done")
    since = {"backfill_from": ago(days=2)}

    estimate = rig.server.call("POST", "/runs/rules/preview", {"rule_id": rule["id"]} | since)
    assert estimate["backfill"]["count"] == 7
    assert estimate["backfill"]["seconds"] > 0
    rig.on(rule, "POST", "/backfills", since)
    completed(rig, rule)

    (backfill,) = rig.on(rule, path="/backfills")
    assert (backfill["done"], backfill["total"], len(rig.feedback())) == (7, 7, 8)


def test_after_an_edit_a_backfill_supersedes_every_old_answer(rig):
    rule = rig.rule()
    rig.send(*(rig.new_run() for _ in range(5)))
    rig.wait_for_feedback(5)

    reworded = {"upset": NOUL | {"instructions": "Cross?"}}
    rig.on(rule, "PATCH", body={"questions": reworded, "backfill_from": ago(days=1)})
    completed(rig, rule)

    versions = [e["feedback_source"]["metadata"]["evaluator_version"] for e in rig.feedback()]
    assert versions == [2] * 5
    assert len(rig.feedback(include_superseded=True)) == 10


def test_a_cancelled_backfill_leaves_nothing_queued(rig):
    rig.jev.outage = rate_limited(retry_after=1)
    rig.send(*(rig.new_run() for _ in range(30)))
    rule = rig.rule(backfill_from=ago(days=1))
    eventually(lambda: rig.counts(rule) == {"queued": 30})

    cancelled = rig.on(rule, "DELETE", f"/backfills/{rule['backfill_id']}")

    assert (cancelled["status"], cancelled["done"], rig.counts(rule)) == ("cancelled", 0, {})


def test_threads_are_backfilled_whole(rig):
    for thread in ("a", "b"):
        rig.run(f"{thread} begins", metadata={"thread_id": thread}, start_time=ago(days=9))
    rig.run("a ends", metadata={"thread_id": "a"}, start_time=ago(days=1))

    completed(rig, rig.thread_rule(backfill_from=ago(days=2)))

    (state,) = rig.states
    assert state.index("a begins") < state.index("a ends")


def test_a_backfill_waits_at_the_spend_limit_and_takes_up_what_was_skipped(rig):
    rule = rig.rule(spend_limit={"limit_usd": 0})
    rig.wait_until(skipped := rig.run(), rule, "skipped")

    assert rig.on(rule, "POST", "/backfills", {"backfill_from": ago(days=1)})["total"] == 1
    assert "weekly limit" in rig.wait_until(skipped, rule, "paused")["message"]

    rig.on(rule, "PATCH", body={"spend_limit": None})
    completed(rig, rule)
    assert rig.counts(rule) == {"done": 1}
