"""Starting, being ready, and stopping."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import requests

from tests import postgres
from tests.loopback_jev import HANG, LoopbackJev
from tests.operations.contents import connected, contents
from tests.operations.test_monitoring import scrape
from tests.rig import Rig
from tests.servers import Server, Worker, eventually
from tracejudge.access import shared_key
from tracejudge.access.vault import Vault
from tracejudge.domain.errors import Conflict
from tracejudge.store.access import access
from tracejudge.store.backends.postgres import PostgresDatabase


def test_a_worker_needs_postgres(command, tmp_path):
    assert "needs PostgreSQL" in command("worker", data_dir=tmp_path, status=1)


async def test_the_first_process_decides_the_key(database, database_url):
    async def join(key):
        await database.write(shared_key.join, Vault(key), "the file")

    await join("first")
    await join("second")  # with nothing sealed and no other process, nothing is lost
    if database_url:
        with closing(PostgresDatabase(database_url)), pytest.raises(Conflict):
            await join("first")
    await database.write(access.put_secret, "NAME", Vault("second").seal("value"), "[]")
    with pytest.raises(Conflict, match="The key in the file is not"):
        await join("first")
    await join("second")


async def test_secrets_from_an_earlier_release_decide_the_key(database):
    await database.write(access.put_secret, "NAME", Vault("old").seal("value"), "[]")
    with pytest.raises(Conflict):
        await database.write(shared_key.join, Vault("new"), "the file")
    await database.write(shared_key.join, Vault("old"), "the file")


def test_a_worker_judges_and_says_how_it_is(postgres_url, migrated_template, tmp_path):
    url = postgres.new_database(postgres_url, migrated_template)
    env = {"DATABASE_URL": url, "JUDGING": "false", "METRICS_KEY": "for-prometheus"}
    scraper = {"x-api-key": "", "authorization": "Bearer for-prometheus"}
    with (
        Server(tmp_path / "data", **{f"TRACEJUDGE_{k}": v for k, v in env.items()}) as server,
        LoopbackJev() as jev,
    ):
        rig = Rig(server, jev)
        rig.rule()
        rig.run()
        eventually(lambda: scrape(server)["queue_depth:evaluations"] == 1)
        assert scrape(server)["queue_age_seconds:evaluations"] > 0
        assert server.request("GET", "/sessions", headers=scraper).status_code == 401
        with pytest.raises(AssertionError, match="The key in TRACEJUDGE_ENCRYPTION_KEY is not"):
            Worker(server, TRACEJUDGE_ENCRYPTION_KEY="another").start()

        with Worker(server) as worker:

            def readiness():
                return requests.get(f"{worker.url}/readyz", timeout=30)

            eventually(lambda: scrape(worker).get("evaluations_total:none:done") == 1)
            assert worker.request("GET", "/sessions").status_code == 404
            assert readiness().ok

            with connected(url) as connection:
                connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
            assert readiness().status_code == 503
            assert "newer release" in readiness().text

            with connected(f"{postgres_url}/postgres") as connection:
                name = url.rpartition("/")[2]
                connection.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            with connected(f"{postgres_url}/postgres") as connection:
                sessions = f"pg_stat_activity WHERE datname = '{name}'"
                connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM {sessions}")
            eventually(lambda: "does not answer" in readiness().text)
            assert scrape(worker, headers=scraper)["database_up"] == 0
            assert requests.get(f"{worker.url}/healthz", timeout=30).ok
    assert (server.process.returncode, worker.process.returncode) == (0, 0)


def test_a_stop_under_load_loses_nothing_and_hands_its_work_back(database_url, tmp_path):
    acknowledged, stopped = [], threading.Event()

    def send(rig):
        with suppress(requests.ConnectionError):
            while not stopped.is_set():
                rig.send(*(runs := [rig.new_run() for _ in range(5)]))
                acknowledged.extend(run["id"] for run in runs)

    with (
        Server(tmp_path / "data", TRACEJUDGE_DATABASE_URL=database_url) as server,
        LoopbackJev(delay=0.2) as jev,
        ThreadPoolExecutor() as senders,
    ):
        rig = Rig(server, jev)
        rig.rule()
        sending = [senders.submit(send, rig) for _ in range(3)]
        try:
            eventually(lambda: server.call("GET", "/feedback", limit=1))
            jev.outage, asked = HANG, len(jev.requests)  # so that there is work to hand back
            eventually(lambda: len(jev.requests) > asked)
            server.stop()
        finally:
            stopped.set()
        for sender in sending:
            sender.result()

    rows = contents(database_url or server.data_dir / "tracejudge.db")
    queued = [row for row in rows["evaluations"] if row.status == "queued"]
    assert server.process.returncode == 0
    assert '"level": "error"' not in server.log.read_text()
    assert set(acknowledged) == {run.id for run in rows["runs"]}
    assert {(row.token, row.crashes, row.attempts) for row in queued} == {(None, 0, 0)}
    assert len(rows["feedback"]) == len(rows["evaluations"]) - len(queued)
    waiting = {row.trace_id for row in rows["evaluations"] + rows["changes"]}
    assert waiting == set(acknowledged)
