import pytest

from tracejudge.judges.local import LocalSettings
from tracejudge.learning.features import Reader

SMALL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def settings():
    return LocalSettings(english_model=SMALL, large_model=SMALL, threads=1)


@pytest.fixture(scope="session")
def reader(settings):
    from threadpoolctl import threadpool_limits

    import tracejudge.learning.regression  # noqa: F401  (SciPy has a thread pool of its own)

    with threadpool_limits(1):
        yield Reader(settings)
