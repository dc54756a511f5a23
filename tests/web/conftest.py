import pytest

from tests.web.browser import Visitor, chromium, watched_page


# Playwright keeps an event loop running in this thread, so it must stop before any async test
# of another package starts. Tests in this one are all synchronous.
@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, server):
    """Signed in as an admin. Paths are relative to the server: `page.goto("/ui/projects")`."""
    with watched_page(browser, server) as watched:
        yield watched


@pytest.fixture
def visitor(server):
    """Signed in as an admin, without a browser."""
    return Visitor(server).sign_in()
