import pytest

from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.servers import Server


@pytest.fixture(scope="module")
def jev():
    with LoopbackJev() as jev:
        yield jev


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def own_server(tmp_path_factory, jev, receiver):
    """Not the shared one, since the pages export, prune and use fixed names."""
    with Server(
        tmp_path_factory.mktemp("manual") / "data",
        TRACEJUDGE_SETTLE_SECONDS=0.1,
        TRACEJUDGE_ATTACH_POLL_SECONDS=0.2,
        TRACEJUDGE_ATTACH_RATE=100,
        TRACEJUDGE_JEV_BASE_URL=jev.url,
        TRACEJUDGE_GATEWAY_BASE_URL=jev.url,
    ) as server:
        yield server
    assert "Traceback" not in server.log.read_text()
