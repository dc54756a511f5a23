"""Deleting leaves nothing that was derived from the text, and takes nothing else."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.loopback_jev import LoopbackJev, status
from tests.rig import Rig, ago
from tests.servers import Server, eventually
from tests.stored import database_of, files_holding, tables_holding


@pytest.fixture
def marker():
    return f"marker{uuid.uuid4().hex}"


def delete(rig, **body):
    return rig.server.call("POST", "/runs/delete", {"session_id": rig.project["id"]} | body)


def run_ids(rig):
    query = {"session": [rig.project["id"]], "select": ["id"], "limit": 1000}
    return {run["id"] for run in rig.server.call("POST", "/runs/query", query)["runs"]}


def give_feedback(rig, **fields):
    return rig.server.call("POST", "/feedback", {"key": "note"} | fields)


def spread_everywhere(rig, marker):
    """A trace with the marker wherever text can get to. Returns its runs' ids."""
    rig.jev.script(status(400, {"detail": f"Cannot read {marker}"}))
    rig.rule()
    rig.rule(prompt=[["human", "Again: {{text}}"]])
    rig.thread_rule()
    root = rig.new_run(marker, metadata={"thread_id": marker, "user": marker}, tags=[marker])
    child = rig.new_run(marker, parent=root, name=marker, error=marker, events=[{"x": marker}])
    unposted, unseen = str(uuid.uuid4()), str(uuid.uuid4())
    rig.server.request(
        "POST",
        "/runs/multipart",
        files={
            f"post.{root['id']}": (None, json.dumps(root)),
            f"post.{child['id']}": (None, json.dumps(child)),
            f"attachment.{child['id']}.scan": (None, marker, "text/plain"),
            f"patch.{unposted}": (None, json.dumps({"trace_id": root["id"], "error": marker})),
        },
    ).raise_for_status()
    for run_id in (root["id"], unposted, unseen):
        give_feedback(rig, run_id=run_id, trace_id=root["id"], comment=marker)
    give_feedback(rig, session_id=rig.project["id"], feedback_thread_id=marker, comment=marker)
    eventually(lambda: len(rig.jev.requests) == 3 and len(rig.feedback(key="upset")) == 2)
    return [root["id"], child["id"], unposted, unseen]


@pytest.mark.parametrize("way", ["trace", "thread", "metadata", "project"])
def test_no_table_keeps_the_text(rig, marker, way):
    ids = spread_everywhere(rig, marker)
    bystander = Rig(rig.server, rig.jev).run(metadata={"user": "someone else"})
    assert tables_holding(rig.server, marker) >= {
        *("runs", "run_payloads", "run_metadata", "run_tags"),
        *("attachments", "feedback", "evaluations"),
    }

    if way == "project":
        report = rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
        ids.append(rig.project["id"])
    elif way == "metadata":
        report = delete(rig, session_id=None, metadata={"user": marker, "absent": 1})
    else:
        report = delete(rig, **{f"{way}_ids": [marker if way == "thread" else ids[0]]})

    assert report == {"traces": 1, "runs": 3, "copied_examples": []}
    assert tables_holding(rig.server, marker, *ids) == set()
    assert rig.server.call("GET", f"/runs/{bystander['id']}")["inputs"] == bystander["inputs"]
    remaining_rules = rig.server.call("GET", "/runs/rules", session_id=rig.project["id"])
    assert len(remaining_rules) == (0 if way == "project" else 3)


def test_sqlite_overwrites_the_text_in_its_file_and_its_log(tmp_path, marker):
    """On a database of its own: in a busy one, a page that was split can keep a stray copy."""
    with Server(tmp_path / "data") as server, LoopbackJev() as jev:
        rig = Rig(server, jev)
        root_id, *_ = spread_everywhere(rig, marker)
        client = server.client()
        dataset = client.create_dataset("copies")
        client.create_example({"text": marker}, dataset_id=dataset.id)
        assert files_holding(server, marker)

        delete(rig, trace_ids=[root_id])
        assert files_holding(server, marker) == ["tracejudge.db"]
        client.delete_dataset(dataset_id=dataset.id)
        assert files_holding(server, marker) == []


def test_many_traces_go_in_steps(rig, marker):
    roots = [
        rig.new_run(marker if n % 4 else "innocent", metadata={"tier": n % 4 and 1.0})
        for n in range(1600)
    ]
    rig.send(*roots)
    rig.send(*(rig.new_run(marker, parent=root) for root in roots[1::4]))

    report = delete(rig, metadata={"tier": 1})

    assert (report["traces"], report["runs"]) == (1200, 1600)
    assert run_ids(rig) == {root["id"] for root in roots[::4]}
    assert tables_holding(rig.server, marker) == set()


