"""Claims, leases and recording."""

import asyncio
import uuid
from collections import Counter

import pytest

from tracejudge.domain import clock
from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.batches import Batch
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.questions import Noul
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.judges.protocol import Unavailable
from tracejudge.rules import editing
from tracejudge.rules.claiming import Claims
from tracejudge.rules.outcomes import Claim
from tracejudge.rules.places import Place
from tracejudge.rules.preparation import prepare
from tracejudge.rules.readiness import MAX_CRASHES
from tracejudge.store import leases, schema
from tracejudge.store.judging import evaluators, logs, queue, results
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority
from tracejudge.store.tracing import feedback, projects
from tracejudge.store.tracing.ingest import store_batch

QUESTION = Noul(instructions="Upset?")
VERDICT = Verdict({"upset": Answer(QUESTION, (0.75, 0.25), "a-model")})


def new_rule(connection):
    place = Place(projects.create(connection, str(uuid.uuid4())).id)
    evaluator = evaluators.create(connection, "e", Definition(questions={"upset": QUESTION}), None)
    return editing.attach(connection, "r", place, evaluator, Policy(), enabled=True)


def add_work(connection, rule, count, priority=Priority.LIVE):
    ids = [str(uuid.uuid4()) for _ in range(count)]
    common = {"posted": True, "project_id": rule.project_id, "end_time": 1, "inputs": {"q": "hi"}}
    store_batch(connection, Batch([RunWrite(id=id, **common) for id in ids]))
    entries = [
        queue.Entry(rule, Candidate(id, 0, rule.project_pk, id), n) for n, id in enumerate(ids)
    ]
    queue.enqueue(connection, entries * 2, priority=priority)
    return ids


@pytest.fixture
async def rule(database):
    return await database.write(new_rule)


async def claim(database, rules, room):
    demand = queue.Demand([(rule, set(Priority)) for rule in rules], room)
    (shares,) = await database.write(queue.claim, [demand])
    return [evaluation for _, claimed in shares for evaluation in claimed]


async def prepared(database, rule):
    (only,) = await database.read(prepare, rule, await claim(database, [rule], 1), 0)
    return only


async def crash(database):
    await database.write(leases.recover, schema.evaluations, clock.now() + leases.LEASE)


async def test_workers_that_claim_at_once_get_different_work(database, rule):
    ids = await database.write(add_work, rule, 100)

    claims = await asyncio.gather(*(claim(database, [rule], 20) for _ in range(8)))

    assert sorted(item.subject for claimed in claims for item in claimed) == sorted(ids)


async def test_live_work_goes_first_and_the_newest_of_it(database, rule):
    await database.write(add_work, rule, 10, Priority.BACKFILL)
    live = await database.write(add_work, rule, 5)

    assert {item.subject for item in await claim(database, [rule], 2)} == set(live[-2:])
    assert Counter(item.priority for item in await claim(database, [rule], 5)) == {0: 3, 1: 2}


async def test_a_busy_rule_does_not_starve_a_quiet_one(database, rule):
    quiet = await database.write(new_rule)
    await database.write(add_work, rule, 200)
    await database.write(add_work, quiet, 10)

    claimed = await claim(database, [rule, quiet], 64)

    assert Counter(item.rule_pk for item in claimed) == {rule.pk: 54, quiet.pk: 10}


async def test_a_worker_that_outlived_its_lease_records_nothing(database, rule):
    await database.write(add_work, rule, 1)
    stalled = await prepared(database, rule)
    await crash(database)
    successor = await prepared(database, rule)

    await database.write(results.record, [stalled.judged(VERDICT, 1)])
    assert await database.read(feedback.search) == []

    for _ in range(2):
        await database.write(results.record, [successor.judged(VERDICT, 1)])
    assert [entry.score for entry in await database.read(feedback.search)] == [0.75]
    assert (await database.read(logs.activity, rule.pk)).weeks[0].evaluations == 1


