import shutil

import pytest

from tests.alerts.world import World
from tracejudge.store.backends.sqlite import SQLiteDatabase


@pytest.fixture
async def world(migrated_file, tmp_path, monkeypatch):
    """For what does not depend on the kind of database."""
    database = SQLiteDatabase(shutil.copy(migrated_file, tmp_path / "w.db"))
    yield await World(database, monkeypatch).begin()
    database.close()


@pytest.fixture
async def either(database, monkeypatch):
    return await World(database, monkeypatch).begin()
