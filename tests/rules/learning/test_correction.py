"""Labels lead to a correction, which is a version like any other."""

import uuid
from itertools import islice

import pytest
import sqlalchemy as sa

from tests.servers import eventually
from tests.stored import database_of
from tests.teaching import (
    TOPIC,
    answers_on,
    choosing,
    fitted,
    judged,
    label,
    learning,
    messages,
    refusal,
    settled,
    topic_of,
)
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.written_questions import WrittenQuestion
from tracejudge.rules.learning.findings import CorrectionFindings, to_text


def state_of(rig, rule, key="topic"):
    return learning(rig, rule)["corrections"][key]


@pytest.mark.parametrize("rig", ["server"], indirect=True)
def test_a_correction_from_offer_to_rewording_and_rollback(rig):
    def answer(state, question):
        """Right when asked plainly, and otherwise of no use."""
        return choosing(topic_of(state) if "plainly" in question["instructions"] else "billing")

    rig.jev.answer_for = answer
    questions = {"topic": TOPIC, "easy": TOPIC | {"instructions": "Say plainly what about."}}
    rule = rig.rule(display_name="taught", questions=questions, usd_per_million_tokens=1)
    texts, topics = zip(*islice(messages(), 64), strict=True)
    runs = judged(rig, rule, texts)
    for run, topic in zip(runs[:15], topics, strict=False):
        label(rig, run, "topic", topic)
    waiting = state_of(rig, rule)
    assert (waiting["state"], waiting["message"]) == ("needs_labels", "It needs 5 more labels.")
    assert "It needs 5 more labels." in refusal(rig, rule, "POST", "/corrections")[1]

    # A fit alone changes no answer.
    for run, topic in zip(runs[15:], topics[15:], strict=True):
        label(rig, run, "topic", topic)
    offer = fitted(rig, rule)["corrections"]["topic"]["latest"]
    assert (offer["offered"], offer["kind"]) == (True, "head")
    assert offer["plain"]["hits"] == topics.count("billing")
    assert offer["corrected"]["hits"] >= 60
    (before,) = judged(rig, rule, ["Where is my parcel now"])
    assert answers_on(rig, before)["topic"]["typesafe"]["choice"] == "billing"

    on = learning(rig, rule, "POST", "/corrections", {"fit_ids": [offer["id"]]})
    assert (on["version"], on["corrections"]["topic"]["state"]) == (2, "on")
    (after,) = judged(rig, rule, ["Where is my parcel, then"])
    said = answers_on(rig, after)
    assert (said["topic"]["answered_by"], said["easy"]["answered_by"]) == ("correction", "judge")
    assert said["topic"]["typesafe"]["choice"] == "delivery"
    assert said["topic"]["original"]["typesafe"]["probabilities"]["billing"] == 0.9
    trial = {"rule_id": rule["id"], "sample_size": 1}
    (sample,) = rig.server.call("POST", "/runs/rules/preview", trial)["samples"]
    assert sample["answers"]["topic"]["value"] == "delivery"

    # An export has no corrections, and applying it takes none away.
    exported = rig.server.call("GET", "/manifest", format="json")
    manifest = {"evaluators": {"taught": exported["evaluators"]["taught"]}}
    assert rig.server.call("POST", "/manifest", manifest)["changes"] == []
    assert learning(rig, rule)["version"] == 2

    # The next fit learns from the judge's own answer, and waits to be turned on.
    label(rig, after, "topic", "delivery")
    newer = fitted(rig, rule)["corrections"]["topic"]
    assert (newer["state"], newer["in_use"]["id"]) == ("offered", offer["id"])
    assert (newer["latest"]["plain"]["rows"], newer["latest"]["plain"]["hits"]) == (
        65,
        offer["plain"]["hits"],
    )

    # An edit of another question keeps it. A rewording drops it, and asks the judge again.
    rig.on(rule, "PATCH", body={"questions": {"topic": TOPIC}})
    assert state_of(rig, rule)["in_use"]["id"] == offer["id"]
    calls, spent = len(rig.jev.requests), rig.on(rule)["spend_usd"]
    reworded = {"topic": TOPIC | {"instructions": "Which team, plainly?"}}
    rig.on(rule, "PATCH", body={"questions": reworded})
    stale = state_of(rig, rule)
    assert (stale["in_use"], stale["labels"], "went off" in stale["warning"]) == (None, 65, True)
    assert refusal(rig, rule, "POST", "/corrections", {"fit_ids": [offer["id"]]})[0] == 409
    eventually(
        lambda: len(rig.jev.requests) == calls + 65 and state_of(rig, rule)["state"] != "asking"
    )
    again = fitted(rig, rule)["corrections"]["topic"]["latest"]
    assert again["plain"]["hits"] == again["plain"]["rows"] == 65
    assert rig.on(rule)["spend_usd"] > spent
    (plain,) = judged(rig, rule, ["Where is my courier"])
    assert answers_on(rig, plain)["topic"]["answered_by"] == "judge"

    back = learning(rig, rule, "POST", "/rollback", {"version": 2})
    assert (back["version"], back["corrections"]["topic"]["in_use"]["id"]) == (5, offer["id"])
    (restored,) = judged(rig, rule, ["Where is my parcel, then"])
    assert answers_on(rig, restored)["topic"]["typesafe"] == said["topic"]["typesafe"]

    # A student imitates the corrected judge, so it must qualify again without the correction.
    learning(rig, rule, "PUT", "/student", {"target": 0.7})
    assert fitted(rig, rule)["student"]["questions"]["topic"]["state"] == "answering"
    parcels = [text for text, topic in islice(messages(1), 20) if topic == "delivery"]
    studied = [answers_on(rig, run)["topic"] for run in judged(rig, rule, parcels)]
    assert {each["typesafe"]["choice"] for each in studied} == {"delivery"}
    assert "student" in {each["answered_by"] for each in studied}
    off = learning(rig, rule, "DELETE", "/corrections", key="topic")
    assert (off["version"], off["corrections"]["topic"]["in_use"]) == (7, None)
    assert off["student"]["questions"]["topic"]["state"] == "learning"
    learning(rig, rule, "DELETE", "/student")