async def test_a_run_deleted_while_it_is_judged_leaves_nothing(database, rule):
    await database.write(add_work, rule, 1)
    held = await prepared(database, rule)
    await database.write(lambda connection: connection.execute(schema.runs.delete()))

    await database.write(results.record, [held.judged(VERDICT, 1)])

    assert await database.read(feedback.search) == await database.read(logs.entries, rule.pk) == []


async def test_after_one_crash_work_goes_back_as_it_was(database, rule):
    await database.write(add_work, rule, 2)
    await database.write(add_work, rule, 1, Priority.BACKFILL)
    await claim(database, [rule], 10)

    await crash(database)

    assert Counter(item.priority for item in await claim(database, [rule], 10)) == {0: 2, 1: 1}


async def test_after_two_crashes_work_is_retried_singly_and_a_culprit_is_set_aside(database, rule):
    await database.write(add_work, rule, 3)

    for tried_together in (3, 3, *[1] * (MAX_CRASHES - 2)):
        assert len(await claim(database, [rule], 10)) == tried_together
        await crash(database)
    await database.write(results.record, [await prepared(database, rule)])

    found = [entry.evaluation for entry in await database.read(logs.entries, rule.pk)]
    assert sorted((e.status, e.crashes) for e in found) == [
        ("failed", 5),
        ("queued", 2),
        ("queued", 2),
    ]


async def test_a_process_holds_one_suspect_in_all_its_lanes_until_that_is_stored(database, rule):
    rules, claims = [rule, await database.write(new_rule)], Claims(database)
    for each in rules:
        await database.write(add_work, each, 2, Priority.SUSPECT)
    lanes = [queue.Demand([(each, set(Priority))], 10) for each in rules]

    async def take():
        granted = await claims.take(lanes)
        return [item for shares in granted for _, claimed in shares for item in claimed]

    (suspect,), nothing = await asyncio.gather(take(), take())
    live = await database.write(add_work, rule, 1)
    assert (nothing, [item.subject for item in await take()]) == ([], live)

    claims.let_go([leases.lease_of(suspect)])
    assert len(await take()) == 1


async def test_a_passing_fault_is_given_up_after_a_day(database, rule):
    await database.write(add_work, rule, 1)
    first = (await prepared(database, rule)).not_judged(Unavailable("Down."))
    assert clock.now() < first.columns["due_at"] <= clock.now() + clock.SECOND
    first.columns |= {"due_at": 0, "failing_since": clock.now() - clock.DAY}
    await database.write(results.record, [first])

    last = (await prepared(database, rule)).not_judged(Unavailable("Down."))

    assert (last.columns["status"], last.columns["attempts"]) == ("failed", 2)


async def test_a_wait_worked_out_before_an_edit_does_not_outlive_it(database, rule):
    (id,) = await database.write(add_work, rule, 1)
    held = await prepared(database, rule)
    await database.write(editing.change, rule, name="edited")
    far = clock.now() + clock.DAY

    await database.write(results.record, [held.put_back("idle", None, far)])
    late = queue.Entry(rule, Candidate("thread", 1, rule.project_pk, id), far, "idle")
    await database.write(queue.enqueue, [late])

    assert len(await claim(database, [rule], 10)) == 2


async def test_a_wait_for_a_turn_that_finished_meanwhile_is_over(database, rule):
    def add_turn(connection, thread):
        fields = {"posted": True, "project_id": rule.project_id, "end_time": 1}
        turn = RunWrite(id=str(uuid.uuid4()), metadata={"thread_id": thread}, **fields)
        store_batch(connection, Batch([turn]))
        return queue.Entry(rule, Candidate(thread, clock.now(), rule.project_pk, turn.id), 0)

    entries = [await database.write(add_turn, thread) for thread in ("resumed", "quiet")]
    await database.write(queue.enqueue, entries)
    far = clock.now() + clock.DAY
    waits = [
        Claim(rule, held).put_back("idle", None, far) for held in await claim(database, [rule], 2)
    ]
    await database.write(add_turn, "resumed")

    await database.write(results.record, waits)

    assert [due.subject for due in await claim(database, [rule], 2)] == ["resumed"]
