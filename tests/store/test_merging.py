"""Posts and patches give one result, in any order and any number of times."""

import asyncio
import random
import uuid

import msgspec
import pytest

from tracejudge.domain.batches import Batch
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.runs import Payload, RunWrite
from tracejudge.store.deletion import strays
from tracejudge.store.tracing import projects, runs
from tracejudge.store.tracing.ingest import store_batch


def life_of_a_run():
    id = str(uuid.uuid4())
    post = RunWrite(
        id=id,
        posted=True,
        project_name="app",
        trace_id=id,
        name="bot",
        run_type="llm",
        start_time=1_000,
        inputs={"q": "hi"},
        outputs={},
        metadata={"a": 1, "b": 1},
    )
    tagged = RunWrite(id=id, patched=True, tags=["x"], metadata={"thread_id": "t"})
    ended = RunWrite(id=id, patched=True, end_time=2_000, outputs={"a": "yes"}, metadata={"b": 2})
    return [post, tagged, ended]


async def assert_whole(database, id):
    run = await database.read(runs.get, id)
    assert run.payload == Payload(
        inputs={"q": "hi"},
        outputs={"a": "yes"},
        tags=["x"],
        metadata={"a": 1, "b": 2, "thread_id": "t"},
    )
    assert (run.name, run.run_type, run.start_time, run.end_time) == ("bot", "llm", 1_000, 2_000)
    assert (run.status, run.thread_id, run.trace_id) == ("success", "t", id)
    assert run.finished_at
    assert [project.name for project in await database.read(projects.search)] == ["app"]


async def test_any_order_any_repeats_and_any_batching(database):
    shuffle = random.Random(1)
    for _ in range(30):
        writes = life_of_a_run()
        id = writes[0].id
        writes += shuffle.choices(writes, k=shuffle.randrange(4))
        shuffle.shuffle(writes)
        while writes:
            size = shuffle.randint(1, 3)
            await database.write(store_batch, Batch(writes[:size]))
            writes = writes[size:]
        await assert_whole(database, id)


async def test_writes_that_race_lose_nothing(database):
    lives = [life_of_a_run() for _ in range(50)]
    batches = [Batch(list(step)) for step in zip(*lives, strict=True)]

    await asyncio.gather(*(database.write(store_batch, batch) for batch in batches * 2))

    for post, *_ in lives:
        await assert_whole(database, post.id)


async def test_runs_without_a_trace_id_find_their_trace_in_any_order(database):
    for order in ([0, 1, 2], [2, 1, 0], [2, 0, 1], [1, 2, 0]):
        ids = [str(uuid.uuid4()) for _ in range(3)]
        for n in order:
            write = RunWrite(id=ids[n], posted=True, parent_id=ids[n - 1] if n else None)
            await database.write(store_batch, Batch([write]))
        assert [(await database.read(runs.get, id)).trace_id for id in ids] == [ids[0]] * 3


async def test_a_cycle_of_parents_is_stored_and_read(database):
    a, b = (RunWrite(id=str(uuid.uuid4()), posted=True) for _ in range(2))
    cycle = [msgspec.structs.replace(a, parent_id=b.id), msgspec.structs.replace(b, parent_id=a.id)]
    await database.write(store_batch, Batch(cycle))

    lineage = (await database.read(runs.lineages, [a.id]))[a.id]

    assert [id for id, _ in lineage] == [b.id, a.id]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 2, 1)], ids=["in order", "backwards"])
async def test_feedback_that_comes_first_has_no_say_in_a_runs_project_or_trace(database, order):
    other = await database.write(projects.create, "other")
    about = {"run_id": "run", "trace_id": "wrong", "project_id": other.id}
    early = Feedback(id="early", key="k", created_at=1, modified_at=1, **about)
    await database.write(strays.adopt_into_projects, [early])
    writes = [
        RunWrite(id="root", posted=True),
        RunWrite(id="run", posted=True, parent_id="root"),
        RunWrite(id="run", patched=True, parent_id="root", tags=["x"]),
        RunWrite(id="child", posted=True, parent_id="run"),
    ]

    for place in order:
        await database.write(store_batch, Batch([writes[place]]))

    (default,) = await database.read(projects.search, name="default")
    for id in ("run", "child"):
        run = await database.read(runs.get, id)
        assert (run.project_pk, run.trace_id) == (default.pk, "root")
