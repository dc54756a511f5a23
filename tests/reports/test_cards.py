"""Report cards, and the job that asks for the answers that they lack."""

import pytest
import sqlalchemy as sa

from tests import loopback_jev
from tests.reports.measuring import card, judged_runs, labelled, report, says_yes, states, upload
from tests.rig import CHOICE, NOUL
from tests.servers import eventually
from tests.teaching import learning

on_sqlite = pytest.mark.parametrize("rig", ["server"], indirect=True)
REWORDED = {"upset": NOUL | {"instructions": "Is the user angry?"}}


def labels_on(runs, wrong=0):
    rows = labelled([run["inputs"]["text"] for run in runs], wrong)
    return [{"run_id": run["id"], "label": r["label"]} for run, r in zip(runs, rows, strict=True)]


def kept_states(rig, text):
    url = rig.server.env.get("TRACEJUDGE_DATABASE_URL", "").replace(":", "+psycopg:", 1)
    engine = sa.create_engine(url or f"sqlite:///{rig.server.data_dir}/tracejudge.db")
    with engine.connect() as connection:
        query = sa.text("SELECT count(*) FROM labelled_states WHERE state LIKE :like")
        count = connection.scalar(query, {"like": f"%{text}%"})
    engine.dispose()
    return count


def test_labels_are_measured_and_survive_a_rewording_but_not_their_trace(rig):
    rule = rig.rule(usd_per_million_tokens=1000)
    assert card(rig, rule)["labels_needed"] == 20
    runs = judged_runs(rig, [f"{rule['id']} {number}" for number in range(10)])
    upload(rig, rule, labels_on(runs, wrong=2) + labelled(states(15), wrong=3))
    found = card(rig, rule)
    assert (found["agreement"]["hits"], found["counted"], found["labels_needed"]) == (20, 25, 0)
    assert found["agreement"]["low"] < 0.8 < found["agreement"]["high"]
    linked = {each["run_id"] for each in found["disagreements"] if "url" in each}
    assert (len(found["disagreements"]), linked) == (5, {run["id"] for run in runs[:2]})
    assert len(rig.jev.requests) == 25

    rig.on(rule, "PATCH", body={"questions": REWORDED})
    after = report(rig, rule)
    assert after["questions"]["upset"]["agreement"]["hits"] == 20
    asked = [each.body["questions"]["upset"]["instructions"] for each in rig.jev.requests[25:]]
    assert asked == ["Is the user angry?"] * 25
    assert after["asking"]["asked"] == 25
    assert after["asking"]["cost_usd"] > 0

    assert kept_states(rig, rule["id"]) == 10
    erased = {"session_id": rig.project["id"], "trace_ids": [runs[0]["trace_id"]]}
    rig.server.request("POST", "/runs/delete", json=erased).raise_for_status()
    eventually(lambda: card(rig, rule)["labels"] == 24)
    assert kept_states(rig, rule["id"]) == 9


@on_sqlite
def test_a_run_that_the_filters_leave_out_is_not_sent_for_its_label(rig):
    rule = rig.rule(filter='eq(name, "bot")', sampling_rate=0)
    runs = [rig.run("not sampled"), rig.run("private", name="internal")]
    upload(rig, rule, labels_on(runs))
    found = card(rig, rule)
    assert (found["labels"], rig.states) == (1, ["not sampled"])
    assert "filters leave it out" in next(iter(found["unanswered"]))

    rig.on(rule, "PATCH", body={"filter": "eq(is_root, true)"})
    rig.on(rule, "POST", "/report/asking")
    assert card(rig, rule)["labels"] == 2


def test_a_thread_is_judged_as_it_was_when_it_was_labelled(rig):
    rule = rig.thread_rule(sampling_rate=0)
    turn = {"metadata": {"thread_id": "chat"}}
    rig.run("first turn", **turn)
    eventually(lambda: upload(rig, rule, [{"thread_id": "chat", "label": "yes"}])["added"])
    assert card(rig, rule)["labels"] == 1
    rig.run("second turn", **turn)
    rig.on(rule, "PATCH", body={"questions": REWORDED})
    assert card(rig, rule)["labels"] == 1
    assert len(rig.states) == 2
    assert "first turn" in rig.states[1]
    assert "second turn" not in rig.states[1]


@on_sqlite
def test_labels_that_name_no_option_any_more_are_counted_apart(rig):
    rule = rig.rule(questions={"topic": CHOICE})
    upload(rig, rule, "state,label\none,billing\ntwo,delivery")
    edit = {"topic": CHOICE | {"options": ["other", "shipping", "billing"]}}
    rig.on(rule, "PATCH", body={"questions": edit})
    found = card(rig, rule, "topic")
    assert ([sum(row) for row in found["confusion"]], found["outdated_labels"]) == ([0, 0, 1], 1)


@on_sqlite
def test_the_job_rides_out_faults_and_keeps_to_the_judges_capacity(rig):
    name = f"narrow-{rig.project['id']}"
    endpoint = {"provider": "typesafe_compatible", "base_url": rig.jev.url, "max_in_flight": 4}
    rig.server.call("PUT", f"/api/v1/endpoints/{name}", endpoint)
    rule = rig.rule(model=name, provider=None, base_url=None)
    rig.jev.delay = 0.02
    rig.jev.script(loopback_jev.rate_limited(), loopback_jev.status(500), loopback_jev.status(400))
    upload(rig, rule, labelled(states(12)))
    found = card(rig, rule)
    assert (found["agreement"]["hits"], sum(found["unanswered"].values())) == (11, 1)
    assert rig.jev.most_in_flight == 2
    rig.on(rule, "DELETE")
    rig.server.request("DELETE", f"/api/v1/endpoints/{name}").raise_for_status()


