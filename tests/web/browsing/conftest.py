import pytest

from tests.rules.conftest import postgres_backed_server, rig  # noqa: F401
from tests.web.browser import Visitor


@pytest.fixture
def visitor(rig):  # noqa: F811
    return Visitor(rig.server).sign_in()
