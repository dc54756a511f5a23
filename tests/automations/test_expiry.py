"""What an automation has made of a trace, when that trace expires."""

import uuid

import sqlalchemy as sa

from tests.automations.test_once import planned
from tracejudge.domain import clock
from tracejudge.domain.automations import Actions
from tracejudge.domain.batches import Batch
from tracejudge.domain.destinations import Address
from tracejudge.domain.review import QueueDefinition
from tracejudge.domain.rules import Policy
from tracejudge.domain.runs import RunWrite
from tracejudge.rules.automations import editing, steps
from tracejudge.rules.places import Place
from tracejudge.store import schema
from tracejudge.store.datasets import datasets
from tracejudge.store.deletion import retention
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import queue
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.review import review_queues
from tracejudge.store.schema.deliveries import delivery_bodies
from tracejudge.store.schema.review import review_items
from tracejudge.store.tracing import projects
from tracejudge.store.tracing.ingest import store_batch

RUN = str(uuid.uuid4())
TABLES = schema.runs, schema.evaluations, review_items, delivery_bodies, schema.examples


def with_work(connection):
    project = retention.turn_on(connection, projects.create(connection, "p").id, 1, 10)
    hook = destinations.put(connection, None, "hook", Address(url="http://receiver.test"), "sealed")
    actions = Actions(
        queue_id=review_queues.create(connection, QueueDefinition(name="q")).id,
        dataset_id=datasets.create(connection, "d").id,
        destination_ids=[hook.id],
    )
    made = editing.create(connection, "a", Place(project.id), Policy(), actions)
    run = RunWrite(id=RUN, posted=True, project_id=project.id, end_time=1, inputs={"q": "hi"})
    store_batch(connection, Batch([run]))
    queue.enqueue(connection, [queue.Entry(made, Candidate(RUN, 0, project.pk, RUN), 0)])
    connection.execute(schema.changes.delete())
    return made


async def test_a_trace_outlasts_its_work_and_then_leaves_only_its_example(database, monkeypatch):
    automation, began = await database.write(with_work), clock.now()

    def expire(connection):
        retention.remove_expired(connection, automation.project_pk, [RUN])
        return [connection.scalar(sa.select(sa.func.count()).select_from(t)) for t in TABLES]

    monkeypatch.setattr(clock, "now", lambda: began + 2 * clock.DAY)
    assert await database.write(expire) == [1, 1, 0, 0, 0]
    await database.write(steps.carry_out, await planned(database, automation.id))
    assert await database.write(expire) == [1, 1, 1, 1, 1]
    monkeypatch.setattr(clock, "now", lambda: began + 11 * clock.DAY)
    assert await database.write(expire) == [0, 0, 0, 0, 1]
