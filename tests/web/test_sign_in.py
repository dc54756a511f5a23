import re
from urllib.parse import urlsplit

import pytest
import requests

from tests.servers import Server
from tests.web.browser import Visitor


def is_signed_in(visitor):
    return urlsplit(visitor.get("/ui/settings/retention").url).path != "/ui/sign-in"


def printed_link(server):
    return next(line.strip() for line in server.process.stdout if "/ui/sign-in" in line)


def test_a_stranger_is_sent_to_sign_in_and_then_to_the_page_that_they_wanted(server):
    stranger = Visitor(server)

    assert stranger.get("/").url == f"{server.url}/ui/sign-in?next=%2Fui%2Fprojects"
    form = stranger.page("/ui/datasets", q="a b")
    wanted = re.search(r'name="next" value="(.*?)"', form)[1]
    reply = stranger.post("/ui/sign-in", key=f" {server.key}\n", next=wanted)

    assert reply.headers["X-Location"] == "/ui/datasets?q=a+b"
    assert is_signed_in(stranger)


@pytest.mark.parametrize("wanted", ["https://example.com/ui/", "//example.com", "/ui/\r\nA: b"])
def test_signing_in_never_leads_off_our_pages(server, wanted):
    stranger = Visitor(server)
    stranger.page("/ui/sign-in")

    reply = stranger.post("/ui/sign-in", key=server.key, next=wanted)

    assert reply.headers["X-Location"] == "/ui/projects"


def test_a_wrong_key_and_an_ingest_key_are_refused_at_the_field(server):
    ingest = server.call("POST", "/keys", {"name": "app", "role": "ingest"})["key"]
    stranger = Visitor(server)
    stranger.page("/ui/sign-in")

    assert "wrong" in stranger.post("/ui/sign-in", key="tj_nothing").json()["fields"]["key"]
    assert "only send" in stranger.post("/ui/sign-in", key=ingest).json()["fields"]["key"]
    assert not is_signed_in(stranger)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_new_hidden_from_scripts_and_secure_behind_tls(server, scheme):
    stranger = Visitor(server)
    stranger.page("/ui/sign-in")
    (before,) = stranger.http.cookies.values()
    stranger.http.headers["X-Forwarded-Proto"] = scheme

    cookie = stranger.post("/ui/sign-in", key=server.key).headers["Set-Cookie"]

    assert {"HttpOnly", "SameSite=lax", "Path=/ui"} <= set(cookie.split("; "))
    assert ("Secure" in cookie) == (scheme == "https")
    assert before not in cookie
    assert server.key not in cookie


def test_signing_out_ends_the_session_even_for_a_copy_of_the_cookie(server, visitor):
    copy = Visitor(server)
    copy.http.cookies.update(visitor.http.cookies)
    assert is_signed_in(copy)

    visitor.post("/ui/sign-out")

    assert not is_signed_in(copy)
    assert copy.post("/ui/projects", name="never").status_code == 401


def test_revoking_a_key_ends_its_sessions(server, visitor):
    key = server.call("POST", "/keys", {"name": "leaver", "role": "member"})
    leaver = Visitor(server).sign_in(key["key"])

    assert visitor.post(f"/ui/settings/keys/{key['id']}/revoke").ok

    assert not is_signed_in(leaver)
    assert is_signed_in(visitor)


def test_the_printed_link_works_once_and_its_session_lasts_as_long_as_its_key(tmp_path):
    with Server(tmp_path / "data") as server:
        first, second = Visitor(server), Visitor(server)
        link = printed_link(server)
        first.http.get(link)
        assert "has been used" in second.http.get(link).text
        assert not is_signed_in(second)

        server.stop()
        server.start()
        assert is_signed_in(first)

        server.stop()
        server.env["TRACEJUDGE_API_KEY"] = "tj_the_operators_next_key"
        server.start()
        assert not is_signed_in(first)


def test_a_change_needs_the_token_of_its_own_session_from_our_own_page(server, visitor):
    url, other = f"{server.url}/ui/projects", Visitor(server).sign_in()

    def status(token, site="same-origin"):
        form = {"name": "sent-as-a-plain-form", "csrf": token}
        headers = {"Sec-Fetch-Site": site}
        return visitor.http.post(url, form, headers=headers, allow_redirects=False).status_code

    assert [status(token) for token in ("", "é", other.csrf)] == [403] * 3
    assert status(visitor.csrf, "same-site") == 403
    assert requests.post(f"{server.url}/ui/sign-in", {"key": server.key}).status_code == 403
    assert status(visitor.csrf) == 303


def test_a_session_is_no_api_key_and_an_api_key_is_no_session(server, visitor):
    cookies = visitor.http.cookies.get_dict()

    assert requests.get(f"{server.url}/api/v1/sessions", cookies=cookies).status_code == 401
    assert "/ui/sign-in" in server.request("GET", "/ui/projects").url


def test_an_oversized_form_is_refused(visitor):
    assert visitor.post("/ui/projects", name="x" * 2**21).status_code == 413
    assert "10,000 fields" in visitor.post("/ui/projects", name=["x"] * 10_001).json()["message"]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/ui/nowhere", 404, "There is no page at this address."),
        ("/ui/projects/%3Cb%3E%00/settings", 404, "There is no project with the id &lt;b&gt;"),
        ("/ui/projects?page=0", 422, "greater than or equal to 1"),
        ("/ui/static/missing.js", 404, "There is no page at this address."),
    ],
)
def test_an_error_is_a_page_under_the_same_policy(visitor, path, status, message):
    reply = visitor.get(path)

    assert reply.status_code == status
    assert message in reply.text
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
