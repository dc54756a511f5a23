import asyncio
import uuid

import pytest
import sqlalchemy as sa

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.labels import Author, new_label
from tracejudge.domain.questions import Score
from tracejudge.domain.review import NewItem, QueueDefinition
from tracejudge.domain.runs import RunWrite
from tracejudge.store import schema
from tracejudge.store.access import access
from tracejudge.store.review import labels, review_items, review_queues, reviews
from tracejudge.store.tracing.ingest import store_batch

MOOD = Score(criteria=["calm", "cross", "furious"])


def add_turns(connection, count):
    ids = [str(uuid.uuid4()) for _ in range(count)]
    fields = {"posted": True, "end_time": clock.now(), "metadata": {"thread_id": "t"}}
    store_batch(connection, Batch([RunWrite(id=id, trace_id=id, **fields) for id in ids]))
    return ids


@pytest.fixture
async def queue(database):
    return await database.write(review_queues.create, QueueDefinition(name="q"))


async def test_no_two_holders_get_one_item_until_its_reservation_ends(database, queue, monkeypatch):
    ids = await database.write(add_turns, 8)
    await database.write(review_items.add, queue.id, [NewItem(1, id) for id in ids])

    def reserve(holder):
        return database.write(reviews.reserve_next, queue, holder, "one key")

    held = await asyncio.gather(*(reserve(f"browser {number}") for number in range(12)))

    assert sorted(item.subject for item in held if item) == sorted(ids)
    number, item = next((number, item) for number, item in enumerate(held) if item)
    assert (await reserve(f"browser {number}")).id == item.id
    await database.write(reviews.release, f"browser {number}", item.held_until)
    assert await reserve("late") is None
    later = clock.now() + 11 * clock.MINUTE
    monkeypatch.setattr(clock, "now", lambda: later)
    assert (await reserve("late")).subject == ids[0]


async def test_adding_again_changes_nothing_but_for_a_grown_thread_or_a_sample(database, queue):
    (id,) = await database.write(add_turns, 1)
    thread = NewItem(1, "t", is_thread=True, origin="automation")

    async def add(*new):
        return await database.write(review_items.add, queue.id, new)

    (first,) = await add(thread, thread, NewItem(1, "no such run"))
    await database.write(access.put_key, "ana", "digest", name="Ana", role="reviewer", hint="")
    await database.write(reviews.complete, queue, first, "ana")
    assert (await add(thread))[0].done_at
    await database.write(add_turns, 1)
    (again,) = await add(thread)
    assert (again.id, again.done_at) == (first.id, None)

    origins = [
        (await add(NewItem(1, id, origin=o)))[0].origin for o in ("informative", "random", "manual")
    ]
    assert origins == ["informative", "random", "random"]


async def test_a_run_that_comes_in_several_ways_at_once_is_one_item(database, queue):
    ids = await database.write(add_turns, 5)
    ways = [(7, "escalation"), (None, "automation"), (8, "escalation")]

    await asyncio.gather(
        *(
            database.write(review_items.add, queue.id, [NewItem(1, id, False, *way)])
            for id in ids
            for way in ways
        )
    )

    items = await database.read(review_items.select)
    assert sorted((item.subject, item.evaluator_pk) for item in items) == [
        (id, 0) for id in sorted(ids)
    ]


async def test_an_item_asks_what_each_evaluator_sent_it_for(database, queue):
    both, later = await database.write(add_turns, 2)
    await database.write(access.put_key, "ana", "digest", name="Ana", role="reviewer", hint="")

    async def escalate(id, *evaluator_pks):
        new = [NewItem(1, id, False, pk, "escalation") for pk in evaluator_pks]
        (item,) = await database.write(review_items.add, queue.id, new)
        return item

    assert (await escalate(both, 7, 8)).evaluator_pk == 0
    first = await escalate(later, 7)
    await database.write(reviews.complete, queue, first, "ana")
    assert (await escalate(later, 7)).done_at
    again = await escalate(later, 8)
    assert (again.id, again.evaluator_pk, again.done_at) == (first.id, 8, None)


async def test_a_label_takes_its_origin_from_the_queue_that_its_run_waits_in(database, queue):
    (id,) = await database.write(add_turns, 1)
    await database.write(review_items.add, queue.id, [NewItem(1, id, origin="escalation")])

    await database.write(labels.give, new_label("mood", MOOD, 0, run_id=id), Author("ana", "Ana"))

    (label,) = await database.read(labels.standing, [1], ["mood"])
    assert label.origin == "escalation"


async def test_the_latest_label_stands_and_keeps_its_sample_and_its_trace(database):
    (id,) = await database.write(add_turns, 1)

    async def give(name, outcome, origin="manual", key="mood"):
        entry = new_label(key, MOOD, outcome, run_id=id)
        await database.write(labels.give, entry, Author(name, name), origin)
        (label,) = await database.read(labels.standing, [1], ["mood"])
        return label

    await give("Ana", 0, "random")
    label = await give("Ben", 2)

    assert (label.author.name, label.outcome(MOOD), label.origin) == ("Ben", 2, "random")
    assert label.outcome(Score(criteria=list("abcde"))) is None
    kept = await database.read(lambda c: c.scalars(sa.select(schema.extended_traces)).all())
    assert kept == [id]
    await give("Cem", 1, key="mood.final")
    label = await give("Ana", 0)
    assert (label.key, label.outcome(MOOD), label.origin) == ("mood", 1, "random")


async def test_a_late_review_leaves_the_next_reviewers_reservation(database, monkeypatch):
    queue = await database.write(
        review_queues.create, QueueDefinition(name="q", reviews_per_item=2)
    )
    (id,) = await database.write(add_turns, 1)
    await database.write(review_items.add, queue.id, [NewItem(1, id)])
    await database.write(access.put_key, "ana", "digest", name="Ana", role="reviewer", hint="")
    item = await database.write(reviews.reserve_next, queue, "ana's", "ana")
    later = clock.now() + 11 * clock.MINUTE
    monkeypatch.setattr(clock, "now", lambda: later)
    assert await database.write(reviews.reserve_next, queue, "ben's", "ben")

    await database.write(reviews.complete, queue, item, "ana", "ana's")

    assert await database.write(reviews.reserve_next, queue, "cy's", "cy") is None


async def test_a_thread_that_grew_while_it_waited_is_reviewed_once(database, queue):
    thread = [NewItem(1, "t", is_thread=True, origin="automation")]
    for _ in range(2):
        await database.write(add_turns, 1)
        (item,) = await database.write(review_items.add, queue.id, thread)
    await database.write(access.put_key, "ana", "digest", name="Ana", role="reviewer", hint="")
    await database.write(reviews.complete, queue, item, "ana")

    (again,) = await database.write(review_items.add, queue.id, thread)

    assert again.done_at
