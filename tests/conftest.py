import pytest
from hypothesis import settings

from tests import postgres
from tests.servers import Server
from tracejudge.store.postgres import PostgresDatabase
from tracejudge.store.sqlite import SQLiteDatabase

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres_url():
    with postgres.postgres_server(durable=False) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind in turn. None means SQLite."""
    if request.param == "postgres":
        return postgres.new_database(request.getfixturevalue("postgres_url"))
    return None


@pytest.fixture
def database(database_url, tmp_path):
    opened = PostgresDatabase(database_url) if database_url else SQLiteDatabase(tmp_path / "t.db")
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the whole run, so each test uses a project of its own."""
    with Server(
        tmp_path_factory.mktemp("server") / "data", TRACEJUDGE_SETTLE_SECONDS=0.5
    ) as shared:
        yield shared
    assert "Traceback" not in shared.log.read_text()
