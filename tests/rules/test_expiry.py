"""Retention: what expires, what never does, and what stays behind."""

import uuid

import pytest
import sqlalchemy as sa

from tests.loopback_jev import UNAUTHORIZED
from tests.rig import ago
from tests.servers import eventually
from tests.stored import database_of, tables_holding
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.rules import expiry
from tracejudge.store import schema
from tracejudge.store.deletion import retention
from tracejudge.store.judging import backfills, evaluators, rules
from tracejudge.store.tracing import changes, projects
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing.ingest import store_batch
from tracejudge.store.tracing.runs import Position, RunQuery


def stored(rig, query):
    with database_of(rig.server) as connection:
        return connection.scalar(query)


def age(rig, days, *runs):
    """As if they, and their feedback, had arrived that much earlier."""
    ids, span = [run["id"] for run in runs], days * clock.DAY
    eventually(lambda: not stored(rig, sa.select(schema.changes.c.pk).limit(1)))
    with database_of(rig.server) as connection:
        for key, names in (
            (schema.runs.c.id, ["received_at"]),
            (schema.feedback.c.run_id, ["modified_at", "subject_start"]),
        ):
            earlier = {name: key.table.c[name] - span for name in names}
            connection.execute(key.table.update().where(key.in_(ids)).values(earlier))


