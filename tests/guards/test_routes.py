"""Every route and page, with no key and with each role, against who_may.txt."""

from pathlib import Path

import pytest
import requests

from tests.guards.furnished import PAGE
from tests.guards.routes import every_route, filled
from tests.web.browser import Visitor


def read_table():
    table = {}
    for line in Path(__file__).with_name("who_may.txt").read_text().splitlines():
        if line.startswith("["):
            callers = line.strip("[]").split()
        elif line.startswith("/"):
            path, *methods = line.split()
            table |= {(method, path): callers for method in methods}
    return table


WHO_MAY = read_table()


def test_the_table_has_every_route_and_no_other():
    assert every_route().keys() ^ WHO_MAY.keys() == set()


def is_let_in(reply):
    if "only their own" in reply.text:
        return True
    assert reply.status_code < 500, f"{reply.request.method} {reply.url}"
    is_sent_away = reply.headers.get("location", "").startswith("/ui/sign-in?next=")
    return reply.status_code not in (401, 403) and not is_sent_away


@pytest.mark.parametrize("role", [None, "wrong", "ingest", "reviewer", "member", "admin"])
def test_each_route_lets_in_those_that_the_table_names(home, role):
    server, key = home.server, role
    visitor = Visitor(server)
    visitor.page("/ui/sign-in")
    if role not in (None, "wrong"):
        key = server.call("POST", "/keys", {"name": role, "role": role})["key"]
        if visitor.post("/ui/sign-in", key=key).ok:
            visitor.page("/ui/settings/retention")
    headers = {"x-api-key": key, "x-csrf-token": visitor.csrf}

    wrong = []
    for method, path in sorted(WHO_MAY, key=lambda route: route[1] == "/ui/sign-out"):
        # No route takes this body, and nothing has these ids.
        url = server.url + filled(path, {})
        body = None if method == "GET" else 0
        reply = visitor.http.request(method, url, json=body, headers=headers, allow_redirects=False)
        if WHO_MAY[method, path] == ["link"]:
            assert not reply.ok
        elif is_let_in(reply) != bool({role, "anyone"} & {*WHO_MAY[method, path]}):
            wrong.append((method, path, reply.status_code))
    assert not wrong


@pytest.mark.parametrize(
    "path", ["/keys", "/v1/keys/", "/api/api/v1/keys", "/healthz/../keys", "//keys", "/no/route"]
)
def test_no_spelling_of_a_path_gets_round_the_gate(home, path):
    assert requests.get(home.server.url + path, timeout=30).status_code == 401


def test_an_attachment_is_never_active_content(home):
    server, client = home.server, home.server.client(auto_batch_tracing=False)
    files = {"page": ("text/html", PAGE.encode()), "image": ("image/svg+xml", PAGE.encode())}
    disguised = {name: [kind, PAGE] for name, (kind, _) in files.items()}
    run = home.run(attachments=disguised | {"photo": ["image/png", PAGE]})
    example = client.create_example({"q": 2}, dataset_id=home.ids["dataset_id"], attachments=files)
    links = [
        *server.call("GET", f"/runs/{run['id']}")["s3_urls"].values(),
        *server.call("GET", f"/examples/{example.id}")["attachment_urls"].values(),
    ]
    replies = [server.request("GET", link["presigned_url"]) for link in links]
    visitor = Visitor(server).sign_in()
    replies += [visitor.get(f"/ui/runs/{run['id']}/attachment", name=n) for n in run["attachments"]]

    assert [reply.text for reply in replies] == [PAGE] * 8
    for reply in replies:
        assert reply.headers["content-type"] in ("application/octet-stream", "image/png")
        assert reply.headers["x-content-type-options"] == "nosniff"
    assert server.request("GET", links[0]["presigned_url"][:-8]).status_code == 401
