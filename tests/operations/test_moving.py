"""SQLite to PostgreSQL, and back by way of a backup."""

import json
import shutil
import uuid
import warnings

import pytest
import sqlalchemy as sa

from tests.api.tour import Tour
from tests.api.tour.stops import STOPS, tidy_up
from tests.automations.test_migration import write_format_2
from tests.loopback_jev import LoopbackJev
from tests.operations.contents import connected, contents, fill_empty_tables
from tests.receivers import Receiver
from tests.servers import Server
from tracejudge.store import copying, schema
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.tracing import projects


@pytest.fixture
def data(migrated_file, tmp_path):
    (folder := tmp_path / "data").mkdir()
    shutil.copy(migrated_file, folder / "tracejudge.db")
    return folder


def tables_in(url):
    with connected(url) as connection:
        return sa.inspect(connection).get_table_names()


def test_every_row_of_every_feature_reaches_postgres_and_comes_back(
    command, server, empty_postgres, tmp_path, monkeypatch
):
    with (
        Server(tmp_path / "data", TRACEJUDGE_SETTLE_SECONDS=0.1) as used,
        LoopbackJev() as jev,
        Receiver() as receiver,
        warnings.catch_warnings(action="ignore"),
    ):
        tour = Tour(used, server, jev, receiver)
        for stop in STOPS[: STOPS.index(tidy_up)]:
            stop(tour)
        url = empty_postgres()
        refusal = command("move", data_dir=used.data_dir, database_url=url, status=1)
        assert "Another tracejudge process" in refusal
    file = used.data_dir / "tracejudge.db"
    fill_empty_tables(file)
    original, as_it_was = contents(file), file.read_bytes()
    assert all(original.values())
    monkeypatch.setattr(copying, "BATCH_BYTES", 10_000)

    moved = json.loads(command("move", "--json", data_dir=used.data_dir, database_url=url))

    assert contents(url) == original
    assert moved["rows"]["runs"] == len(original["runs"])
    assert file.read_bytes() == as_it_was

    command("backup", tmp_path / "backup", data_dir=used.data_dir, database_url=url)
    command("restore", tmp_path / "backup", data_dir=tmp_path / "again")
    assert contents(tmp_path / "again" / "tracejudge.db") == original
    shape = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' UNION ALL "
    shape += "SELECT name, seq FROM sqlite_sequence WHERE seq > 0 ORDER BY name"
    with connected(file) as before, connected(tmp_path / "again" / "tracejudge.db") as after:
        assert after.exec_driver_sql(shape).all() == before.exec_driver_sql(shape).all()


def test_in_postgres_no_key_is_used_again_and_charts_are_kept_up(command, data, empty_postgres):
    with connected(data / "tracejudge.db") as connection:
        pks = [projects.create(connection, name).pk for name in ("kept", "deleted")]
        connection.execute(schema.projects.delete().filter_by(name="deleted"))

    url, owner = empty_postgres(), f"owner_{uuid.uuid4().hex}"  # who is no superuser
    with connected(url) as connection:
        connection.exec_driver_sql(f"CREATE ROLE {owner} LOGIN")
        connection.exec_driver_sql(f"GRANT CREATE ON SCHEMA public TO {owner}")

    command("move", data_dir=data, database_url=url.replace("//test@", f"//{owner}@"))

    with connected(url) as connection:
        assert projects.create(connection, "new").pk == max(pks) + 1
        flags = {"value_is_json": False, "superseded": False, "created_at": 1, "modified_at": 1}
        placed = {"id": "f", "key": "k", "kind": "user", "project_pk": pks[0], "subject_start": 1}
        connection.execute(schema.feedback.insert().values(placed | flags))
        assert connection.scalars(sa.select(schema.chart_marks.c.source)).all() == ["feedback"]


def test_an_earlier_format_is_upgraded_in_postgres_alone(command, empty_postgres, tmp_path):
    write_format_2(f"sqlite:///{(file := tmp_path / 'tracejudge.db')}")
    as_it_was = file.read_bytes()

    command("move", data_dir=tmp_path, database_url=(url := empty_postgres()))

    assert file.read_bytes() == as_it_was
    SQLiteDatabase(file).close()
    assert contents(url) == contents(file)


def test_postgres_must_be_empty_and_stays_so_when_a_move_fails(command, data, empty_postgres):
    with connected(url := empty_postgres()) as connection:
        connection.exec_driver_sql("CREATE TABLE invoices (id int)")
    assert "such as invoices" in command("move", data_dir=data, database_url=url, status=1)

    with connected(url) as connection:
        connection.exec_driver_sql("DROP TABLE invoices")
    with connected(data / "tracejudge.db") as connection:
        projects.create(connection, "fine")
        connection.exec_driver_sql("INSERT INTO weekly_spend VALUES (1, 1, 'many', 1, 1)")
    assert "Cannot write the PostgreSQL" in command(
        "move", data_dir=data, database_url=url, status=1
    )
    assert tables_in(url) == []
