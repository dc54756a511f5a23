import pytest

from tests import postgres
from tests.guards.furnished import furnished


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    with furnished(tmp_path_factory.mktemp("furnished")) as rig:
        yield rig
    assert "Traceback" not in rig.server.log.read_text()


@pytest.fixture(scope="session")
def postgres_home(tmp_path_factory, postgres_url, migrated_template):
    url = postgres.new_database(postgres_url, migrated_template)
    with furnished(tmp_path_factory.mktemp("furnished"), url) as rig:
        yield rig
