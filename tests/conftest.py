import shutil

import pytest
from hypothesis import settings

from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server
from tracejudge.store.backends.postgres import PostgresDatabase
from tracejudge.store.backends.sqlite import SQLiteDatabase

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="put `server` on PostgreSQL too")


@pytest.fixture(scope="session")
def postgres_url():
    with postgres.postgres_server(durable=False) as url:
        yield url


# Copying an empty database is much quicker than migrating one.
@pytest.fixture(scope="session")
def migrated_template(postgres_url):
    PostgresDatabase(url := postgres.new_database(postgres_url)).close()
    return url.rpartition("/")[2]


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    SQLiteDatabase(path := tmp_path_factory.mktemp("migrated") / "t.db").close()
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind in turn. None means SQLite."""
    if request.param == "postgres":
        template = request.getfixturevalue("migrated_template")
        return postgres.new_database(request.getfixturevalue("postgres_url"), template)
    return None


@pytest.fixture
def database(database_url, migrated_file, tmp_path):
    if database_url:
        opened = PostgresDatabase(database_url)
    else:
        opened = SQLiteDatabase(shutil.copy(migrated_file, tmp_path / "t.db"))
    yield opened
    opened.close()


def shared_server(request, *, on_postgres):
    url = postgres.new_database(request.getfixturevalue("postgres_url")) if on_postgres else None
    folder = request.getfixturevalue("tmp_path_factory").mktemp(request.fixturename) / "data"
    with Server(folder, TRACEJUDGE_DATABASE_URL=url, TRACEJUDGE_SETTLE_SECONDS=0.5) as shared:
        yield shared
    assert "Traceback" not in shared.log.read_text()


@pytest.fixture(scope="session")
def server(request):
    """One server for the whole run, so each test uses a project of its own."""
    yield from shared_server(request, on_postgres=request.config.getoption("postgres"))


@pytest.fixture(scope="session")
def postgres_backed_server(request):
    yield from shared_server(request, on_postgres=True)


@pytest.fixture(params=["server", "postgres_backed_server"], ids=["sqlite", "postgres"])
def rig(request):
    with LoopbackJev() as jev:
        rig = Rig(request.getfixturevalue(request.param), jev)
        yield rig
        # Or they would go on calling a port that may be another test's by then.
        for rule in rig.server.call("GET", "/runs/rules", session_id=rig.project["id"]):
            rig.on(rule, "DELETE")
