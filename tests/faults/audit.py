"""What must hold once the faults are over, read through the API as a user would."""

from collections import Counter, defaultdict
from operator import itemgetter

import pytest

from tests.faults.faults import wait_for
from tests.faults.installation import UPSET_FROM
from tests.loopback_jev import answer_for
from tests.rig import NOUL, ONE_OF_EACH


def audit(it, traffic, poisoned):
    """Waits for the backlog, checks every promise, and returns what it counted."""
    assert traffic.wrong_replies == []
    runs = _stored_runs(it)
    _acknowledged_runs_are_stored(runs, traffic)
    # A run may be stored though its acknowledgement was lost, and is then owed the same.
    # Its thread would wait for it to finish.
    unfinished = [run["id"] for run in runs if _thread_of(run) and not run["end_time"]]
    wait_for(lambda: traffic.send(finished=unfinished))
    runs = _stored_runs(it)
    roots = [run for run in runs if run["end_time"] and not run["parent_run_id"]]
    judged = [run for run in roots if run["id"] not in poisoned]
    upset = {run["id"] for run in judged if _upset_score(run) >= UPSET_FROM}
    assert upset

    _each_run_is_judged_once(it, judged, poisoned)
    threads = _each_thread_is_judged(it, roots)
    _the_automation_acted_once(it, upset)
    return {
        "runs acknowledged": len(traffic.posted),
        "runs stored": len(runs),
        "runs judged": len(judged),
        "runs set aside": len(poisoned),
        "threads judged": threads,
        "webhooks owed": len(upset),
        "webhook calls": len(it.receiver.accepted),
    }


def _stored_runs(it):
    found = it.server.call("POST", "/runs/query", query := {"session": [it.rig.project["id"]]})
    runs = found["runs"]
    while cursor := found["cursors"].get("next"):
        found = it.server.call("POST", "/runs/query", query | {"cursor": cursor})
        runs += found["runs"]
    return runs


def _acknowledged_runs_are_stored(runs, traffic):
    stored = {run["id"]: run for run in runs}
    assert len(stored) == len(runs)
    assert traffic.posted.keys() - stored.keys() == set()
    assert all(stored[id]["inputs"] == run["inputs"] for id, run in traffic.posted.items())
    assert all(stored[id]["outputs"] == {"done": id} for id in traffic.patched)


def _each_run_is_judged_once(it, runs, poisoned):
    def ended():
        return sum(n for status, n in it.rig.counts(it.rule).items() if status != "queued")

    wait_for(lambda: ended() >= len(runs) + len(poisoned))
    log = _pages(it, f"/runs/rules/{it.rule['id']}/logs")
    unanswered = {entry["run_id"]: entry["cause"] for entry in log if entry["status"] != "done"}
    assert unanswered == dict.fromkeys(poisoned, "crash")

    answers = [e for e in it.rig.feedback(include_superseded=True) if e["key"] in ONE_OF_EACH]
    found = Counter((entry["run_id"], entry["key"]) for entry in answers)
    assert found == Counter((run["id"], key) for run in runs for key in ONE_OF_EACH)
    scores = {entry["run_id"]: entry["score"] for entry in answers if entry["key"] == "upset"}
    assert scores == {run["id"]: _upset_score(run) for run in runs}
    # Feedback ids would hide a result that was recorded twice. The running total does not.
    paid = sum(entry["cost_usd"] or 0 for entry in log)
    assert it.rig.on(it.rule)["spend_usd"] == pytest.approx(paid, rel=1e-9)


def _each_thread_is_judged(it, roots):
    """One that went quiet during a fault has been judged twice, and the later answer stands."""
    last_turns = {_thread_of(run): run["id"] for run in sorted(roots, key=itemgetter("start_time"))}
    last_turns.pop(None, None)

    def answered():
        return Counter(entry["run_id"] for entry in it.rig.feedback(key="tone"))

    def has_caught_up():
        if "queued" in (counts := it.rig.counts(it.thread_rule)):
            return False
        assert counts.keys() == {"done"}
        return answered().keys() >= set(last_turns.values())

    wait_for(has_caught_up)
    assert answered() == Counter(last_turns.values())
    return len(last_turns)


def _the_automation_acted_once(it, upset):
    def message_ids():
        ids = defaultdict(set)
        for request in it.receiver.accepted:
            ids[request.json["runs"][0]["id"]].add(request.headers["webhook-id"])
        return ids

    wait_for(lambda: len(message_ids()) >= len(upset))
    assert {id: len(ids) for id, ids in message_ids().items()} == dict.fromkeys(upset, 1)
    examples = _pages(it, "/examples", dataset=it.dataset["id"])
    assert Counter(example["source_run_id"] for example in examples) == Counter(upset)


def _thread_of(run):
    return None if run["parent_run_id"] else run["extra"]["metadata"].get("thread_id")


def _upset_score(run):
    return answer_for(run["inputs"]["text"], NOUL)["noul"]


def _pages(it, path, **params):
    found = []
    while page := it.server.call("GET", path, offset=len(found), limit=100, **params):
        found += page
    return found
