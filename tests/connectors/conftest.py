import pytest

from tests import postgres
from tests.connectors.pair import ROUTE, SPEED, Pair, near_server
from tests.connectors.proxy import Proxy
from tests.loopback_jev import LoopbackJev
from tests.servers import Server

# None of these may reach the far side, or change where a call goes.
MISLEADING = {
    "LANGSMITH_API_KEY": "from-the-environment",
    "LANGSMITH_TENANT_ID": "from-the-environment",
    "LANGCHAIN_CUSTOM_HEADERS": "X-Extra: from-the-environment\nX-API-Key: from-the-environment",
}


@pytest.fixture(scope="session")
def far_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("far") / "data") as far:
        yield far


@pytest.fixture(scope="session")
def near_on_sqlite(tmp_path_factory):
    with near_server(tmp_path_factory.mktemp("near"), **MISLEADING) as near:
        yield near
    assert "Traceback" not in near.log.read_text()


@pytest.fixture(scope="session")
def near_on_postgres(tmp_path_factory, postgres_url):
    """Two processes on one database. Whichever holds the lease does the work."""
    shared = {
        "TRACEJUDGE_DATABASE_URL": postgres.new_database(postgres_url),
        "TRACEJUDGE_ENCRYPTION_KEY": "one key for both processes, of enough length",
    }
    with (
        near_server(tmp_path_factory.mktemp("near"), **shared) as near,
        near_server(tmp_path_factory.mktemp("near"), **shared) as other,
    ):
        yield near
    assert "Traceback" not in near.log.read_text() + other.log.read_text()


def _pair(near, far):
    with Proxy(far, speed=SPEED) as proxy, LoopbackJev() as jev:
        yield Pair(near, proxy, jev)
        for link in near.call("GET", ROUTE):
            near.call("DELETE", f"{ROUTE}/{link['id']}")
    assert proxy.mistakes == []
    assert "from-the-environment" not in str([call.headers for call in proxy.calls])


@pytest.fixture
def pair(near_on_sqlite, far_server):
    yield from _pair(near_on_sqlite, far_server)


@pytest.fixture(params=["sqlite", "postgres"])
def pair_on_each(request, far_server):
    yield from _pair(request.getfixturevalue(f"near_on_{request.param}"), far_server)
