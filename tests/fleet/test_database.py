"""Two processes' views of one PostgreSQL."""

import asyncio
import contextlib
import threading

import pytest
import sqlalchemy as sa

from tests import postgres
from tracejudge.domain import clock
from tracejudge.store import bulk, leases, schema, timers
from tracejudge.store.backends.postgres import PostgresDatabase
from tracejudge.store.database import announce
from tracejudge.store.tracing import changes, projects

LEASE = clock.SECOND


@pytest.fixture
async def pair(postgres_url, migrated_template):
    url = postgres.new_database(postgres_url, migrated_template)
    databases = [PostgresDatabase(url, LEASE, connections=3) for _ in range(2)]
    tasks = [asyncio.create_task(database.keep_in_touch()) for database in databases]
    yield databases
    for task, database in zip(tasks, databases, strict=True):
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
        database.close()


def end_other_sessions(connection):
    connection.exec_driver_sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )


async def test_announcements_reach_a_peer_also_after_every_connection_was_lost(pair):
    ours, theirs = pair
    heard = asyncio.Queue()
    for topic in ("keys", "timers"):
        theirs.listen(topic, lambda topic=topic: heard.put_nowait(topic))

    async with asyncio.timeout(30):
        for _ in range(2):
            # On connecting, it makes up for whatever it may have missed.
            assert {await heard.get(), await heard.get()} == {"keys", "timers"}
            await ours.write(announce, "keys")
            assert await heard.get() == "keys"
            assert heard.empty()
            await ours.write(end_other_sessions)


async def test_reads_and_writes_go_on_after_their_connections_were_lost(pair):
    ours, theirs = pair
    await ours.read(changes.oldest)
    await theirs.write(end_other_sessions)
    await ours.write(changes.append, [(1, trace) for trace in "abcd"])
    await theirs.write(end_other_sessions)

    assert [change.trace_id for change in await ours.read(changes.oldest)] == list("abcd")


@pytest.mark.parametrize("inside_copy", [False, True])
async def test_a_peer_that_stalls_with_locks_is_cut_off_and_writes_once(pair, inside_copy):
    ours, theirs = pair
    stalled, may_go_on = threading.Event(), threading.Event()

    class Stalling(list):
        def __iter__(self):
            stalled.set()
            may_go_on.wait(60)
            return super().__iter__()

    def stall(connection):
        bulk.take_turns(connection, "turn")
        rows = Stalling([(1, trace, False, 0) for trace in "abcd"])
        columns = changes.Change._fields[1:]
        bulk.insert_rows(connection, schema.changes, columns, rows if inside_copy else [*rows])

    writing = asyncio.create_task(theirs.write(stall))
    await asyncio.to_thread(stalled.wait, 30)
    try:
        await asyncio.wait_for(ours.write(bulk.take_turns, "turn"), 30)
    finally:
        may_go_on.set()
    await writing

    assert len(await ours.read(changes.oldest)) == 4


async def test_selectors_get_different_changes_until_a_lease_ends(pair, monkeypatch):
    await pair[0].write(changes.append, [(1, str(n)) for n in range(bulk.CHUNK + 10)])
    now = clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)

    claims = await asyncio.gather(*(database.write(changes.claim) for database in pair))
    few, many = sorted(claims, key=len)
    assert len({change.pk for change in few + many}) == len(few + many) == bulk.CHUNK + 10
    assert not await pair[0].read(changes.any_unclaimed)

    await pair[0].write(changes.remove, many)
    now += LEASE
    assert await pair[1].write(changes.claim) == few


async def test_a_timer_that_is_set_while_it_runs_is_not_started_twice(database):
    await database.write(timers.set_for, "kind", {"key": 0})
    running = await database.write(timers.claim, "kind")
    await database.write(timers.set_for, "kind", {"key": 5})
    assert await database.write(timers.claim, "kind") == []

    await database.write(timers.finish, running, {})
    assert await database.read(timers.next_due, ("kind", "other")) == {"kind": 5}

    await database.write(timers.finish, await database.write(timers.claim, "kind"), {})
    assert await database.read(timers.next_due, ("kind",)) == {}


async def test_a_project_that_a_peer_makes_at_the_same_moment_is_used(pair, monkeypatch):
    ours, theirs = pair
    create, loop, made = projects.create, asyncio.get_running_loop(), []

    def after_the_peer(connection, name, **fields):
        made.append(asyncio.run_coroutine_threadsafe(theirs.write(create, name), loop).result())
        return create(connection, name, **fields)

    monkeypatch.setattr(projects, "create", after_the_peer)

    assert await ours.write(projects.pk_for_runs, None, "new") == made[0].pk


async def test_a_lease_is_as_long_as_the_database_was_told(pair):
    assert await pair[0].write(leases.length) == LEASE


@pytest.mark.parametrize("skip_existing", [False, True])
async def test_bulk_rows_are_stored_as_they_are(database, skip_existing):
    texts = ["", "\\N", "a\tb\r\nc\\", "\\.", "100% $1 ? '", "雪 🙂"]
    rows = [(str(n), text, text, bytes([0, 92, 255, n])) for n, text in enumerate(texts)]
    table = schema.attachments

    await database.write(
        bulk.insert_rows, table, tuple(table.c.keys()), rows, skip_existing=skip_existing
    )

    query = sa.select(table).order_by(table.c.run_id)
    assert await database.read(lambda connection: connection.execute(query).all()) == rows
