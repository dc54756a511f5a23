"""Labels whose agreement with the loopback judge is known beforehand."""

import json

from tests.loopback_jev import answer_for
from tests.servers import eventually


def states(count, start=0):
    return [f"message {number}" for number in range(start, start + count)]


def says_yes(state):
    return answer_for(state, {"type": "noul"})["noul"] >= 0.5


def labelled(texts, wrong=0):
    """Rows on which the judge is right, but for the first `wrong`."""
    return [
        {"state": text, "label": says_yes(text) != (index < wrong)}
        for index, text in enumerate(texts)
    ]


def send_file(rig, rule, content, **params):
    if isinstance(content, list):
        content = "\n".join(map(json.dumps, content))
    body = content.encode() if isinstance(content, str) else content
    path = f"/api/v1/runs/rules/{rule['id']}/labels"
    return rig.server.request("POST", path, data=body, params=params)


def upload(rig, rule, content, **params):
    reply = send_file(rig, rule, content, **params)
    assert reply.ok, reply.text
    return reply.json()


def report(rig, rule, **params):
    """Once the judge has been asked about every label."""

    def settled():
        found = rig.on(rule, path="/report", **params)
        is_asking = found["asking"] and found["asking"]["status"] == "running"
        is_behind = any(each["unasked"] for each in found["questions"].values())
        return not is_asking and not is_behind and found

    return eventually(settled)


def card(rig, rule, key="upset", **params):
    return report(rig, rule, key=key, **params)["questions"][key]


def judged_runs(rig, texts, questions=1):
    runs = [rig.new_run(text) for text in texts]
    rig.send(*runs)
    rig.wait_for_feedback(len(runs) * questions)
    return runs
