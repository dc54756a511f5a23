import pytest

from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server


@pytest.fixture(scope="session")
def postgres_backed_server(postgres_url, tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("postgres") / "data",
        TRACEJUDGE_DATABASE_URL=postgres.new_database(postgres_url),
        TRACEJUDGE_SETTLE_SECONDS=0.5,
    ) as shared:
        yield shared
    assert "Traceback" not in shared.log.read_text()


@pytest.fixture(params=["server", "postgres_backed_server"], ids=["sqlite", "postgres"])
def rig(request):
    with LoopbackJev() as jev:
        rig = Rig(request.getfixturevalue(request.param), jev)
        yield rig
        # Or they would go on calling a port that may be another test's by then.
        for rule in rig.server.call("GET", "/runs/rules", session_id=rig.project["id"]):
            rig.on(rule, "DELETE")
