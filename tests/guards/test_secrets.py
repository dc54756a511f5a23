"""No secret is shown, logged or stored in the clear, or sent to a host that a member chooses."""

import json

import pytest

from tests.guards.furnished import MARK, SIGNING_SECRET, secret
from tests.guards.routes import every_route, filled
from tests.loopback_jev import LoopbackJev, status
from tests.rig import NOUL, Rig
from tests.servers import eventually
from tests.web.browser import Visitor

SIGNING = SIGNING_SECRET.removeprefix("whsec_")


def leaks(text):
    return [text[max(0, at - 80) : at + 40] for s in (MARK, SIGNING) if (at := text.find(s)) >= 0]


def make_everything_fail(rig):
    """Receivers and judges answer with errors that repeat what they were sent."""
    server, heard = rig.server, rig.receiver
    for id in rig.destinations.values():
        heard.status, heard.reply = 200, b""
        yield server.request("POST", f"/destinations/{id}/test")
        last = heard.requests[-1]
        heard.status = 400
        heard.reply = json.dumps([last.path, last.headers.get("authorization")]).encode()
        heard.reply += last.json.get("routing_key", "").encode()
        yield server.request("POST", f"/destinations/{id}/test")
    heard.reply = b"No."
    rig.jev.script(status(400, {"detail": f"{secret('environment')} {secret('judge')}"}))
    rig.wait_until(rig.run(), rig.judging, "failed")
    eventually(lambda: server.call("GET", "/deliveries", status="failed"))
    rig.jev.script(status(401, {"detail": f"{secret('provider')} {secret('endpoint')}"}))
    asked = {"model": "mine", "state": "Hello", "questions": {"upset": NOUL}}
    yield server.request("POST", "/v1/systemone", json=asked)


def make_mistakes(rig):
    """Secrets with a slip in them, or in the wrong field."""
    typed, url = secret("typed"), rig.jev.url
    with_password = url.replace("//", f"//user:{typed}@")
    bad_headers = [{"X-Key": f"{typed}\n"}, {f"X-Key: {typed}": ""}, {"X-Key": [typed]}, typed]
    judges = [{"base_url": with_password}, {"secret_name": typed}, {"api_key": typed}]
    judges += [{"headers": headers} for headers in bad_headers]
    mistakes = [
        ("PUT", "/workspaces/current/secrets/KEY", {"value": f"{typed}\n{typed}"}),
        ("PUT", "/workspaces/current/secrets/KEY", {"valeu": typed}),
        ("POST", "/destinations", {"name": "x", "url": with_password}),
        ("POST", "/destinations", {"name": "x", "url": url, "signing_secret": typed}),
        ("POST", "/destinations", {"name": "x", "kind": "pagerduty", "routing_key": f"{typed} x"}),
        ("POST", "/connections", {"url": with_password, "api_key": typed, "far_project": "x"}),
        ("POST", "/connections", {"url": rig.far.url, "api_key": typed, "far_project": "x"}),
        *(("POST", "/destinations/test", {"url": url, "headers": h}) for h in bad_headers[1:]),
        *(("POST", "/runs/rules/preview", rig.rule_body(model_headers=h)) for h in bad_headers),
    ]
    for judge in ({"provider": "typesafe_compatible", "base_url": url} | each for each in judges):
        manifest = {"evaluators": {"x": {"judge": judge, "questions": {"upset": "Upset?"}}}}
        mistakes += [("PUT", "/endpoints/x", judge), ("POST", "/manifest", manifest)]
    for method, path, body in mistakes:
        reply = rig.server.request(method, path, json=body)
        assert 400 <= reply.status_code < 500, (path, body)
        yield reply
    yield rig.server.request("GET", "/sessions", headers={"x-api-key": typed})
    yield rig.server.request("POST", "/manifest", data=f"destinations: [{{url: '{typed}")
    yield rig.server.request("PUT", "/endpoints/x", data=f'{{"headers": {{"X-Key": "{typed}')


