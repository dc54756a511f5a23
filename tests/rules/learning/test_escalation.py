"""Doubtful answers go to a second judge or to people, and none is lost on the way."""

import uuid

import pytest

from tests.loopback_jev import HANG, MODEL, LoopbackJev, rate_limited, status
from tests.rig import NOUL
from tests.servers import eventually
from tests.teaching import answers_on, fitted, judged, learning, refusal

QUESTIONS = {"upset": NOUL, "polite": {"type": "noul", "instructions": "Is it polite?"}}
sqlite_only = pytest.mark.parametrize("rig", ["server"], indirect=True)


@pytest.fixture
def second(rig):
    """The first judge doubts only whether a message with "hmm" is upset."""

    def first_answer(state, question):
        is_doubtful = "hmm" in state and "upset" in question["instructions"]
        return {"type": "noul", "noul": 0.6 if is_doubtful else 0.8}

    rig.jev.answer_for = first_answer
    with LoopbackJev() as second:
        second.model = "careful-2"
        second.answer_for = lambda state, question: {"type": "noul", "noul": 0.01}
        yield second


def escalating(rig, second, judge=(), **fields):
    rule = rig.rule(questions=QUESTIONS, **fields)
    spec = {"provider": "typesafe_compatible", "base_url": second.url} | dict(judge)
    learning(rig, rule, "PUT", "/escalation", {"below": 0.6, "judge": spec})
    return rule


def doubtful(rig):
    return rig.run(f"hmm {uuid.uuid4()}")


def test_the_second_judge_answers_what_is_doubtful_and_the_preview_agrees(rig, second):
    price = {"usd_per_million_tokens": 1000}
    rule = escalating(rig, second, price, **price)

    sure, unsure = judged(rig, rule, ["plain", "hmm"])

    assert [(r.body["state"], list(r.body["questions"])) for r in second.requests] == [
        ("hmm", ["upset"])
    ]
    assert {said["answered_by"] for said in answers_on(rig, sure).values()} == {"judge"}
    upset, polite = (answers_on(rig, unsure)[key] for key in QUESTIONS)
    assert (polite["answered_by"], polite["typesafe"]["noul"]) == ("judge", 0.8)
    assert (upset["answered_by"], upset["model"]) == ("second_judge", "careful-2")
    assert (upset["typesafe"]["noul"], upset["original"]["typesafe"]["noul"]) == (0.01, 0.6)
    assert upset["learning"] == {"escalation": {"status": "answered", "confidence": 0.2}}
    shown = rig.on(rule)
    assert (list(shown["models"]), shown["model_change"]) == ([MODEL], None)
    assert shown["spend_usd"] == pytest.approx(3 * 0.261)
    assert rig.on(rule, path="/activity")["weeks"][0]["evaluations"] == 2
    assert rig.why(unsure, rule)["evaluation"]["cost_usd"] == pytest.approx(2 * 0.261)

    samples = rig.server.call("POST", "/runs/rules/preview", {"rule_id": rule["id"]})["samples"]
    tested = next(each for each in samples if each["state"] == "hmm")["answers"]["upset"]
    assert tested == {"score": 0.01, "value": None} | {
        name: upset[name] for name in ("typesafe", "model", "answered_by", "original", "learning")
    }


def test_first_answers_stand_in_while_the_second_judge_is_down(rig, second):
    rule = escalating(rig, second)
    second.outage = status(503, {"detail": "Down for repairs."})
    run = doubtful(rig)

    ids = {entry["id"] for entry in rig.wait_for_feedback(2)}
    upset = answers_on(rig, run)["upset"]
    assert (upset["answered_by"], upset["learning"]["escalation"]["status"]) == ("judge", "waiting")
    assert "Down for repairs." in upset["learning"]["escalation"]["reason"]
    backlog = learning(rig, rule)["escalation"]
    assert (backlog["waiting"], "Down for repairs." in backlog["reason"]) == (1, True)
    assert rig.on(rule, "POST", "/label-more")["random"] == 1

    second.outage = None
    rig.wait_until(run, rule, "done")
    assert answers_on(rig, run)["upset"]["answered_by"] == "second_judge"
    assert ({entry["id"] for entry in rig.feedback()}, len(rig.jev.requests)) == (ids, 1)
    assert learning(rig, rule)["escalation"]["waiting"] == 0


@sqlite_only
def test_a_long_rate_limit_holds_back_no_feedback_and_an_edit_starts_over(rig, second):
    rule = escalating(rig, second)
    second.outage = rate_limited(retry_after=600)
    runs = [doubtful(rig)]
    rig.wait_for_feedback(2)
    runs += [doubtful(rig) for _ in range(3)]

    assert len(rig.wait_for_feedback(8)) == 8
    assert len(second.requests) == 1
    assert "stand in until the second judge" in rig.why(runs[-1], rule)["message"]

    learning(rig, rule, "DELETE", "/escalation")
    for run in runs:
        assert rig.wait_until(run, rule, "done")["evaluation"]["evaluator_version"] == 3


