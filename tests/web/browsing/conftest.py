import pytest

from tests.web.browser import Visitor


@pytest.fixture
def visitor(rig):
    return Visitor(rig.server).sign_in()
