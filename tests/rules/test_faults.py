"""A failure is a state with a reason, never a score, and work is caught up afterwards."""

import uuid

import pytest

from tests.loopback_jev import GARBAGE, HANG, LoopbackJev, Scripted, rate_limited, status
from tests.rig import NOUL, ONE_OF_EACH
from tests.servers import eventually


def reply_with(answers, model="jev-1.13.0"):
    return Scripted(200, {"model": model, "answers": answers, "usage": {"input_tokens": 10}})


def test_passing_faults_are_retried_and_a_429_is_not_an_attempt(rig):
    rule = rig.rule()
    rig.jev.script(rate_limited(), rate_limited(), status(500), GARBAGE)

    why = rig.wait_until(rig.run(), rule, "done")

    assert (len(rig.jev.requests), why["evaluation"]["attempts"]) == (5, 3)
    assert len(rig.feedback()) == 1


def test_a_refused_request_fails_with_the_judges_words_and_can_be_retried(rig):
    rule = rig.rule()
    rig.jev.script(status(400, {"detail": "Unsupported state."}))
    run = rig.run()
    assert "Unsupported state." in rig.wait_until(run, rule, "failed")["message"]
    assert rig.feedback() == []
    assert rig.on(rule, path="/activity")["causes"] == {"failed": {"refused": 1}}
    assert rig.on(rule, path="/logs")[0]["evaluators"]["outcome"] == "error"

    assert rig.on(rule, "POST", "/retry") == {"queued": 1}

    rig.wait_until(run, rule, "done")
    assert len(rig.feedback()) == 1


def test_a_bad_answer_fails_only_its_own_question(rig):
    rule = rig.rule(questions=ONE_OF_EACH)
    unknown = {"type": "choice", "choice": "pets", "probabilities": {"pets": 1}, "confidence": 1}
    rig.jev.script(reply_with({"upset": {"type": "noul", "noul": 0.5}, "topic": unknown}))
    run = rig.run()

    message = rig.wait_until(run, rule, "partial")["message"]

    assert [line.split(":")[0] for line in message.splitlines()] == ["topic", "mood"]
    assert [entry["key"] for entry in rig.feedback()] == ["upset"]
    rig.on(rule, "POST", "/retry")
    assert sorted(entry["key"] for entry in rig.wait_for_feedback(3)) == ["mood", "topic", "upset"]


def test_retrying_after_an_edit_uses_the_new_version(rig):
    rule = rig.rule(variable_mapping={"text": "input.typo"})
    rig.wait_until(rig.run("the text"), rule, "skipped")

    rig.on(rule, "PATCH", body={"variable_mapping": {"text": "input.text"}})
    assert rig.on(rule, "POST", "/retry", {"cause": "missing_value"}) == {"queued": 1}

    rig.wait_for_feedback(1)
    assert rig.states == ["the text"]
    assert rig.on(rule, path="/activity")["causes"] == {}
    assert rig.on(rule, "POST", "/retry") == {"queued": 0}


def test_a_wrong_key_pauses_the_rule_and_it_catches_up_once_that_is_mended(rig):
    name = f"KEY_{uuid.uuid4().hex}"
    with LoopbackJev(key="right-key") as jev:

        def set_key(value):
            body = {"value": value, "configs": [{"host_pattern": jev.host}]}
            rig.server.call("PUT", f"/workspaces/current/secrets/{name}", body)

        set_key("wrong-key")
        rule = rig.rule(base_url=jev.url, secret_name=name)
        first = rig.run()
        rig.wait_until(first, rule, "paused")
        assert name in rig.on(rule)["disabled_reason"]
        rig.send(*(rig.new_run() for _ in range(20)))

        set_key("right-key")

        assert len(rig.wait_for_feedback(21)) == 21
        eventually(lambda: rig.on(rule)["disabled_reason"] is None)


def test_a_secret_goes_only_to_its_own_host(rig):
    body = {"value": "for-elsewhere", "configs": [{"host_pattern": "judge.example.com"}]}
    rig.server.call("PUT", "/workspaces/current/secrets/ELSEWHERE", body)
    rig.wait_until(rig.run(), rig.rule(secret_name="ELSEWHERE", backfill_from="2020-01-01"), "done")

    assert "for-elsewhere" not in repr(rig.jev.requests)


def test_jev_without_a_key_waits_and_an_edit_takes_its_work_along(rig):
    rule = rig.rule(provider="typesafe", model="jev-latest", base_url=None)
    assert any("retention" in notice for notice in rule["notices"])
    run = rig.run()
    assert "TYPESAFE_API_KEY" in rig.wait_until(run, rule, "paused")["message"]

    rig.on(rule, "PATCH", body={"provider": "typesafe_compatible", "base_url": rig.jev.url})

    assert rig.wait_until(run, rule, "done")["evaluation"]["evaluator_version"] == 2


def test_a_judge_that_hangs_holds_up_only_its_own_rules(rig):
    with LoopbackJev() as stuck:
        stuck.outage = HANG
        held_up = rig.rule(base_url=stuck.url, questions={"slow": NOUL})
        rig.rule()
        rig.send(*(rig.new_run() for _ in range(200)))

        assert len(rig.wait_for_feedback(200, key="upset")) == 200
        assert rig.counts(held_up) == {"queued": 200}
        assert stuck.most_in_flight <= 64


def test_a_new_model_behind_an_alias_is_flagged(rig):
    rule = rig.rule()
    rig.wait_until(rig.run(), rule, "done")
    assert rig.on(rule)["model_change"] is None

    rig.jev.script(reply_with({"upset": {"type": "noul", "noul": 0.5}}, model="jev-1.14.0"))
    rig.wait_until(rig.run(), rule, "done")

    assert rig.on(rule)["model_change"].startswith("jev-1.14.0 first answered")


def test_a_judge_that_is_down_is_named_as_the_reason_until_it_is_back(rig):
    rule = rig.rule()
    rig.jev.outage = status(503)
    rig.send(*(runs := [rig.new_run() for _ in range(10)]))

    assert "503" in eventually(lambda: rig.on(rule)["disabled_reason"])
    assert rig.why(runs[0], rule)["standing"] == "queued"

    rig.jev.outage = None
    rig.wait_for_feedback(10)
    eventually(lambda: rig.on(rule)["disabled_reason"] is None)


@pytest.mark.parametrize("refusal", [status(403), rate_limited()], ids=["403", "429"])
def test_one_run_that_is_always_turned_away_does_not_block_its_judge(rig, refusal):
    usual = rig.jev._reply_to
    rig.jev._reply_to = lambda asked: refusal if asked.body["state"] == "blocked" else usual(asked)
    rig.send(*(rig.new_run() for _ in range(5)))
    rule = rig.rule()
    rig.run("blocked")
    eventually(lambda: rig.jev.requests)

    rig.on(rule, "POST", "/backfills", {"backfill_from": "2020-01-01"})

    assert len(rig.wait_for_feedback(5)) == 5
