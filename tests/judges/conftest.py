import os

import pytest

from tests.judges.llama_server import llama_server

# As the engine does for itself, but some tests import PyTorch before it.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url
