"""Examples that have been deleted and made again, or have grown with their threads."""

import uuid

import pytest

from tracejudge.datasets import collecting, editing
from tracejudge.datasets.uploads import ExampleFields, Upload
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.runs import RunWrite
from tracejudge.domain.state import Subject
from tracejudge.rules import deletion
from tracejudge.store.datasets import datasets, experiments
from tracejudge.store.deletion import deletion as deletion_store
from tracejudge.store.tracing import projects, runs
from tracejudge.store.tracing.ingest import store_batch


@pytest.fixture
async def dataset_id(database):
    return (await database.write(datasets.create, "d")).id


def add_run(connection, **fields):
    id = str(uuid.uuid4())
    write = RunWrite(id=id, trace_id=id, posted=True, end_time=clock.now(), **fields)
    store_batch(connection, Batch([write]))
    return runs.get(connection, id)


async def test_an_example_that_was_made_again_is_one_row_of_a_comparison(database, dataset_id):
    example = Upload(ExampleFields(id=(id := str(uuid.uuid4())), inputs={"n": 1}))
    await database.write(editing.create, dataset_id, [example])
    await database.write(editing.delete, [id], from_all_versions=False)
    await database.write(editing.create, dataset_id, [example])
    experiment = await database.write(projects.create, "e", dataset_id=dataset_id)
    await database.write(add_run, project_id=experiment.id, example_id=id)

    rows = await database.read(experiments.side_by_side, dataset_id, [experiment])

    assert [row.example.id for row in rows] == [id]


async def test_a_deletion_names_a_threads_example_after_its_first_turn_has_expired(
    database, dataset_id
):
    turns = []
    for text in ("Hello", "I live at 1 Elm Street"):
        said = {"inputs": {"input": text}, "metadata": {"thread_id": "t"}}
        turns.append(await database.write(add_run, **said))
        example = collecting.of_thread(dataset_id, Subject(turns[-1], [], turns[:], None))
        await database.write(collecting.add, dataset_id, [example])
    first, last = turns
    locked = await database.write(deletion_store.lock_runs, first.project_pk, [first.id])
    await database.write(deletion_store.expire, first.project_pk, locked)

    report = await deletion.delete_traces(database, None, [last.id])

    assert list(report.copies) == [example.id]
