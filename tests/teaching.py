"""Messages that a model can learn from, a judge that reads them, and the learning routes."""

import itertools
import random
import time

from tests.servers import eventually

TOPICS = {
    "billing": ["invoice", "refund", "payment", "charge", "receipt", "subscription fee"],
    "delivery": ["parcel", "courier", "shipment", "tracking number", "delivery van", "package"],
}
TOPIC = {"type": "choice", "instructions": "What is it about?", "options": list(TOPICS)}
_OPENINGS = ["Where is my", "I have a question on the", "Please check the", "Help with my"]
_ENDINGS = ["today", "please", "from Monday", "for the office", "again", "at once", "thanks"]


def messages(seed=0):
    """Without end, each different, and with its true topic."""
    pick = random.Random(seed).choice
    for number in itertools.count(1000 * seed):
        topic = pick(list(TOPICS))
        yield f"{pick(_OPENINGS)} {pick(TOPICS[topic])} {pick(_ENDINGS)}, case {number}", topic


def topic_of(state):
    return next((t for t, words in TOPICS.items() if any(w in state for w in words)), "billing")


def choosing(topic, chance=0.9):
    chances = {name: chance if name == topic else round(1 - chance, 2) for name in TOPICS}
    confidence = round(2 * chance - 1, 2)
    return {"type": "choice", "choice": topic, "probabilities": chances, "confidence": confidence}


def learning(rig, rule, method="GET", path="/learning", body=None, **params):
    return rig.server.call(method, f"/evaluators/{rule['evaluator_id']}{path}", body, **params)


def refusal(rig, rule, method, path, body=None):
    reply = rig.server.request(method, f"/evaluators/{rule['evaluator_id']}{path}", json=body)
    return reply.status_code, str(reply.json()["detail"])


def fitted(rig, rule):
    """The state of its learning, after a fit that was asked for."""
    learning(rig, rule, "POST", "/fit")
    return settled(rig, rule)


def settled(rig, rule):
    def is_over():
        time.sleep(0.15)  # a fit runs at low priority, and eager asking would starve it
        return not (now := learning(rig, rule))["is_fitting"] and now

    return eventually(is_over, 120)


def label(rig, run, key, value):
    body = {"run_id": run["id"], "key": key, "value": value}
    rig.server.call("POST", "/feedback", body | {"feedback_source": {"metadata": {"label": True}}})


def answers_on(rig, run):
    """The metadata of each standing answer, by key."""
    entries = rig.feedback(run=run["id"])
    entries = [each for each in entries if each["feedback_source"]["type"] == "auto_eval"]
    return {each["key"]: each["feedback_source"]["metadata"] for each in entries}


def judged(rig, rule, texts, ids=None):
    """Sends them as runs, and returns those once all are done."""
    before = rig.counts(rule).get("done", 0)
    runs = [rig.new_run(text) for text in texts]
    if ids:
        runs = [run | {"id": id, "trace_id": id} for run, id in zip(runs, ids, strict=False)]
    rig.send(*runs)
    eventually(lambda: rig.counts(rule).get("done", 0) == before + len(runs), 120)
    return runs
