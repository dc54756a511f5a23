"""Migrations, and what a write promises."""

import asyncio

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tracejudge.domain.errors import Conflict
from tracejudge.store import migrations, schema
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.tracing import projects


async def test_the_migrations_add_up_to_the_schema(database):
    def differences(connection):
        return compare_metadata(MigrationContext.configure(connection), schema.metadata)

    assert await database.read(differences) == []


async def test_a_database_from_a_newer_release_is_refused(database):
    def pretend(connection):
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))

    await database.write(pretend)

    with pytest.raises(Conflict, match="newer release"):
        await database.write(migrations.upgrade)


async def test_a_write_that_fails_takes_no_other_with_it_and_leaves_nothing(database):
    def create_then_fail(connection):
        projects.create(connection, "doomed")
        raise RuntimeError

    writes = [database.write(projects.create, str(n)) for n in range(20)]
    writes.insert(10, database.write(create_then_fail))
    results = await asyncio.gather(*writes, return_exceptions=True)

    assert [type(r) for r in results if isinstance(r, Exception)] == [RuntimeError]
    assert {p.name for p in await database.read(projects.search)} == set(map(str, range(20)))


def test_two_processes_cannot_share_a_sqlite_file(tmp_path):
    first = SQLiteDatabase(tmp_path / "t.db")
    with pytest.raises(Conflict, match="Another tracejudge process"):
        SQLiteDatabase(tmp_path / "t.db")
    first.close()
