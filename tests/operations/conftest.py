import os
import signal
import sys

import pytest

from tests import postgres
from tracejudge.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `tracejudge` in this process. Returns what it printed, and checks its exit code."""
    for name in [name for name in os.environ if name.startswith("TRACEJUDGE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    mask, on_stop = os.umask(0o022), signal.getsignal(signal.SIGTERM)

    def run(*words, status=0, **options):
        given = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
        monkeypatch.setattr(sys, "argv", ["tracejudge", *map(str, words), *given])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    yield run
    os.umask(mask)
    signal.signal(signal.SIGTERM, on_stop)


@pytest.fixture
def empty_postgres(postgres_url):
    """Makes databases with no tables."""
    return lambda: postgres.new_database(postgres_url)
