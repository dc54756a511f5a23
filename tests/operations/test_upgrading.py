"""What release 0.2.0 stored opens whole, and goes on working.

format_12.db.xz is the database of a 0.2.0 server that was filled through its API, on a clock set
to 2025. Its projects are `corrected` (64 labels, and a correction in use), `studied` (a student at
work), `watched` (a thread rule, two evaluators that escalate, an automation, and a paused alert
that has fired) and `imported`. Their judge is the saved endpoint `mine`.
"""

import lzma
from itertools import islice
from pathlib import Path

import pytest

from tests.loopback_jev import LoopbackJev
from tests.operations.contents import contents
from tests.receivers import Receiver
from tests.rig import Rig
from tests.servers import Server, eventually
from tests.teaching import answers_on, choosing, judged, learning, messages, topic_of
from tests.web.browser import Visitor
from tracejudge.store.backends.sqlite import SQLiteDatabase

ENCRYPTION_KEY = "a key for the sample of format 12"
JUDGE_KEY = "sample-judge-key"


def unpack(folder):
    folder.mkdir()
    packed = Path(__file__).with_name("format_12.db.xz").read_bytes()
    (folder / "tracejudge.db").write_bytes(lzma.decompress(packed))
    return folder


@pytest.fixture(scope="module")
def jev():
    def answer(state, question):
        return choosing(topic_of(state) if "plainly" in question["instructions"] else "billing")

    with LoopbackJev(key=JUDGE_KEY) as jev:
        jev.answer_for = answer
        yield jev


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, jev):
    folder = unpack(tmp_path_factory.mktemp("upgraded") / "data")
    settings = {"TRACEJUDGE_ENCRYPTION_KEY": ENCRYPTION_KEY, "TRACEJUDGE_SETTLE_SECONDS": 0.1}
    with Server(folder, **settings) as server:
        moved = {"provider": "typesafe_compatible", "base_url": jev.url, "secret_name": "JUDGE_KEY"}
        server.call("PUT", "/endpoints/mine", moved)
        yield server
    assert "Traceback" not in server.log.read_text()


def stored(server, jev, name):
    """A rig on that project, and the project's rules by name."""
    rig = Rig(server, jev)
    (rig.project,) = server.call("GET", "/sessions", name=name)
    rules = server.call("GET", "/runs/rules", session_id=rig.project["id"])
    return rig, {rule["display_name"]: rule for rule in rules}


def test_labels_are_graded_and_their_correction_answers(upgraded, jev):
    rig, rules = stored(upgraded, jev, "corrected")
    rule = rules["corrected"]
    card = rig.on(rule, path="/report")["questions"]["topic"]
    assert (card["labels"], card["is_corrected"], card["agreement"]["hits"] >= 60) == (
        64,
        True,
        True,
    )

    (run,) = judged(rig, rule, ["Where is my parcel, then"])

    said = answers_on(rig, run)["topic"]
    assert (said["answered_by"], said["typesafe"]["choice"]) == ("correction", "delivery")


def test_a_student_answers(upgraded, jev):
    rig, rules = stored(upgraded, jev, "studied")
    rule = rules["studied"]
    assert learning(rig, rule)["student"]["questions"]["topic"]["state"] == "answering"
    texts, topics = zip(*islice(messages(1), 120, 132), strict=True)  # it learnt the first 120

    said = [answers_on(rig, run)["topic"] for run in judged(rig, rule, texts)]

    assert "student" in {each["answered_by"] for each in said}
    assert tuple(each["typesafe"]["choice"] for each in said) == topics


def test_a_thread_goes_on_to_be_judged_queued_collected_and_alerted_on(upgraded, jev):
    rig, rules = stored(upgraded, jev, "watched")
    (hook,) = upgraded.call("GET", "/destinations")
    (queue,) = upgraded.call("GET", "/annotation-queues")
    (dataset,) = upgraded.call("GET", "/datasets")
    (alert,) = upgraded.call("GET", alerts := f"/platform/alerts/{rig.project['id']}")
    secret = upgraded.call("GET", f"/destinations/{hook['id']}/signing-secret")
    with Receiver() as receiver:
        upgraded.call("PATCH", f"/destinations/{hook['id']}", {"url": receiver.url} | secret)
        upgraded.call("PATCH", f"{alerts}/{alert['rule']['id']}", {"rule": {"enabled": True}})

        rig.run("And my refund?", metadata={"thread_id": "t1"})
        eventually(lambda: all(rig.counts(rule) == {"done": 2} for rule in rules.values()))
        assert any("parcel" in state and "refund" in state for state in rig.states)
        assert len(rig.feedback(key="topic")) == 1
        # The old run has an item for each evaluator, and the new run has one.
        assert upgraded.call("GET", f"/annotation-queues/{queue['id']}/size") == {"size": 3}
        assert len(upgraded.call("GET", "/examples", dataset=dataset["id"])) == 2

        def has_fired():
            rig.run(error="Failed")
            return any(each.json.get("status") == "firing" for each in receiver.requests)

        eventually(has_fired)
        assert len(upgraded.call("GET", f"{alerts}/{alert['rule']['id']}/firings")) == 2
        upgraded.call("DELETE", f"/sessions/{rig.project['id']}")


def test_an_import_knows_its_rows_and_every_rule_has_its_page(upgraded):
    again = upgraded.request("POST", "/imports?project=imported", data="input,output\nHello,Hi\n")
    assert (again.json()["added"], again.json()["known"]) == (0, 1)
    exported = upgraded.call("GET", "/manifest", format="json")
    assert upgraded.call("POST", "/manifest", exported)["changes"] == []
    visitor = Visitor(upgraded).sign_in()
    for rule in upgraded.call("GET", "/runs/rules"):
        kind = "rules" if rule["evaluator_id"] else "automations"
        assert rule["display_name"] in visitor.page(f"/ui/{kind}/{rule['id']}")


def test_postgres_upgrades_it_to_the_same_rows(command, empty_postgres, monkeypatch, tmp_path):
    folder, url = unpack(tmp_path / "data"), empty_postgres()
    monkeypatch.setenv("TRACEJUDGE_ENCRYPTION_KEY", ENCRYPTION_KEY)

    command("move", data_dir=folder, database_url=url)

    SQLiteDatabase(file := folder / "tracejudge.db").close()
    assert contents(url) == contents(file)
    assert len(contents(url)["runs"]) == 186