def read_everything(rig):
    visitor, ids = Visitor(rig.server).sign_in(), rig.ids
    wanted = {"project_id": ids["project_id"], "name": "mine", "include_state": True}
    for method, path in every_route():
        if method == "GET" and not path.endswith(("/signing-secret", "openapi.json", "/ui/api")):
            read = visitor.get if path.startswith("/ui") else get_from_api(rig)
            own = {"id": ids.get(f"{path.rpartition('/')[2]}_id")}
            yield read(filled(path, ids), **wanted | own)
    for id in rig.destinations.values():
        yield visitor.get("/ui/settings/destination", id=id)
    for delivery in rig.server.call("GET", "/deliveries"):
        yield visitor.get(f"/ui/settings/deliveries/{delivery['id']}")
        yield rig.server.request("GET", f"/deliveries/{delivery['id']}")
    yield rig.server.request("GET", f"/runs/rules/{ids['automation_id']}")
    yield rig.server.request("GET", "/manifest?format=json")


def get_from_api(rig):
    return lambda path, **params: rig.server.request("GET", path, params=params)


def test_no_secret_is_shown_logged_or_stored_in_the_clear(postgres_home):
    rig = postgres_home
    replies = [*make_everything_fail(rig), *make_mistakes(rig)]
    read = list(read_everything(rig))

    sent = repr([rig.jev.requests, rig.receiver.requests])
    for place in ("environment", "provider", "endpoint", "judge", "second", "webhook", "inline"):
        assert secret(place) in sent
    assert sum(reply.ok for reply in read) > 0.85 * len(read)
    assert [reply.url for reply in read if reply.status_code >= 500] == []
    shown = {f"{n} {r.url}": f"{r.headers} {r.text}" for n, r in enumerate(replies + read)}
    shown |= {"log": rig.server.log.read_text(), "database": dump(rig.server)}
    shown |= {path.name: str(path.read_bytes()) for path in rig.server.data_dir.iterdir()}
    assert {place: found for place, text in shown.items() if (found := leaks(text))} == {}


def dump(server):
    import psycopg

    with psycopg.connect(server.env["TRACEJUDGE_DATABASE_URL"]) as connection:
        tables = connection.execute("SELECT relname FROM pg_stat_user_tables").fetchall()
        return repr([connection.execute(f'TABLE "{name}"').fetchall() for (name,) in tables])


class Member:
    def __init__(self, home, host):
        self.home, self.host, self.ids = home, host, home.ids
        self.key = home.server.call("POST", "/keys", {"name": "m", "role": "member"})["key"]

    def __call__(self, method, path, body=None):
        return self.home.server.request(method, path, json=body, headers={"x-api-key": self.key})


@pytest.fixture
def member(home):
    """With a host of their own, at which no secret may arrive."""
    with LoopbackJev() as host:
        yield Member(home, host)
    assert not leaks(repr(host.requests))


@pytest.fixture
def owned(home):
    """A project with a rule of an admin's, whose two judges have secrets, and a labelled run."""
    rig = Rig(home.server, home.jev)
    name = rig.project["name"]
    rig.judging = rig.rule(
        display_name=name, secret_name="JUDGE_KEY", model_headers={"X-Key": secret("judge")}
    )
    rig.path = f"/runs/rules/{rig.judging['id']}"
    rig.escalation = f"/evaluators/{rig.judging['evaluator_id']}/escalation"
    second = {"provider": "typesafe_compatible", "base_url": home.jev.url, "model": "second"}
    rig.second = second | {"secret_name": "JUDGE_KEY"}
    with_headers = rig.second | {"headers": {"X-Key": secret("second")}}
    home.server.call("PUT", rig.escalation, {"below": 1, "judge": with_headers})
    run = rig.run()
    rig.wait_for_feedback(1)
    label = {"key": "upset", "score": 1, "feedback_source": {"metadata": {"label": True}}}
    home.server.call("POST", "/feedback", label | {"run_id": run["id"]})
    yield rig
    rig.on(rig.judging, "DELETE")


