"""A server that leaves judging to two workers."""

import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
import sqlalchemy as sa

from tests import postgres
from tests.loopback_jev import LoopbackJev, rate_limited, status
from tests.rig import Rig
from tests.servers import Server, Worker, eventually
from tests.stored import database_of
from tracejudge.store.schema.fleet import lane_shares


@pytest.fixture(scope="module")
def fleet(postgres_url, tmp_path_factory):
    """They start together on an empty database, so each of them tries to migrate it."""
    server = Server(
        tmp_path_factory.mktemp("fleet") / "data",
        TRACEJUDGE_DATABASE_URL=postgres.new_database(postgres_url),
        TRACEJUDGE_ENCRYPTION_KEY="the key of every process in this fleet",
        TRACEJUDGE_JUDGING=False,
    )
    processes = [server, Worker(server), Worker(server)]
    with ExitStack() as stack, ThreadPoolExecutor() as starting:
        list(starting.map(stack.enter_context, processes))
        yield processes
    assert not any("Traceback" in process.log.read_text() for process in processes)


@pytest.fixture
def rig(fleet):
    with LoopbackJev() as jev:
        yield (rig := Rig(fleet[0], jev))
        for rule in rig.server.call("GET", "/runs/rules"):
            rig.on(rule, "DELETE")


def rule_for(rig, url=None, spend_limit=None, **endpoint):
    name = f"endpoint-{uuid.uuid4()}"
    body = {"provider": "typesafe_compatible", "base_url": url or rig.jev.url, "model": "m"}
    rig.server.call("PUT", f"/endpoints/{name}", body | endpoint)
    return rig.rule(provider=None, base_url=None, model=name, spend_limit=spend_limit)


def send(rig, count):
    rig.send(*(rig.new_run() for _ in range(count)))


def has_called_a_judge(process):
    return "tracejudge_judge_call_seconds_count" in process.request("GET", "/metrics").text


def test_workers_share_the_work_and_the_endpoints_limit(fleet, rig):
    rig.jev.delay = 0.1
    rule_for(rig, max_in_flight=4)

    send(rig, 80)

    assert len({entry["run_id"] for entry in rig.wait_for_feedback(80)}) == 80
    assert len(rig.jev.requests) == 80
    assert rig.jev.most_in_flight == 4
    assert [has_called_a_judge(process) for process in fleet] == [False, True, True]


def is_pause_shared(server):
    with database_of(server) as connection:
        return connection.scalar(sa.select(sa.func.max(lane_shares.c.paused_until)))


def test_one_429_pauses_every_worker(rig):
    rule_for(rig)
    rig.jev.script(rate_limited(retry_after=600))
    rig.run()
    eventually(lambda: is_pause_shared(rig.server))
    other = Rig(rig.server, None)

    with LoopbackJev() as other.jev:
        other.rule()
        for count in (10, 20, 30):
            send(other, 10)
            other.wait_for_feedback(count)  # so the workers have looked at the queue
            send(rig, 10)

    assert len(rig.jev.requests) == 1


def test_a_spend_limit_is_passed_by_no_more_than_what_was_in_hand(rig):
    rig.jev.delay = 0.2
    limit = {"limit_usd": 0.01}
    rule = rule_for(rig, spend_limit=limit, max_in_flight=2, usd_per_million_tokens=1000)

    send(rig, 30)

    eventually(lambda: sum(rig.counts(rule).get(end, 0) for end in ("done", "skipped")) == 30)
    # Twice the slots are in hand, more as shares move, and more before the first is recorded.
    assert rig.counts(rule)["done"] == len(rig.jev.requests) <= 12


@contextmanager
def balancer(urls):
    """Passes each request to the next replica."""
    turns = itertools.cycle(urls)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            url = next(turns) + self.path
            reply = requests.post(url, body, headers=dict(self.headers), timeout=60)
            self.send_response_only(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_replicas_of_tracejudge_behind_one_endpoint(rig, server, postgres_backed_server):
    replicas = server, postgres_backed_server
    with LoopbackJev() as second, balancer([replica.url for replica in replicas]) as url:
        models = rig.jev, second
        for replica, model in zip(replicas, models, strict=True):
            body = {"provider": "typesafe_compatible", "base_url": model.url}
            replica.call("PUT", "/endpoints/replicated", body)
        headers = {"x-api-key": server.key}
        rule_for(rig, url, model="replicated", headers=headers, max_in_flight=4)

        send(rig, 20)

        assert len(rig.wait_for_feedback(20)) == 20
        assert [len(model.requests) for model in models] == [10, 10]
    for replica in replicas:
        replica.call("DELETE", "/endpoints/replicated")


def test_replicas_of_vllm_behind_one_endpoint_while_one_fails(rig):
    with LoopbackJev() as second, balancer([rig.jev.url, second.url]) as url:
        second.script(*[status(503)] * 3)
        rule = rule_for(rig, url, preset="vllm", max_in_flight=4)

        send(rig, 20)

        assert len(rig.wait_for_feedback(20)) == 20
        assert len(rig.jev.answered) + len(second.answered) == 20
        assert second.answered
        assert rig.counts(rule)["done"] == 20
