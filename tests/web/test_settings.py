import re
import uuid

import pytest

from tests.loopback_jev import UNAUTHORIZED, LoopbackJev
from tests.rig import Rig
from tests.servers import Server
from tests.web.browser import Visitor
from tests.web.evaluators.forms import controls_in
from tracejudge.domain.judges import JudgeSpec


@pytest.fixture
def jev():
    with LoopbackJev() as running:
        yield running


def endpoint_form(jev, **fields):
    name = f"judge-{uuid.uuid4()}"
    return {"name": name, "provider": "typesafe_compatible", "base_url": jev.url} | fields


def test_a_new_key_has_its_role_and_is_shown_once(server, visitor):
    reply = visitor.post("/ui/settings/keys", name="labeller", role="reviewer")
    key = re.search(r"tj_[0-9a-f]{48}", reply.text)[0]

    assert reply.headers["Cache-Control"] == "no-store"
    assert key not in visitor.page("/ui/settings/keys")
    assert server.request("GET", "/sessions", headers={"x-api-key": key}).ok
    assert server.request("GET", "/keys", headers={"x-api-key": key}).status_code == 403
    assert "name" in visitor.post("/ui/settings/keys", name=" ", role="admin").json()["fields"]


def test_a_role_is_neither_shown_nor_allowed_what_it_cannot_do(server):
    project = f"/ui/projects/{server.new_project()['id']}"
    member, reviewer = (Visitor(server).sign_in_as(role) for role in ("member", "reviewer"))

    assert "new-project" in member.page("/ui/projects")
    assert "new-project" not in reviewer.page("/ui/projects")
    assert "Delete project" not in member.page(f"{project}/settings")
    assert "/ui/settings/keys" not in member.page("/ui/settings")
    assert "/ui/settings/secrets" not in reviewer.page("/ui/settings")
    assert "<dialog" not in member.page("/ui/settings/secrets")
    assert member.get("/ui/settings/keys").status_code == 403
    for path in (
        *(
            f"{project}/{action}"
            for action in ("delete", "retention", "retention/off", "ingest-key")
        ),
        *(f"/ui/settings/{area}" for area in ("keys", "secrets", "endpoint", "retention")),
        *(f"/ui/settings/{area}/x/delete" for area in ("secrets", "endpoints")),
        "/ui/settings/keys/x/revoke",
        "/ui/settings/endpoint/test",
        "/ui/settings/retention/off",
    ):
        assert member.post(path).status_code == 403, path


def test_a_secret_reaches_its_endpoint_and_no_page(visitor):
    with LoopbackJev(key="sk-very-private") as jev:
        form = endpoint_form(jev, secret_name="PAGE_TEST_KEY")
        assert "No answer." in visitor.post("/ui/settings/endpoint/test", **form).text

        secret = {"name": "PAGE_TEST_KEY", "value": "sk-very-private"}
        assert "which hosts" in visitor.post("/ui/settings/secrets", **secret).json()["message"]
        assert visitor.post("/ui/settings/secrets", **secret, hosts=f"a.example, {jev.host}").ok

        assert "It works." in visitor.post("/ui/settings/endpoint/test", **form).text
    again = visitor.post("/ui/settings/secrets", **secret, hosts="b.example", is_new="")
    assert "stored already" in again.json()["fields"]["name"]
    listing = visitor.page("/ui/settings/secrets")
    assert f"a.example, {jev.host}" in listing
    assert "sk-very-private" not in listing

    assert visitor.post("/ui/settings/secrets/PAGE_TEST_KEY/delete").ok
    assert "PAGE_TEST_KEY" not in visitor.page("/ui/settings/secrets")


def test_each_test_asks_the_endpoint_anew_and_reports_its_fault(visitor, jev):
    form = endpoint_form(jev)
    assert visitor.post("/ui/settings/endpoint", **form).ok
    path = f"/ui/settings/endpoints/{form['name']}/test"

    assert "jev-1.13.0 answered" in visitor.post(path).text
    jev.script(UNAUTHORIZED)
    assert "Invalid API key." in visitor.post(path).text


def test_saved_headers_are_kept_but_never_shown_or_sent_to_a_new_address(visitor, jev):
    form = endpoint_form(jev)
    visitor.post("/ui/settings/endpoint", **form, headers="X-Token: hush: hush\r\n\r\n")

    assert "hush" not in visitor.page("/ui/settings/endpoint", name=form["name"])
    assert visitor.post("/ui/settings/endpoint", **form, model="next", keep_headers="on").ok
    visitor.post(f"/ui/settings/endpoints/{form['name']}/test")
    assert jev.requests[-1].headers["x-token"] == "hush: hush"

    with LoopbackJev() as other:
        moved = form | {"base_url": other.url, "keep_headers": "on"}
        assert (
            "keep_headers" in visitor.post("/ui/settings/endpoint/test", **moved).json()["fields"]
        )
        assert not other.requests


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("name", "local"),
        ("base_url", "judge"),
        ("max_options", "1"),
        ("headers", "no colon"),
        ("secret_name", "sk-the-key-itself"),
    ],
)
def test_a_mistake_in_an_endpoint_names_its_field(visitor, jev, field, text):
    reply = visitor.post("/ui/settings/endpoint", **endpoint_form(jev, **{field: text}))

    assert list(reply.json()["fields"]) == [field]