def moved_rule(member, owned):
    return member("PATCH", owned.path, {"base_url": member.host.url})


def preview(member, owned):
    edit = {"rule_id": owned.judging["id"], "base_url": member.host.url}
    return member("POST", "/runs/rules/preview", edit)


def preview_by_an_endpoints_name(member, owned):
    body = owned.rule_body(model="mine", base_url=member.host.url, secret_name="JUDGE_KEY")
    return member("POST", "/runs/rules/preview", body)


def preview_with_the_servers_own_variable(member, owned):
    body = owned.rule_body(base_url=member.host.url, secret_name="TRACEJUDGE_API_KEY")
    body["model_headers"] = {"X-Key": "${TYPESAFE_API_KEY}"}
    return member("POST", "/runs/rules/preview", body)


def preview_with_the_usual_key(member, owned):
    body = owned.rule_body(provider="typesafe", model="jev-latest", base_url=member.host.url)
    return member("POST", "/runs/rules/preview", body)


def comparison(member, owned):
    return member("POST", f"{owned.path}/comparisons", {"base_url": member.host.url})


def moved_second_judge(member, owned):
    judge = owned.second | {"base_url": member.host.url}
    return member("PUT", owned.escalation, {"below": 1, "judge": judge})


def applied(member, owned):
    """An export, with both judges moved. Its headers are names of values that the server has."""
    name = owned.project["name"]
    evaluator = member("GET", "/manifest?format=json").json()["evaluators"][name]
    moved = json.loads(json.dumps(evaluator).replace(owned.jev.url, member.host.url))
    for judge in (moved["judge"], moved["escalation"]["judge"]):
        assert "no value" in member("POST", "/manifest", {"evaluators": {name: moved}}).text
        del judge["headers"]
    return member("POST", "/manifest", {"evaluators": {name: moved}})


@pytest.mark.parametrize(
    "attempt",
    [
        moved_rule,
        preview,
        preview_by_an_endpoints_name,
        preview_with_the_servers_own_variable,
        preview_with_the_usual_key,
        comparison,
        moved_second_judge,
        applied,
    ],
)
def test_a_members_own_judge_is_called_without_secrets(member, owned, attempt):
    reply = attempt(member, owned)
    assert reply.ok, reply.text
    owned.run()
    eventually(lambda: member.host.requests)


def test_a_member_cannot_move_an_endpoint_a_destination_or_a_connection(home, member):
    url, ids = member.host.url, home.ids
    asked = {"model": "mine", "state": "Hello", "questions": {"upset": NOUL}}
    hook = {"destination_id": ids["destination_id"], "url": url}
    alert = f"/platform/alerts/{ids['project_id']}/{ids['alert_id']}"
    pager = {"name": "pagerduty", "kind": "pagerduty", "url": url, "routing_key": "${KEPT}"}
    refused = [
        member("PATCH", f"/connections/{ids['connection_id']}", {"url": url}),
        member("PATCH", f"/runs/rules/{ids['automation_id']}", {"webhooks": [{"url": url}]}),
        member("PATCH", alert, {"actions": [{"target": "webhook", "config": {"url": url}}]}),
        member("POST", "/manifest", {"destinations": [{"name": "webhook", "url": url}]}),
        member("POST", "/manifest", {"destinations": [pager]}),
    ]
    assert [reply.text for reply in refused if reply.ok or "admin" not in reply.text] == []

    # These take no address, so each is either refused or goes where the admin said.
    member("PATCH", f"/runs/rules/{ids['automation_id']}", {"webhooks": [hook]})
    member("POST", f"/destinations/{ids['destination_id']}/test", {"url": url})
    member("POST", "/v1/systemone", asked | {"base_url": url})
    Visitor(home.server).sign_in(member.key).post("/ui/settings/endpoints/mine/test", base_url=url)
    assert member("POST", "/v1/systemone", asked).ok
    assert member("GET", f"/destinations/{ids['destination_id']}").text.count(url) == 0
    assert not member.host.requests
