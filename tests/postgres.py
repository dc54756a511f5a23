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


@contextlib.contextmanager
def postgres_server(*, durable=True):
    """Yields its URL, without a database name."""
    needs.module("psycopg", "postgres")
    debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([os.environ["PATH"], *debian]))
    needs.require(pg_ctl, "needs PostgreSQL's pg_ctl")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    no_fsync = "" if durable else " -F"
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [pg_ctl, "--pgdata", "data", "--silent", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        control("initdb", "-o", "--auth=trust --username=test --encoding=UTF8 --no-sync")
        control("start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}{no_fsync}")
        try:
            yield f"postgresql://test@127.0.0.1:{port}"
        finally:
            control("stop", "--mode", "immediate")


def new_database(server_url, template="template1"):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{server_url}/{name}"
