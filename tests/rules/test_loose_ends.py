"""Deletion and expiry reach text that lies outside a project's own traces."""

import json
import uuid

import pytest

from tests.rig import Rig
from tests.rules.test_expiry import age, sweep
from tests.servers import eventually
from tests.stored import tables_holding
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.rules import deletion, expiry
from tracejudge.store import schema
from tracejudge.store.deletion import retention
from tracejudge.store.tracing import feedback, projects
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing.ingest import store_batch


def note(id, **about):
    return Feedback(id=id, key="note", comment="secret", created_at=1, modified_at=1, **about)


STRAYS = Batch(
    runs=[RunWrite(id="patched", patched=True, error="secret")],
    attachments=[Attachment("attached", "scan", "text/plain", b"secret")],
    feedback=[
        note("early", run_id="rated"),
        note("extending", run_id="praised", trace_id="its trace", extends_retention=True),
    ],
)


def left(connection):
    errors = schema.run_payloads.select().where(schema.run_payloads.c.error.is_not(None))
    return {
        *("patch" for _ in connection.execute(errors)),
        *("attachment" for _ in connection.execute(schema.attachments.select())),
        *(entry.id for entry in feedback.search(connection)),
    }


async def sweep_after(database, days):
    earlier = schema.runs.update().values(received_at=schema.runs.c.received_at - days * clock.DAY)
    await database.write(lambda connection: connection.execute(earlier).close())
    await expiry.sweep(database, [project.id for project in await database.read(projects.search)])
    return await database.read(left)


async def test_what_has_no_project_expires_by_the_longest_period_once_all_have_one(database):
    brief, long = [await database.write(projects.create, name) for name in ("brief", "long")]
    await database.write(store_batch, STRAYS)
    everything = {"patch", "attachment", "early", "extending"}
    await database.write(retention.turn_on, brief.id, 1, 2)
    assert await sweep_after(database, 0) == await sweep_after(database, 10) == everything

    await database.write(retention.turn_on, long.id, 20, 40)
    assert await sweep_after(database, 0) == await sweep_after(database, 9) == everything
    assert await sweep_after(database, 12) == {"extending"}
    assert await sweep_after(database, 20) == set()


async def test_a_waiting_patch_stays_as_long_as_the_rest_of_its_trace(database):
    project = await database.write(projects.create, "only")
    await database.write(retention.turn_on, project.id, 5, 5)
    patch = RunWrite(id="child", trace_id="root", patched=True, error="secret")
    await database.write(store_batch, Batch([patch], feedback=[note("early", run_id="late")]))
    await sweep_after(database, 4)
    posts = [RunWrite(id=id, posted=True, project_id=project.id) for id in ("root", "late")]
    await database.write(store_batch, Batch(posts), is_live=False)

    assert await sweep_after(database, 4) == {"patch", "early"}
    assert (await database.read(run_store.get, "late")).project_pk == project.pk
    assert await sweep_after(database, 2) == set()


async def test_feedback_that_names_no_run_and_no_project_goes_with_its_trace_or_expires(database):
    project = await database.write(projects.create, "only")
    await database.write(feedback.save, [note("traced", trace_id="trace"), note("bare")])

    await deletion.delete_traces(database, project.id, ["trace"])
    assert await database.read(left) == {"bare"}
    await database.write(retention.turn_on, project.id, 1, 1)
    assert await sweep_after(database, 0) == set()


@pytest.mark.parametrize("way", ["deleted", "expired"])
def test_feedback_whose_run_never_comes_goes_with_the_project_that_it_names(rig, way):
    marker, ids = uuid.uuid4().hex, [str(uuid.uuid4()) for _ in range(2)]
    body = {"key": "note", "comment": marker, "session_id": rig.project["id"]}
    rig.server.call("POST", "/feedback", body | {"run_id": ids[0]})
    part = {f"feedback.{uuid.uuid4()}": (None, json.dumps(body | {"run_id": ids[1]}))}
    rig.server.request("POST", "/runs/multipart", files=part).raise_for_status()
    assert len(rig.server.call("GET", "/feedback", run=ids)) == 2

    if way == "deleted":
        rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
    else:
        age(rig, 181, *({"id": id} for id in ids))
        sweep(rig)

    assert tables_holding(rig.server, marker, *ids) == set()


@pytest.mark.parametrize("way", ["trace", "project", "expiry"])
def test_a_state_in_another_project_loses_the_runs_that_it_quoted(rig, way):
    marker, other = uuid.uuid4().hex, Rig(rig.server, rig.jev)
    quoting = {"prompt": [["human", "{{text}}"]], "variable_mapping": {"text": "children.tool"}}
    other.rule(**quoting)
    other.thread_rule(**quoting | {"prompt": [["human", "Thread: {{text}}"]]})
    plain = other.rule()
    root = other.new_run(metadata={"thread_id": "chat"})
    child = rig.new_run(marker, parent=root, name="tool")
    rig.send(root, child, other.new_run(parent=root, name="tool", start_time=root["start_time"]))
    before = other.wait_for_feedback(3)
    assert sum(marker in state for state in rig.states) == 2

    if way == "expiry":
        age(rig, 181, child)
        sweep(rig)
        assert other.feedback() == before
    else:
        if way == "project":
            rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
        else:
            target = {"session_id": rig.project["id"], "trace_ids": [root["id"]]}
            rig.server.call("POST", "/runs/delete", target)
        eventually(lambda: len(rig.states) == 5)
        after = other.wait_for_feedback(3)
        (kept,) = (entry for entry in before if entry in after)
        assert kept["feedback_source"]["metadata"]["rule_id"] == plain["id"]

    assert tables_holding(rig.server, marker) == set()
