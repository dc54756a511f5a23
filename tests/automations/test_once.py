"""Each run is acted on once, whatever happens between the claim and the commit."""

import uuid

import pytest
import sqlalchemy as sa

from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.batches import Batch
from tracejudge.domain.links import Links
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.rules.automations import editing, steps
from tracejudge.rules.places import Place
from tracejudge.store import leases, schema
from tracejudge.store.datasets import datasets
from tracejudge.store.deletion import deletion
from tracejudge.store.judging import logs, queue, rules
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority
from tracejudge.store.tracing import projects
from tracejudge.store.tracing.ingest import store_batch

RUN = str(uuid.uuid4())


@pytest.fixture
async def automation(database):
    def with_work(connection):
        project = projects.create(connection, "p")
        actions = Actions(dataset_id=datasets.create(connection, "d").id, extend_retention=True)
        made = editing.create(connection, "a", Place(project.id), Policy(), actions)
        run = RunWrite(id=RUN, posted=True, project_id=project.id, end_time=1, inputs={"q": "hi"})
        store_batch(connection, Batch([run]))
        queue.enqueue(connection, [queue.Entry(made, Candidate(RUN, 0, project.pk, RUN), 0)])
        return made

    return await database.write(with_work)


async def planned(database, id):
    automation = await database.read(rules.get_automation, id)
    demand = queue.Demand([(automation, set(Priority))], 10)
    [[(_, claimed)]] = await database.write(queue.claim, [demand])
    return await database.read(steps.prepare, Links("http://here"), automation, claimed, 0)


def effects(connection):
    tables = schema.examples, schema.extended_traces
    return [connection.scalar(sa.select(sa.func.count()).select_from(table)) for table in tables]


async def test_a_worker_that_lost_its_lease_does_nothing(database, automation):
    stalled = await planned(database, automation.id)
    await database.write(leases.recover, schema.evaluations, clock.now() + leases.LEASE)
    successor = await planned(database, automation.id)

    await database.write(steps.carry_out, stalled)
    assert await database.read(effects) == [0, 0]
    await database.write(steps.carry_out, successor)
    assert await database.read(effects) == [1, 1]
    assert (await database.read(logs.activity, automation.pk)).counts == {"done": 1}


async def test_what_was_prepared_before_an_edit_is_prepared_again(database, automation):
    stale = await planned(database, automation.id)
    await database.write(editing.change, automation, actions=Actions(extend_retention=True))

    await database.write(steps.carry_out, stale)
    await database.write(steps.carry_out, await planned(database, automation.id))

    assert await database.read(effects) == [0, 1]


async def test_a_trace_that_is_erased_meanwhile_is_copied_nowhere(database, automation):
    plan = await planned(database, automation.id)
    await database.write(deletion.erase, None, [RUN])

    await database.write(steps.carry_out, plan)

    assert await database.read(effects) == [0, 0]


async def test_the_dispatcher_is_not_offered_an_automations_work(database, automation):
    assert (await database.read(queue.outlook)).due == {}
    assert (await database.read(queue.outlook, of_automations=True)).due == {
        automation.pk: {Priority.LIVE}
    }
