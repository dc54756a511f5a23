"""A student takes over what it has shown that it can, and steps back when audits say otherwise."""

import uuid
from itertools import count, islice

import pytest

from tests.teaching import (
    TOPIC,
    TOPICS,
    answers_on,
    choosing,
    fitted,
    judged,
    label,
    learning,
    messages,
    settled,
    topic_of,
)
from tests.web.browser import Visitor
from tracejudge.rules.panel import is_audited

UNFAMILIAR = "def main():\n    return {k: v ** 2 for k, v in zip(range(9), range(9))}  # Übung"


def send(rig, rule, texts, *, audited):
    """Whether a run is audited follows from its id."""
    ids = (id for _ in count() if is_audited(id := str(uuid.uuid4())) == audited)
    return judged(rig, rule, texts, ids)


def who_answered(rig, runs):
    ids = {run["id"] for run in runs}
    found = [
        each["feedback_source"]["metadata"] for each in rig.feedback() if each["run_id"] in ids
    ]
    return [each["answered_by"] for each in found]


@pytest.mark.parametrize("rig", ["postgres_backed_server"], indirect=True)
def test_a_student_learns_saves_steps_back_and_returns(rig):
    texts = (text for text, _ in messages())
    rig.jev.answer_for = lambda state, question: choosing(topic_of(state))
    rule = rig.rule(questions={"topic": TOPIC}, usd_per_million_tokens=1000)
    judged(rig, rule, islice(texts, 120))
    assert fitted(rig, rule)["student"]["fitted_at"] is None

    on = learning(rig, rule, "PUT", "/student", {"target": 0.9})
    assert (on["version"], on["notices"][-1]) == (2, on["student"]["notice"])
    assert learning(rig, rule, "PUT", "/student")["version"] == 2
    first = fitted(rig, rule)["student"]
    assert first["questions"]["topic"]["state"] == "answering", str(first)

    calls = len(rig.jev.requests)
    runs = send(rig, rule, islice(texts, 30), audited=False)
    saved = who_answered(rig, runs).count("student")
    assert (saved >= 20, len(rig.jev.requests)) == (True, calls + 30 - saved)
    tested = rig.server.call("POST", "/runs/rules/preview", {"rule_id": rule["id"]})["samples"]
    for sample in tested:
        live = answers_on(rig, {"id": sample["run_id"]})["topic"]
        assert sample["answers"]["topic"]["answered_by"] == live["answered_by"]
        assert live["typesafe"]["choice"] == topic_of(sample["state"])
    (strange,) = send(rig, rule, [UNFAMILIAR], audited=False)
    assert answers_on(rig, strange)["topic"]["learning"] == {"declined": "unfamiliar"}
    assert who_answered(rig, send(rig, rule, islice(texts, 5), audited=True)) == ["judge"] * 5
    student = learning(rig, rule)["student"]
    savings, audits = student["savings"], student["questions"]["topic"]
    assert (savings["calls_saved"], savings["judge_calls"]) == (saved, 36 - saved)
    assert savings["saved_usd"] == pytest.approx(saved * 0.272, rel=0.02)
    assert audits["agreed"] == audits["audited"] == savings["audit_calls"] > 0
    assert rig.on(rule)["model_change"] is None
    label(rig, strange, "topic", "billing")
    assert settled(rig, rule)["student"]["fitted_at"] == first["fitted_at"]

    # The judge changes its mind about everything.
    other = dict(zip(TOPICS, reversed(TOPICS), strict=True))
    rig.jev.answer_for = lambda state, question: choosing(other[topic_of(state)])
    send(rig, rule, islice(texts, 12), audited=True)
    assert learning(rig, rule)["student"]["questions"]["topic"]["state"] == "stepped_back"
    assert fitted(rig, rule)["student"]["questions"]["topic"]["state"] == "stepped_back"
    page = Visitor(rig.server).sign_in_as("member").page(f"/ui/rules/{rule['id']}/learning")
    assert "Stepped back" in page
    assert f"Agreed on {audits['agreed']} of " in page
    # Too few for it to qualify again. Of more, it could take some before the last is judged.
    assert set(who_answered(rig, send(rig, rule, islice(texts, 20), audited=False))) == {"judge"}
    send(rig, rule, islice(texts, 100), audited=True)

    back = fitted(rig, rule)["student"]["questions"]["topic"]
    assert (back["state"], back["standing"]["examples"] <= 132) == ("answering", True)
    fresh = list(islice(texts, 10))
    said = [answers_on(rig, run)["topic"] for run in send(rig, rule, fresh, audited=False)]
    assert "student" in {each["answered_by"] for each in said}
    assert [each["typesafe"]["choice"] for each in said] == [other[topic_of(t)] for t in fresh]

    # It must qualify for a new target, but has not failed again.
    send(rig, rule, islice(texts, 1), audited=True)
    stricter = learning(rig, rule, "PUT", "/student", {"target": 0.999})["student"]
    assert stricter["questions"]["topic"]["state"] == "learning"
    learning(rig, rule, "PUT", "/student", {"target": 0.9})

    # What it learnt was for another question.
    rig.on(rule, "PATCH", body={"questions": {"topic": TOPIC | {"instructions": "Which team?"}}})
    assert who_answered(rig, send(rig, rule, islice(texts, 5), audited=False)) == ["judge"] * 5
    assert learning(rig, rule)["student"]["questions"]["topic"]["state"] == "learning"
