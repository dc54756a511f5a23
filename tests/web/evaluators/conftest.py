import pytest

from tests.loopback_jev import LoopbackJev
from tests.rig import Rig


@pytest.fixture
def rig(server):
    with LoopbackJev() as jev:
        rig = Rig(server, jev)
        yield rig
        # Or they would go on calling a port that may be another test's by then.
        for rule in server.call("GET", "/runs/rules", session_id=rig.project["id"]):
            rig.on(rule, "DELETE")
