"""Keys, roles and secrets."""

import gzip
import re
import stat

import pytest
import requests

from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server


def status_with(server, key, method, path):
    return server.request(method, path, headers={"x-api-key": key}, json={}).status_code


def test_the_key_can_be_a_bearer_token(server):
    headers = {"Authorization": f"Bearer {server.key}"}
    assert requests.get(f"{server.url}/info", headers=headers, timeout=30).ok


def test_a_revoked_key_stops_working_at_once(server):
    made = server.call("POST", "/keys", {"name": "short-lived", "role": "member"})
    assert status_with(server, made["key"], "GET", "/sessions") == 200

    server.call("DELETE", f"/keys/{made['id']}")

    assert status_with(server, made["key"], "GET", "/sessions") == 401


def test_the_first_start_makes_a_key_and_shows_it_once(tmp_path):
    server = Server(tmp_path / "data", TRACEJUDGE_API_KEY=None)
    printed = server.start().stop()
    server.key = re.search(r"export LANGSMITH_API_KEY=(\S+)", printed)[1]
    assert f"export LANGSMITH_ENDPOINT={server.url}" in printed

    with server, LoopbackJev(key="provider-key") as jev:
        secret = {"value": "provider-key", "configs": [{"host_pattern": jev.host}]}
        server.call("PUT", "/workspaces/current/secrets/TYPESAFE_API_KEY", secret)
        rig = Rig(server, jev)
        rule = rig.rule(model_headers={"X-Team": "header-secret"})
        rig.wait_until(rig.run(), rule, "done")
        assert jev.requests[0].headers["x-team"] == "header-secret"
        shown = repr([rig.on(rule), server.call("GET", "/api/v2/workspaces/current/secrets")])
        shown += server.stop()

    stored = b"".join(path.read_bytes() for path in server.data_dir.iterdir())
    for hidden in (server.key, "provider-key", "header-secret"):
        assert hidden not in shown
        assert hidden.encode() not in stored
    assert stat.S_IMODE(server.data_dir.stat().st_mode) == 0o700
    assert server.process.returncode == 0


@pytest.mark.parametrize(
    ("body", "status"),
    [(gzip.compress(bytes(33 * 2**20), 1), 413), (b"not gzip", 422)],
    ids=["bomb", "broken"],
)
def test_a_bad_compressed_body_is_refused(server, body, status):
    headers = {"content-encoding": "gzip", "content-type": "application/json"}
    assert server.request("POST", "/feedback", data=body, headers=headers).status_code == status


def test_an_unknown_route_says_that_it_is_not_supported(server):
    reply = server.request("GET", "/api/v1/repos")
    assert (reply.status_code, reply.json()) == (
        404,
        {"detail": "tracejudge does not support GET /api/v1/repos."},
    )
