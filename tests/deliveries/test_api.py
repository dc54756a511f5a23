import uuid

from standardwebhooks import Webhook

from tests.servers import eventually
from tests.web.browser import Visitor


def new_hook(server, receiver, **fields):
    address = {"url": f"{receiver.url}/path-s3cret", "headers": {"X-Key": "header-s3cret"}}
    return server.call("POST", "/destinations", {"name": str(uuid.uuid4())} | address | fields)


def test_a_failed_delivery_is_seen_resent_and_erased_with_its_trace(rig, receiver):
    server, receiver.status, receiver.reply = rig.server, 400, b"/path-s3cret"
    hook = new_hook(server, receiver)
    body = {"display_name": "<b>Leaks</b>", "session_id": rig.project["id"], "sampling_rate": 1}
    rule = server.call("POST", "/runs/rules", body | {"webhooks": [{"destination_id": hook["id"]}]})
    run = rig.run("<script>text</script>")

    def listed(**wanted):
        return server.call("GET", "/deliveries", destination_id=hook["id"], **wanted)

    (failed,) = eventually(lambda: listed(status="failed"))
    assert (failed["attempts"], failed["source_id"]) == (1, rule["id"])
    assert failed["last_error"] == "The receiver answered 400 Bad Request."
    shown = server.call("GET", f"/deliveries/{failed['id']}")
    assert shown["payload"] == receiver.requests[0].json
    assert server.request("DELETE", f"/destinations/{hook['id']}").status_code == 409

    visitor = Visitor(server).sign_in()
    pages = [
        f"destination?id={hook['id']}",
        "destinations",
        "deliveries",
        f"deliveries/{failed['id']}",
    ]
    seen = [visitor.page(f"/ui/settings/{page}") for page in pages]
    assert "&lt;script&gt;text" in seen[-1]
    seen += [server.request("GET", path).text for path in ("/destinations", "/api/v1/manifest")]
    assert "s3cret" not in "".join(seen) + server.log.read_text()

    receiver.status = 200
    assert visitor.post(f"/ui/settings/deliveries/{failed['id']}/resend").ok
    assert eventually(lambda: listed(status="delivered"))[0]["attempts"] == 2
    (request,) = receiver.accepted
    secret = server.call("GET", f"/destinations/{hook['id']}/signing-secret")["signing_secret"]
    assert Webhook(secret).verify(request.body, request.headers)["runs"][0]["id"] == run["id"]
    assert request.headers["webhook-id"] == failed["id"]

    server.call("POST", "/runs/delete", {"session_id": rig.project["id"], "trace_ids": [run["id"]]})
    eventually(lambda: not listed())


def test_an_edit_keeps_secrets_but_never_carries_them_to_a_new_url(server, receiver):
    path = f"/destinations/{new_hook(server, receiver)['id']}"
    secret = server.call("GET", f"{path}/signing-secret")
    server.call("PATCH", path, {"name": str(uuid.uuid4())})
    assert server.call("POST", f"{path}/test") == {"delivered": True, "error": None}
    refusal = server.request("PATCH", path, json={"url": f"{receiver.url}/new"})
    assert refusal.json() == {"detail": "The URL has changed, so give the headers again."}
    server.call("PATCH", path, {"url": f"{receiver.url}/new", "headers": {}})
    server.call("POST", f"{path}/test")

    sent = [(request.path, request.headers.get("x-key")) for request in receiver.requests]
    assert sent == [("/path-s3cret", "header-s3cret"), ("/new", None)]
    assert server.call("GET", f"{path}/signing-secret") == secret


def test_the_form_keeps_secrets_but_never_carries_them_to_a_new_url(server, receiver):
    visitor, hook = Visitor(server).sign_in(), new_hook(server, receiver)
    form = {"id": hook["id"], "kind": "webhook", "name": hook["name"], "keep_headers": "on"}
    assert visitor.post("/ui/settings/destination", headers="X-More: 1", **form).ok
    assert "Delivered." in visitor.post("/ui/settings/destination/test", **form).text
    assert {"x-key", "x-more"} <= receiver.requests[0].headers.keys()
    for path in ("destination", "destination/test"):
        refusal = visitor.post(f"/ui/settings/{path}", url=f"{receiver.url}/new", **form)
        assert list(refusal.json()["fields"]) == ["keep_headers"]
    assert len(receiver.requests) == 1


def test_a_member_can_use_destinations_but_not_set_them(server, receiver):
    path = f"/destinations/{new_hook(server, receiver)['id']}"
    member, reviewer = (
        {"x-api-key": server.call("POST", "/keys", {"name": role, "role": role})["key"]}
        for role in ("member", "reviewer")
    )
    body = {"name": "mine", "url": receiver.url}
    for method, route in (
        *(("POST", "/destinations"), ("POST", "/destinations/test")),
        *(("PATCH", path), ("DELETE", path), ("GET", f"{path}/signing-secret")),
    ):
        assert server.request(method, route, headers=member, json=body).status_code == 403
    file = f"destinations: [{{name: mine, url: '{receiver.url}'}}]"
    assert (
        "Only an admin"
        in server.request("POST", "/api/v1/manifest", headers=member, data=file).text
    )
    assert server.request("POST", f"{path}/test", headers=member).json()["delivered"]
    assert server.request("GET", "/deliveries", headers=reviewer).status_code == 403