def test_a_project_that_is_still_receiving_leaves_no_run_behind(rig, marker):
    rig.send(*(rig.new_run(marker) for _ in range(600)))
    sender, project = (
        Rig(rig.server, None),
        {"session_id": None, "session_name": rig.project["name"]},
    )
    url, headers = f"{rig.server.url}/runs/batch", {"x-api-key": rig.server.key}

    def send():
        runs = [sender.new_run(**project) for _ in range(20)]
        requests.post(url, json={"post": runs}, headers=headers).raise_for_status()

    with ThreadPoolExecutor(3) as pool:
        sending = [pool.submit(send) for _ in range(60)]
        rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
    assert not any(sent.exception() for sent in sending)

    assert tables_holding(rig.server, marker, rig.project["id"]) == set()
    with database_of(rig.server) as connection:
        homeless = (
            "SELECT id FROM runs WHERE posted AND project_pk NOT IN (SELECT pk FROM projects)"
        )
        assert connection.exec_driver_sql(homeless).all() == []


def turn(rig, text, minutes_ago):
    return rig.run(text, metadata={"thread_id": "chat"}, start_time=ago(minutes=minutes_ago))


def test_a_thread_loses_the_answers_that_had_seen_a_deleted_turn(rig, marker):
    rig.thread_rule()
    turn(rig, "hello", 3)
    (before,) = rig.wait_for_feedback(1)
    secret = turn(rig, marker, 2)
    last = turn(rig, "goodbye", 1)
    rig.wait_for_feedback(2, include_superseded=True)
    assert "evaluations" in tables_holding(rig.server, marker)

    delete(rig, trace_ids=[secret["id"]])

    kept, anew = rig.wait_for_feedback(2, include_superseded=True)
    assert (kept["id"], kept["superseded"], anew["run_id"]) == (before["id"], True, last["id"])
    assert "hello" in rig.states[-1]
    assert "goodbye" in rig.states[-1]
    assert tables_holding(rig.server, marker) == set()

    delete(rig, trace_ids=[last["id"]])
    assert [entry["id"] for entry in rig.feedback()] == [before["id"]]


@pytest.mark.parametrize("kind", ["rule", "thread_rule"])
def test_a_judge_at_work_records_nothing_afterwards(rig, marker, kind):
    rig.jev.delay = 1
    getattr(rig, kind)()
    secret = turn(rig, marker, 2)
    last = turn(rig, "goodbye", 1)
    eventually(lambda: any(marker in state for state in rig.states))

    delete(rig, trace_ids=[secret["id"]])

    sentinel = rig.run(metadata={"thread_id": "later"})
    rig.wait_for_feedback(2)
    assert all(request.status == 200 for request in rig.jev.requests)
    assert {entry["run_id"] for entry in rig.feedback()} == {last["id"], sentinel["id"]}
    assert tables_holding(rig.server, marker) == set()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_examples_copied_from_it_are_named_and_kept(rig, marker):
    client = rig.server.client()
    dataset = client.create_dataset(f"copies-{uuid.uuid4()}")
    client.create_example({"text": f"{marker} older"}, dataset_id=dataset.id)
    root = rig.run(marker)
    child = rig.run(parent=root)
    rig.run(f"{marker} older", parent=root)
    linked = client.create_example(
        dataset_id=dataset.id, source_run_id=child["id"], use_source_run_io=True
    )
    unlinked = client.create_example_from_run(client.read_run(root["id"]), dataset.id)
    client.delete_example(unlinked.id)  # which leaves it in an earlier version

    copies = delete(rig, trace_ids=[root["id"]])["copied_examples"]

    assert [(c["example_id"], c["run_id"], c["matched_by"], c["dataset_name"]) for c in copies] == [
        (str(linked.id), child["id"], "source_run_id", dataset.name),
        (str(unlinked.id), root["id"], "inputs", dataset.name),
    ]
    assert client.read_example(linked.id).inputs == child["inputs"]
    client.delete_dataset(dataset_id=dataset.id)
    assert tables_holding(rig.server, marker) == set()


def test_other_projects_keep_their_part_of_a_trace_and_their_threads(rig):
    other = Rig(rig.server, rig.jev)
    theirs = other.run(metadata={"thread_id": "chat"})
    note = give_feedback(other, run_id=theirs["id"], trace_id=theirs["id"])
    rig.run(parent=theirs, metadata={"thread_id": "chat"})

    assert delete(rig, thread_ids=["chat"])["runs"] == 1
    rig.server.client().delete_project(project_name=rig.project["name"])

    assert run_ids(other) == {theirs["id"]}
    assert [entry["id"] for entry in other.feedback()] == [note["id"]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "exactly one"),
        ({"metadata": {}}, "exactly one"),
        ({"metadata": {"a": 1}, "trace_ids": [str(uuid.uuid4())]}, "exactly one"),
        ({"metadata": {"a": 1}, "project_id": "x"}, "project_id: Extra inputs"),
        ({"thread_ids": ["chat"]}, "belongs to a project"),
    ],
)
def test_an_unclear_request_deletes_nothing(server, body, cause):
    reply = server.request("POST", "/runs/delete", json=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


def test_only_admins_delete_or_set_retention(server):
    path = f"/sessions/{server.new_project()['id']}"
    key = server.call("POST", "/keys", {"name": "member", "role": "member"})["key"]
    for method, route in [
        ("DELETE", path),
        ("POST", "/runs/delete"),
        ("PUT", f"{path}/retention"),
        ("DELETE", f"{path}/retention"),
    ]:
        assert server.request(method, route, json={}, headers={"x-api-key": key}).status_code == 403