@pytest.mark.parametrize("rig", ["server"], indirect=True)
def test_labels_set_off_a_fit_which_is_not_offered_if_it_gains_nothing(rig):
    rig.jev.answer_for = lambda state, question: choosing(topic_of(state), 1.0)
    rule = rig.rule(questions={"topic": TOPIC})
    texts, topics = zip(*islice(messages(), 24), strict=True)
    for run, topic in zip(judged(rig, rule, texts), topics, strict=True):
        label(rig, run, "topic", topic)

    found = settled(rig, rule)["corrections"]["topic"]

    assert found["state"] == "not_better"
    code, message = refusal(rig, rule, "POST", "/corrections", {"fit_ids": [found["latest"]["id"]]})
    assert (code, found["message"] in message) == (422, True)
    assert fitted(rig, rule)["corrections"]["topic"]["latest"] == found["latest"]


@pytest.mark.parametrize("rig", ["server"], indirect=True)
def test_a_correction_that_cannot_be_run_holds_its_rule_alone_and_costs_nothing(rig):
    rule = rig.rule(questions={"topic": TOPIC})
    fit_id, question = str(uuid.uuid4()), WrittenQuestion(**TOPIC).question()
    judge = {"provider": "typesafe_compatible", "base_url": rig.jev.url}
    state = {"prompt": [["human", "{{text}}"]], "variable_mapping": {"text": "input.text"}}
    basis = Definition(judge=judge, state=state, questions={"topic": question}).basis("topic")
    findings = to_text(CorrectionFindings(basis, "", offered=True))
    with database_of(rig.server) as stored:
        stored.execute(
            sa.text(
                "INSERT INTO fits (id, evaluator_pk, key, findings, is_kept, created_at, duration, "
                "arrays) SELECT :id, pk, 'topic', :findings, false, 0, 0, :arrays FROM evaluators "
                "WHERE id = :of"
            ),
            {"id": fit_id, "findings": findings, "arrays": b"\0", "of": rule["evaluator_id"]},
        )
    learning(rig, rule, "POST", "/corrections", {"fit_ids": [fit_id]})
    neighbour = rig.rule()

    run = rig.run()

    assert "The correction cannot be run." in rig.wait_until(run, rule, "paused")["message"]
    rig.wait_until(run, neighbour, "done")
    assert [list(request.body["questions"]) for request in rig.jev.requests] == [["upset"]]
    learning(rig, rule, "DELETE", "/corrections")
    rig.wait_until(run, rule, "done")


@pytest.mark.parametrize("rig", ["server"], indirect=True)
def test_a_correction_learns_to_answer_where_the_judge_fails(rig):
    rig.jev.answer_for = lambda state, question: {"type": "choice"}
    rule = rig.rule(questions={"topic": TOPIC})
    texts, topics = zip(*islice(messages(), 48), strict=True)
    rig.send(*(runs := [rig.new_run(text) for text in texts]))
    eventually(lambda: rig.counts(rule).get("failed") == 48)
    for run, topic in zip(runs, topics, strict=True):
        label(rig, run, "topic", topic)
    eventually(lambda: fitted(rig, rule)["corrections"]["topic"]["state"] == "offered", 120)

    learning(rig, rule, "POST", "/corrections")

    said = answers_on(rig, *judged(rig, rule, ["Where is my parcel"]))["topic"]
    assert (said["answered_by"], said["typesafe"]["choice"]) == ("correction", "delivery")
    assert "original" not in said