@on_sqlite
def test_the_job_stops_at_the_spend_limit_and_says_so(rig):
    rule = rig.rule(usd_per_million_tokens=1000, spend_limit={"limit_usd": 0.001})
    upload(rig, rule, labelled(states(2)))
    assert report(rig, rule)["asking"]["cost_usd"] > 0.001
    upload(rig, rule, labelled(states(3, start=2)))

    def stopped():
        job = rig.on(rule, path="/report")["asking"]
        return job["status"] == "stopped" and job

    assert "weekly limit" in eventually(stopped)["reason"]
    assert len(rig.jev.requests) == 2
    rig.on(rule, "PATCH", body={"spend_limit": None})
    rig.on(rule, "POST", "/report/asking")
    assert card(rig, rule)["labels"] == 5


@on_sqlite
def test_a_corrected_card_has_the_fits_held_out_figures(rig):
    rule = rig.rule()
    noul = {s: loopback_jev.answer_for(s, {"type": "noul"})["noul"] for s in states(39)}
    rows = [{"state": state, "label": score > 0.85} for state, score in noul.items()]
    upload(rig, rule, rows[:38])
    path = f"/api/v1/evaluators/{report(rig, rule)['evaluator_id']}"

    def offered():
        found = rig.server.call("GET", f"{path}/learning")["corrections"]["upset"]
        return found["state"] == "offered" and found["latest"]

    fit = eventually(offered, 60)
    rig.server.call("POST", f"{path}/corrections")
    found = card(rig, rule)
    assert found["is_corrected"]
    assert found["agreement"]["hits"] == fit["corrected"]["hits"]
    plain = sum(row["label"] == says_yes(row["state"]) for row in rows[:38])
    assert found["plain_agreement"]["hits"] == plain < found["agreement"]["hits"]
    assert card(rig, rule, plain=True)["agreement"]["hits"] == plain

    # A state that the fit saw, in other letters, is not new to it.
    upload(rig, rule, [rows[38], {"state": rows[0]["state"].upper(), "label": rows[0]["label"]}])
    found = card(rig, rule)
    assert (found["counted"], found["left_out"]) == (39, 1)
    assert len(rig.jev.requests) == 40


@on_sqlite
def test_a_hung_judge_holds_up_no_other_evaluators_job(rig):
    with loopback_jev.LoopbackJev() as hung:
        hung.outage = loopback_jev.HANG
        upload(rig, rig.rule(base_url=hung.url, timeout_seconds=120), labelled(states(1)))
        eventually(lambda: hung.requests)
        upload(rig, other := rig.rule(), labelled(states(2)))
        assert card(rig, other)["labels"] == 2
        assert len(hung.requests) == 1


@on_sqlite
def test_a_file_that_was_not_made_from_a_queue_counts_its_escalated_runs(rig):
    queue = rig.server.call("POST", "/annotation-queues", {"name": rig.project["name"]})
    rule = rig.rule()
    learning(rig, rule, "PUT", "/escalation", {"below": 0.5, "queue_id": queue["id"]})
    runs = judged_runs(rig, states(10))
    assert 0 < rig.server.call("GET", f"/annotation-queues/{queue['id']}/size")["size"] < 9
    upload(rig, rule, labels_on(runs))
    assert card(rig, rule)["counted"] == 10


def test_label_more_queues_new_runs_and_only_the_random_share_counts(rig):
    rule = rig.rule(display_name=rig.project["name"])
    refusal = rig.server.request("POST", f"/api/v1/runs/rules/{rule['id']}/label-more")
    assert "No runs have been judged yet" in refusal.text
    runs = judged_runs(rig, [f"ticket {'abcdefghijklmnopqrst'[n]}" for n in range(20)])
    upload(rig, rule, labels_on(runs[:5]))
    first = rig.on(rule, "POST", "/label-more", {"count": 10})
    assert (first["random"], first["informative"]) == (4, 6)
    second = rig.on(rule, "POST", "/label-more", {"count": 4})
    assert (second["queue_id"], second["random"] + second["informative"]) == (first["queue_id"], 4)
    size = rig.server.call("GET", f"/annotation-queues/{first['queue_id']}/size")
    assert size["size"] == 14

    upload(rig, rule, labels_on(runs[5:17]))  # as from an export of the queue
    for run in runs[17:]:
        source = {"type": "api", "metadata": {"label": True}}
        label = {"run_id": run["id"], "key": "upset", "score": 1, "feedback_source": source}
        rig.server.call("POST", "/feedback", label)
    found = card(rig, rule)
    sources = found["sources"]
    assert (found["labels"], sources["manual"]) == (20, 6)
    assert sources["random"] + sources["informative"] == 14
    assert found["counted"] == 6 + sources["random"] >= 6 + 4 + second["random"]
    assert card(rig, rule, only_random=True)["counted"] == sources["random"]


@on_sqlite
def test_labelling_every_run_of_a_small_project_counts_them_all(rig):
    rule = rig.rule(display_name=rig.project["name"])
    judged_runs(rig, states(24))

    drawn = rig.on(rule, "POST", "/label-more")

    assert (drawn["random"], drawn["informative"]) == (24, 0)


def test_the_random_share_grows_until_it_has_enough_threads(rig):
    rule = rig.rule(display_name=rig.project["name"])
    runs = [rig.new_run(s, metadata={"thread_id": str(n % 20)}) for n, s in enumerate(states(51))]
    rig.send(*runs)
    rig.wait_for_feedback(51)

    drawn = rig.on(rule, "POST", "/label-more")
    upload(rig, rule, labels_on(runs))

    assert drawn["random"] + drawn["informative"] <= 50
    assert drawn["random"] > 20
    assert card(rig, rule, only_random=True)["labels_needed"] == 0