@sqlite_only
def test_a_second_judge_waits_for_its_key_and_its_headers_stay_secret(rig, second):
    name, second.key = f"KEY_{uuid.uuid4().hex}", "open sesame"
    rule = escalating(rig, second, {"secret_name": name, "headers": {"X-Team": "hush-hush"}})
    run = doubtful(rig)
    rig.wait_for_feedback(2)
    assert name in learning(rig, rule)["escalation"]["reason"]
    assert second.answered == []

    secret = {"value": second.key, "configs": [{"host_pattern": second.host}]}
    rig.server.call("PUT", f"/workspaces/current/secrets/{name}", secret)
    rig.wait_until(run, rule, "done")
    assert second.requests[0].headers["x-team"] == "hush-hush"
    assert "x-team" not in rig.jev.requests[0].headers

    # Neither an edit nor a new threshold loses the header, and a new address does not get it.
    rig.on(rule, "PATCH", body={"questions": {"upset": NOUL}})
    settings = learning(rig, rule)["escalation"]
    learning(rig, rule, "PUT", "/escalation", {"below": 0.5, "judge": settings["judge"]})
    judged(rig, rule, ["hmm, again"])
    assert second.requests[-1].headers["x-team"] == "hush-hush"
    with LoopbackJev() as third:
        moved = {"provider": "typesafe_compatible", "base_url": third.url}
        learning(rig, rule, "PUT", "/escalation", {"below": 0.5, "judge": moved})
        judged(rig, rule, ["hmm, elsewhere"])
        assert "x-team" not in third.requests[0].headers
    stored = b"".join(path.read_bytes() for path in rig.server.data_dir.glob("tracejudge.db*"))
    assert b"hush-hush" not in stored
    assert "hush-hush" not in str([settings, rig.on(rule), learning(rig, rule, path="/versions")])


@sqlite_only
@pytest.mark.parametrize("cause", ["refusal", "spend_limit"])
def test_the_first_answer_stands_when_the_second_will_never_come(rig, second, cause):
    limit = {"spend_limit": {"limit_usd": 0.1}, "usd_per_million_tokens": 1000}
    rule = escalating(rig, second, **(limit if cause == "spend_limit" else {}))
    second.script(status(400, {"detail": "Not that."}))
    run = doubtful(rig)

    message = rig.wait_until(run, rule, "partial")["message"]

    assert ("Not that." if cause == "refusal" else "weekly limit of $0.1") in message
    assert len(second.requests) == (cause == "refusal")
    upset = answers_on(rig, run)["upset"]
    assert (upset["typesafe"]["noul"], upset["learning"]["escalation"]["status"]) == (0.6, "failed")
    assert rig.on(rule, path="/activity")["causes"] == {"partial": {"second_judge": 1}}
    assert rig.on(rule, "POST", "/label-more")["random"] == 1


@sqlite_only
def test_a_judge_has_one_lane_as_first_and_second_and_holds_up_no_other(rig, second):
    name = f"careful-{uuid.uuid4().hex}"
    spec = {"provider": "typesafe_compatible", "base_url": second.url, "max_in_flight": 2}
    rig.server.call("PUT", f"/endpoints/{name}", spec)
    rule = rig.rule(questions=QUESTIONS)
    learning(rig, rule, "PUT", "/escalation", {"below": 0.6, "judge": {"model": name}})
    assert rig.server.request("DELETE", f"/endpoints/{name}").status_code == 409
    rig.rule(provider=None, base_url=None, model=name, questions={"other": NOUL})
    second.outage = HANG

    rig.send(*(rig.new_run(f"hmm {number}") for number in range(6)))
    eventually(lambda: len(rig.jev.requests) == 6 and second.most_in_flight == 2)
    judged(rig, rule, ["plain"])

    assert second.most_in_flight == 2


def test_doubtful_answers_fill_a_review_queue(rig, second):
    queue = rig.server.call("POST", "/annotation-queues", {"name": f"doubts {uuid.uuid4()}"})
    rule = rig.rule(questions=QUESTIONS)
    learning(rig, rule, "PUT", "/escalation", {"below": 0.6, "queue_id": queue["id"]})

    _, unsure = judged(rig, rule, ["plain", "hmm"])

    waiting = rig.server.call("GET", f"/annotation-queues/{queue['id']}/runs")
    assert [each["id"] for each in waiting] == [unsure["id"]]
    assert answers_on(rig, unsure)["upset"]["learning"]["escalation"]["status"] == "in_review"
    assert rig.server.request("DELETE", f"/annotation-queues/{queue['id']}").status_code == 409


@sqlite_only
def test_settings_that_cannot_work_are_refused(rig):
    rule = rig.rule()
    for body, words in [
        ({"below": 0.5}, "second judge or to a review queue"),
        ({"below": 70, "judge": {}}, "less than or equal to 1"),
        ({"below": 0.5, "judge": {"model": "nobody"}}, "no judge named 'nobody'"),
        ({"below": 0.5, "queue_id": "nowhere"}, "no review queue"),
    ]:
        code, message = refusal(rig, rule, "PUT", "/escalation", body)
        assert (code, words in message) == (422, True), message
    assert learning(rig, rule)["version"] == 1


@pytest.mark.parametrize("rig", ["postgres_backed_server"], indirect=True)
def test_a_thread_is_escalated_and_teaches_the_student_until_it_is_erased(rig, second):
    rule = rig.thread_rule(questions=QUESTIONS)
    spec = {"provider": "typesafe_compatible", "base_url": second.url}
    learning(rig, rule, "PUT", "/escalation", {"below": 0.6, "judge": spec})
    learning(rig, rule, "PUT", "/student")
    second.script(status(200, {"model": "m", "answers": {"upset": {"type": "noul", "noul": 0}}}))
    second.outage = rate_limited(retry_after=600)
    runs = [rig.run(f"hmm {name}", metadata={"thread_id": name}) for name in ("one", "two")]

    by = [each["feedback_source"]["metadata"]["answered_by"] for each in rig.wait_for_feedback(4)]
    assert sorted(by) == ["judge", "judge", "judge", "second_judge"]
    assert sorted(request.body["state"] for request in second.requests) == sorted(rig.states)

    def standing():
        now = fitted(rig, rule)
        examples = now["student"]["questions"]["upset"]["standing"]["examples"]
        return examples, now["escalation"]["waiting"]

    assert standing() == (2, 1)
    rig.server.call("POST", "/runs/delete", {"trace_ids": [run["id"] for run in runs]})
    assert standing() == (0, 0)
