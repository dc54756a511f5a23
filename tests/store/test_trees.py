"""Orphans, and what a root takes from its trace."""

import uuid

import pytest

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.runs import RunWrite
from tracejudge.store.tracing import runs, trees
from tracejudge.store.tracing.ingest import store_batch

TRACE = str(uuid.uuid4())
SETTLE = 5 * clock.SECOND


def span(parent=None, **fields):
    id = str(uuid.uuid4())
    return RunWrite(id=id, posted=True, trace_id=TRACE, parent_id=parent and parent.id, **fields)


async def arrive(database, *spans):
    await database.write(store_batch, Batch(list(spans)))
    await database.write(trees.mend, [TRACE], SETTLE)


async def is_root_after(database, orphan, quiet):
    await database.write(trees.promote_orphans, [TRACE], SETTLE, clock.now() + quiet)
    return (await database.read(runs.get, orphan.id)).is_root


@pytest.mark.parametrize(("is_remote", "patience"), [(True, SETTLE), (False, 10 * clock.MINUTE)])
async def test_an_orphan_stands_in_for_the_root_until_its_parent_comes(
    database, is_remote, patience
):
    parent = span()
    orphan = span(parent, parent_is_remote=is_remote)
    await arrive(database, orphan, child := span(orphan))

    assert not await is_root_after(database, orphan, 0)
    assert await is_root_after(database, orphan, SETTLE) == is_remote
    assert await is_root_after(database, orphan, patience)
    assert not await is_root_after(database, child, patience)

    await arrive(database, parent)
    assert not await is_root_after(database, orphan, clock.DAY)


async def test_a_trace_with_a_root_gets_no_second_one(database):
    root = span()
    await arrive(database, root, orphan := span(span(root), parent_is_remote=True))

    assert not await is_root_after(database, orphan, clock.DAY)


async def test_a_root_takes_its_thread_and_tokens_from_its_model_calls(database):
    usage = {"usage_metadata": {"input_tokens": 10, "output_tokens": 2}}
    root = span()
    outer = span(root, run_type="llm", metadata=usage | {"thread_id": "t"})
    await arrive(database, outer, span(outer, run_type="llm", metadata=usage))
    await arrive(database, root, span(root, run_type="llm", metadata=usage))

    stored = await database.read(runs.get, root.id)

    assert (stored.thread_id, stored.input_tokens, stored.total_tokens) == ("t", 20, 24)
