"""The data folder, the size of a trace, and the log of rejected records."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.ingest.wire import new_id
from tests.servers import eventually
from tracejudge.access.data_folder import make_private
from tracejudge.access.vault import key_from_file
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.runs import Attachment, RunWrite
from tracejudge.ingest.importing import import_file
from tracejudge.rules import deletion, expiry
from tracejudge.store import schema
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.tracing import projects, rejections, trace_sizes
from tracejudge.store.tracing.ingest import store_batch


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("before", "after"), [(0o775, 0o700), (0o1777, 0o1777)])
def test_a_folder_that_was_open_is_closed_unless_it_is_everyones(tmp_path, before, after):
    tmp_path.chmod(before)
    files = [tmp_path / name for name in ("t.db", "t.db-wal", "notes")]
    for file in files:
        file.touch()
        file.chmod(0o644)

    make_private(tmp_path, files[0])

    assert [mode(path) for path in (tmp_path, *files)] == [after, 0o600, 0o600, 0o644]


def test_those_that_start_together_get_one_encryption_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(key_from_file, [tmp_path / "encryption.key"] * 8))
    assert len(key) == 64
    assert [mode(path) for path in tmp_path.iterdir()] == [0o600]


async def test_a_full_trace_takes_only_patches_and_its_root(database, monkeypatch):
    monkeypatch.setattr(trace_sizes, "MAX_RUNS", 2)
    root = RunWrite(id=new_id(), posted=True)
    first, second, third = (RunWrite(id=new_id(), posted=True, parent_id=root.id) for _ in range(3))
    assert await database.write(store_batch, Batch([first, second])) == []

    patch = RunWrite(id=first.id, patched=True, name="patched")
    file = Attachment(third.id, "note", "text/plain", b"Hello")
    refused = await database.write(store_batch, Batch([third, patch, root], [file]))

    def column(connection, column):
        return set(connection.scalars(column.table.select().with_only_columns(column)))

    assert [each.record for each in refused] == [f"run {third.id}"]
    assert await database.read(column, schema.runs.c.id) == {root.id, first.id, second.id}
    assert "patched" in await database.read(column, schema.runs.c.name)
    assert not await database.read(column, schema.attachments.c.name)
    assert await database.read(rejections.total) == 1


async def test_an_import_says_what_a_full_trace_left_out(database, monkeypatch):
    monkeypatch.setattr(trace_sizes, "MAX_RUNS", 2)
    root = new_id()

    async def file():
        for _ in range(5):
            ids = f'"id": "{new_id()}", "trace_id": "{root}", "parent_run_id": "{root}"'
            yield f'{{{ids}, "name": "a", "run_type": "llm", "start_time": 1700000000}}\n'.encode()

    receipt = await import_file(database, file(), "imported")

    assert (receipt.added, receipt.known, receipt.bad_count) == (2, 0, 1)
    assert receipt.bad_rows[0].reason.endswith("2 runs at most. Left out: 3.")


@pytest.mark.parametrize("deleted", ["trace", "project"])
def test_deleting_takes_quoted_text_out_of_the_log_of_rejected_records(rig, deleted):
    run = rig.run()
    rig.server.call("POST", "/runs/batch", {"patch": [run | {"end_time": "Ada's address"}]})
    before = rig.server.call("GET", "/rejections")
    assert "Ada's address" in before["latest"][0]["reason"]

    if deleted == "trace":
        rig.server.call("POST", "/runs/delete", {"trace_ids": [run["id"]]})
    else:
        rig.server.call("DELETE", f"/sessions/{rig.project['id']}")
        rig.project = rig.server.new_project()

    after = {"total": before["total"], "latest": []}
    eventually(lambda: rig.server.call("GET", "/rejections") == after)


async def test_deleting_clears_rejections_from_a_process_whose_clock_is_ahead(database):
    def reject(connection):
        rejections.add(connection, [Rejection("run", "Quoted.")])
        connection.execute(schema.rejections.update().values(received_at=clock.now() + clock.HOUR))

    await database.write(reject)
    await deletion.delete_traces(database, None, [new_id()])

    assert await database.read(rejections.latest, 9) == []


async def test_reasons_expire_with_traces(database):
    def set_up(connection):
        pk = projects.pk_for_runs(connection, None, "kept for a day")
        connection.execute(schema.projects.update().values(base_retention_days=1))
        rejections.add(connection, [Rejection("old", "Quoted.")])
        connection.execute(schema.rejections.update().values(received_at=clock.now() - clock.DAY))
        rejections.add(connection, [Rejection("new", "Quoted.")])
        return projects.by_pk(connection, {pk})[pk].id

    await expiry.sweep(database, [await database.write(set_up)])

    assert [row.record for row in await database.read(rejections.latest, 9)] == ["new"]


async def test_an_expired_reason_is_gone_from_the_disk_though_no_trace_expired(
    migrated_file, tmp_path
):
    def set_up(connection):
        project = projects.create(connection, "p", base_retention_days=1)
        rejections.add(connection, [Rejection("old", "Ada's address")])
        connection.execute(schema.rejections.update().values(received_at=clock.now() - clock.DAY))
        return project.id

    with closing(SQLiteDatabase(shutil.copy(migrated_file, tmp_path / "t.db"))) as database:
        await expiry.sweep(database, [await database.write(set_up)])

        assert [file for file in tmp_path.iterdir() if b"Ada's address" in file.read_bytes()] == []