def sweep(rig, **periods):
    """Turns retention on, and returns the ids of the runs that the first sweep leaves."""
    rig.server.call("PUT", f"/sessions/{rig.project['id']}/retention", periods)
    next_sweep = sa.select(schema.timers.c.due_at).where(schema.timers.c.key == rig.project["id"])
    eventually(lambda: stored(rig, next_sweep) > clock.now() + expiry.EVERY // 2)
    query = {"session": [rig.project["id"]]}
    return {run["id"] for run in rig.server.call("POST", "/runs/query", query)["runs"]}


def ids(*runs):
    return {run["id"] for run in runs}


def test_each_tier_expires_by_our_own_clock(rig):
    marker = uuid.uuid4().hex
    young, old, extended, ancient = rig.run(), rig.run(marker), rig.run(), rig.run()
    imported = rig.run(start_time=ago(days=900), end_time=ago(days=900))
    slow = rig.run()
    late_child = rig.run(parent=slow)
    for run in (extended, ancient):
        rig.server.call("POST", "/feedback", {"run_id": run["id"], "key": "good", "score": 1})
    age(rig, 13, young)
    age(rig, 15, old, extended, slow)
    age(rig, 181, ancient)

    assert sweep(rig) == ids(young, extended, imported, slow, late_child)
    assert tables_holding(rig.server, marker, old["id"], ancient["id"]) == set()
    assert sweep(rig, base_days=1, extended_days=2) == ids(imported, slow, late_child)


def test_feedback_that_overtakes_its_run_extends_the_trace(rig):
    root = rig.new_run()
    child = rig.new_run(parent=root)
    rig.server.call("POST", "/feedback", {"run_id": child["id"], "key": "good", "score": 1})
    rig.send(root, child)
    age(rig, 15, root, child)

    assert sweep(rig) == ids(root, child)
    assert sweep(rig, extended_days=14) == set()
    assert tables_holding(rig.server, *ids(root, child)) == set()


def test_it_is_off_until_turned_on_and_checks_its_periods(server):
    path = f"/sessions/{server.new_project()['id']}/retention"
    off = {"enabled": False, "base_days": None, "extended_days": None}
    assert server.call("GET", path) == off
    for bad in ({"base_days": 0}, {"base_days": 400}, {"days": 400}, {"base_days": True}):
        assert server.request("PUT", path, json=bad).status_code == 422
    assert server.call("PUT", path, {}) == {"enabled": True, "base_days": 14, "extended_days": 180}
    assert server.call("DELETE", path) == off


def test_scores_outlive_a_base_trace_until_the_extended_period_ends(rig):
    marker = uuid.uuid4().hex
    rig.rule(extend_evaluator_trace_retention=False)
    run = rig.run(marker)
    (answer,) = rig.wait_for_feedback(1)
    rig.server.call("PATCH", f"/feedback/{answer['id']}", {"comment": marker})
    note = {"run_id": run["id"], "key": "note", "value": marker, "extend_trace_retention": False}
    rig.server.call("POST", "/feedback", note)
    age(rig, 15, run)

    assert sweep(rig) == set()
    assert [(entry["id"], entry["score"]) for entry in rig.feedback()] == [
        (answer["id"], answer["score"])
    ]
    assert tables_holding(rig.server, marker) == set()

    age(rig, 166, run)
    sweep(rig)
    assert rig.feedback() == []


def test_deleting_an_expired_trace_takes_its_scores(rig):
    rig.rule(extend_evaluator_trace_retention=False)
    run = rig.run()
    rig.wait_for_feedback(1)
    age(rig, 15, run)
    sweep(rig)

    rig.server.call("POST", "/runs/delete", {"trace_ids": [run["id"]]})

    assert rig.feedback() == []


def test_a_trace_waits_for_a_held_rule(rig):
    rig.jev.outage = UNAUTHORIZED
    rule = rig.rule(extend_evaluator_trace_retention=False)
    run = rig.run()
    eventually(lambda: rig.jev.requests)
    age(rig, 400, run)
    assert sweep(rig) == ids(run)

    rig.jev.outage = None
    eventually(lambda: rig.counts(rule).get("done"))
    age(rig, 0, run)
    assert sweep(rig) == set()


def test_an_early_turn_waits_for_its_thread_and_then_leaves_its_state(rig):
    marker = uuid.uuid4().hex
    rule = rig.thread_rule(idle_seconds=3600, extend_evaluator_trace_retention=False)
    first = rig.run(marker, metadata={"thread_id": "chat"}, start_time=ago(minutes=1))
    last = rig.run(metadata={"thread_id": "chat"})
    age(rig, 15, first)
    assert sweep(rig) == ids(first, last)

    rig.on(rule, "PATCH", body={"idle_seconds": 1})
    answers = rig.wait_for_feedback(1)
    assert marker in rig.states[0]
    age(rig, 0, first)

    assert sweep(rig) == ids(last)
    assert (rig.feedback(), rig.counts(rule)["done"]) == (answers, 1)
    assert tables_holding(rig.server, marker) == set()


class Past:
    """A project whose runs came 20 days ago, with no engine at work on it."""

    def __init__(self, database, monkeypatch):
        self.database, self.monkeypatch = database, monkeypatch

    async def receive(self, *runs):
        self.project = await self.database.write(projects.create, "p")
        then = clock.now() - 20 * clock.DAY
        with self.monkeypatch.context() as patch:
            patch.setattr(clock, "now", lambda: then)
            await self.store(*runs)
        await self.database.write(lambda connection: connection.execute(schema.changes.delete()))
        await self.database.write(retention.turn_on, self.project.id, 14, 180)

    async def store(self, *runs):
        writes = [
            RunWrite(
                id=id, posted=True, project_name="p", start_time=at, metadata={"thread_id": thread}
            )
            for id, at, thread in runs
        ]
        await self.database.write(store_batch, Batch(runs=writes))

    async def sweep(self):
        await expiry.sweep(self.database, [self.project.id])
        return {run.id for run in await self.database.read(run_store.search, RunQuery(), None)}


@pytest.fixture
def past(database, monkeypatch):
    return Past(database, monkeypatch)


async def test_an_unhandled_change_keeps_its_trace_and_its_thread(past, database):
    others = [(f"other {n}", n, None) for n in range(2500)]
    await past.receive(("changed", 1, None), ("early turn", 1, "chat"), *others)
    await database.write(changes.append, [(past.project.pk, "changed")], is_feedback=True)
    await past.store(("new turn", 2, "chat"))

    assert await past.sweep() == {"changed", "early turn", "new turn"}


async def test_a_backfill_keeps_what_it_has_yet_to_reach(past, database):
    await past.receive(
        ("before it", 5, None),
        ("early turn", 6, "chat"),
        ("last turn", 20, "chat"),
        ("ahead", 21, None),
        ("passed", 40, None),
    )

    def start_backfill(connection):
        definition = Definition(questions={"q": {"type": "noul", "instructions": "Is it?"}})
        evaluator = evaluators.create(connection, "e", definition, None)
        place = {"project_pk": past.project.pk, "dataset_id": None}
        rule = rules.create(connection, "r", evaluator.pk, Policy(), enabled=True, **place)
        backfill = backfills.start(connection, rule.pk, 10, 0)
        backfills.feed(connection, backfill, [], Position(30, 1), fresh=False)
        return backfill

    backfill = await database.write(start_backfill)
    assert await past.sweep() == {"early turn", "last turn", "ahead"}
    await database.write(backfills.cancel, backfill.id)
    assert await past.sweep() == set()


async def test_turning_it_off_stops_a_sweep_that_is_under_way(past, database):
    await past.receive(("old", 1, None))
    project = await database.read(projects.get, past.project.id)
    (step,), _ = await database.read(retention.scan, project, None)

    await database.write(retention.turn_off, project.id)
    await database.write(retention.remove_expired, project.pk, step)

    assert await past.sweep() == {"old"}


@pytest.mark.parametrize("database_url", [None])
async def test_an_expired_trace_leaves_sqlites_files(past, tmp_path):
    await past.receive(("old", 1, "a thread's name"))
    assert await past.sweep() == set()
    assert not any(b"a thread's name" in path.read_bytes() for path in tmp_path.iterdir())
