"""A throwaway PostgreSQL server, from the installed programs."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

from tests import needs


class Postgres:
    """Use as a context manager. Its files go in `folder`, and `url` has no database name."""

    def __init__(self, folder, *, durable=True):
        needs.module("psycopg", "postgres")
        debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self._pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([os.environ["PATH"], *debian]))
        needs.require(self._pg_ctl, "needs PostgreSQL's pg_ctl")
        self.folder = Path(folder)
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"postgresql://test@127.0.0.1:{port}"
        self._options = f"-h 127.0.0.1 -p {port} -k {folder}{'' if durable else ' -F'}"

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self._control("initdb", "-o", "--auth=trust --username=test --encoding=UTF8 --no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if self.pid:
            self.stop("immediate")

    @property
    def pid(self):
        """None unless it is running."""
        with contextlib.suppress(FileNotFoundError):
            return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def start(self):
        self._control("start", "--log", "log", "-o", self._options)

    def stop(self, mode):
        self._control("stop", "--mode", mode)

    def _control(self, *arguments):
        command = [self._pg_ctl, "--pgdata", "data", "--silent", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True)


@contextlib.contextmanager
def postgres_server(*, durable=True):
    """Yields its URL, without a database name."""
    with tempfile.TemporaryDirectory() as folder, Postgres(folder, durable=durable) as server:
        yield server.url


def new_database(server_url, template="template1"):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{server_url}/{name}"