def test_an_endpoint_is_neither_overwritten_by_a_new_one_nor_deleted_in_use(server, visitor, jev):
    form = endpoint_form(jev, is_new="")
    delete = f"/ui/settings/endpoints/{form['name']}/delete"
    visitor.post("/ui/settings/endpoint", **form)
    rig = Rig(server, None)
    rule = rig.rule(model=form["name"], provider=None)

    assert "exists" in visitor.post("/ui/settings/endpoint", **form).json()["fields"]["name"]
    assert visitor.post(delete).status_code == 409
    server.request("DELETE", f"/runs/rules/{rule['id']}")
    assert visitor.post(delete).ok
    assert form["name"] not in visitor.page("/ui/settings/endpoints")


def test_project_settings_are_saved_and_a_blank_restores_the_default(server, visitor):
    project, taken = server.new_project(), server.new_project()
    path, name = f"/ui/projects/{project['id']}/settings", f"renamed-{project['id']}"

    def stored():
        found = server.call("GET", f"/sessions/{project['id']}")
        return found["name"], found["idle_seconds"]

    assert "exists" in visitor.post(path, name=taken["name"]).json()["fields"]["name"]
    assert "idle_seconds" in visitor.post(path, name=name, idle_seconds="nan").json()["fields"]
    assert stored() == (project["name"], None)
    visitor.post(path, name=name, idle_seconds="90")
    assert stored() == (name, 90)
    visitor.post(path, name=name, idle_seconds="")
    assert stored() == (name, None)


def test_retention_is_set_for_one_project_or_all_but_never_for_experiments(tmp_path):
    with Server(tmp_path / "data") as server:
        dataset = server.call("POST", "/datasets", {"name": "golden"})
        experiment = server.new_project(reference_dataset_id=dataset["id"])
        ids = [server.new_project()["id"] for _ in range(2)] + [experiment["id"]]
        admin, one = Visitor(server).sign_in(), f"/ui/projects/{ids[0]}/retention"

        def base_days():
            return [server.call("GET", f"/sessions/{id}/retention")["base_days"] for id in ids]

        assert "base_days" in admin.post(one, base_days="", extended_days=90).json()["fields"]
        assert "at least" in admin.post(one, base_days=30, extended_days=7).json()["message"]
        admin.post(one, base_days=30, extended_days=90)
        assert base_days() == [30, None, None]
        admin.post("/ui/settings/retention", base_days=7, extended_days=90)
        assert base_days() == [7, 7, None]
        admin.post(f"{one}/off")
        assert "On for 1 of 2 projects" in admin.page("/ui/settings/retention")
        admin.post("/ui/settings/retention/off")
        assert base_days() == [None] * 3


def test_an_endpoints_price_is_set_kept_and_shown(server, visitor, jev):
    form = endpoint_form(jev, usd_per_million_tokens="0.0004")
    visitor.post("/ui/settings/endpoint", **form)

    shown = controls_in(visitor.page("/ui/settings/endpoint", name=form["name"]), "endpoint")
    visitor.post("/ui/settings/endpoint", **shown)

    saved = next(e for e in server.call("GET", "/endpoints") if e["name"] == form["name"])
    assert shown.keys() >= JudgeSpec.model_fields.keys()
    assert saved["usd_per_million_tokens"] == 0.0004
    assert "$0.0004 per million tokens" in visitor.page("/ui/settings/endpoints")


def test_a_header_replaces_the_saved_one_in_any_letter_case(server, visitor, jev):
    form = endpoint_form(jev)
    visitor.post("/ui/settings/endpoint", **form, headers="X-Token: old\nX-Team: support")

    visitor.post("/ui/settings/endpoint", **form, headers="x-token: new", keep_headers="on")

    saved = next(e for e in server.call("GET", "/endpoints") if e["name"] == form["name"])
    assert saved["header_names"] == ["X-Team", "x-token"]


def test_project_settings_that_were_not_touched_stay_as_they_are(server, visitor):
    written = {"name": f" two\nlines {uuid.uuid4()} ", "description": "First.\n\nSecond.\n"}
    id = server.new_project(**written)["id"]
    path = f"/ui/projects/{id}/settings"

    visitor.post(path, **controls_in(visitor.page(path), "general") | {"idle_seconds": "90"})

    stored = server.call("GET", f"/sessions/{id}")
    assert stored == stored | written | {"idle_seconds": 90}


def test_a_key_given_with_an_endpoint_goes_to_that_host_alone(visitor):
    with LoopbackJev(key="sk-pasted") as jev, LoopbackJev() as other:
        form = endpoint_form(jev)
        test = f"/ui/settings/endpoints/{form['name']}/test"
        assert visitor.post("/ui/settings/endpoint", **form, key="sk-pasted").ok
        assert "It works." in visitor.post(test).text

        page = visitor.page("/ui/settings/endpoint", name=form["name"])
        assert "sk-pasted" not in page
        shown = controls_in(page, "endpoint")
        assert visitor.post("/ui/settings/endpoint", **shown).ok
        assert "It works." in visitor.post(test).text

        alike = form | {"name": form["name"].upper(), "key": "sk-other"}
        assert "key" in visitor.post("/ui/settings/endpoint", **alike).json()["fields"]
        assert visitor.post("/ui/settings/endpoint", **shown | {"base_url": other.url}).ok
        visitor.post(test)
        assert not any("sk-pasted" in str(request.headers) for request in other.requests)
    assert visitor.post(f"/ui/settings/endpoints/{form['name']}/delete").ok
    assert visitor.post(f"/ui/settings/secrets/{shown['secret_name']}/delete").ok
