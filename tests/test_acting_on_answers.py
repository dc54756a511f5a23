"""From the SDK's traces to an alert, a queue, a dataset and a webhook, across a crash."""

import json
import time
import uuid

import pytest
from langsmith import traceable, tracing_context
from standardwebhooks import Webhook

from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import Rig
from tests.servers import Server, eventually

FRUSTRATED = {"type": "noul", "instructions": "Is the user frustrated?"}
LEAK = {"type": "noul", "instructions": "Does the reply give away an email address?"}
TELLTALES = {FRUSTRATED["instructions"]: "useless", LEAK["instructions"]: "@example.org"}
LEAKED = "The account belongs to owner@example.org."
WINDOW_SECONDS = 3


def reading(state, question):
    found = TELLTALES[question["instructions"]] in json.dumps(state)
    return {"type": "noul", "noul": 0.97 if found else 0.02}


@traceable
def support_bot(text):
    return LEAKED if "Whose" in text else "Let me look into that."


class Shop:
    """An application that is traced by the real SDK."""

    def __init__(self, rig):
        self.client = rig.server.client()
        self._project = rig.project["name"]

    def converse(self, *turns):
        """Returns the id of the last turn."""
        thread = {"thread_id": str(uuid.uuid4())}
        with tracing_context(enabled=True, client=self.client, project_name=self._project):
            for text in turns:
                extra = {"run_id": (run_id := uuid.uuid4()), "metadata": thread}
                support_bot(text, langsmith_extra=extra)
        self.client.flush()
        return str(run_id)

    def stay_calm(self):
        self.converse("Where is my parcel?", "Thank you.")
        time.sleep(0.2)


@pytest.fixture
def watched(database_url, tmp_path):
    settings = {"TRACEJUDGE_SETTLE_SECONDS": 0.2, "TRACEJUDGE_LEASE_SECONDS": 5}
    settings["TRACEJUDGE_DATABASE_URL"] = database_url
    with Server(tmp_path / "data", **settings) as server, LoopbackJev() as jev:
        jev.answer_for = reading
        yield Rig(server, jev)
    assert "Traceback" not in server.log.read_text()


def destination(server, name, receiver):
    body = {"name": name, "kind": "webhook", "url": receiver.url}
    return server.call("POST", "/api/v1/destinations", body)["id"]


def alert_on_frustration(rig, receiver):
    rig.thread_rule(display_name="mood", questions={"frustrated": FRUSTRATED})
    condition = {
        "name": "Frustrated users",
        "attribute": "feedback_score",
        "feedback_key": "frustrated",
        "score_at_least": 0.5,
        "threshold": 50,
        "min_count": 3,
        "window_seconds": WINDOW_SECONDS,
    }
    actions = [{"destination_id": destination(rig.server, "on call", receiver)}]
    path = f"/api/v1/platform/alerts/{rig.project['id']}"
    rig.server.call("POST", path, {"rule": condition, "actions": actions})


def collect_leaks(rig, queue, dataset, receiver):
    """Returns the webhook's signing secret."""
    rig.rule(display_name="leaks", questions={"leak": LEAK}, prompt=[], variable_mapping={})
    hook = destination(rig.server, "privacy", receiver)
    automation = {
        "display_name": "Collect leaks",
        "session_id": rig.project["id"],
        "sampling_rate": 1,
        "filter": 'and(eq(feedback_key, "leak"), gte(feedback_score, 0.9))',
        "add_to_annotation_queue_id": str(queue.id),
        "add_to_dataset_id": str(dataset.id),
        "webhooks": [{"destination_id": hook}],
    }
    rig.server.call("POST", "/api/v1/runs/rules", automation)
    return rig.server.call("GET", f"/api/v1/destinations/{hook}/signing-secret")["signing_secret"]


def once_each(requests):
    """A crash between sending and recording repeats a delivery, under the same id."""
    return list({request.headers["webhook-id"]: request for request in requests}.values())


def test_a_burst_alerts_once_and_a_leak_is_collected_across_a_crash(watched):
    shop = Shop(watched)
    queue = shop.client.create_annotation_queue(name="Leaks")
    dataset = shop.client.create_dataset("leaks")
    with Receiver() as on_call, Receiver(status=503) as privacy:
        alert_on_frustration(watched, on_call)
        secret = collect_leaks(watched, queue, dataset, privacy)

        shop.stay_calm()
        leaking_run = shop.converse("Whose account is this?")
        for _ in range(12):
            shop.converse("Where is my parcel?", "This is useless. I have asked three times.")
        eventually(lambda: on_call.accepted and privacy.requests)
        assert not privacy.accepted

        watched.server.kill()
        privacy.status = 200
        watched.server.start()
        eventually(lambda: shop.stay_calm() or len(once_each(on_call.accepted)) > 1, 90)
        eventually(lambda: privacy.accepted, 90)
        for _ in range(5 * WINDOW_SECONDS):
            shop.stay_calm()

    notices = [request.json for request in once_each(on_call.accepted)]
    assert [notice["status"] for notice in notices] == ["firing", "recovered"]
    assert notices[0]["alert_rule_name"] == "Frustrated users"
    assert notices[0]["triggered_metric_value"] >= 50

    (delivered,) = privacy.accepted
    assert len(once_each(privacy.requests)) == 1
    (run,) = Webhook(secret).verify(delivered.body, delivered.headers)["runs"]
    assert (run["id"], run["outputs"]) == (leaking_run, {"output": LEAKED})
    assert run["feedback_stats"]["leak"]["avg"] == 0.97
    assert run["url"] == f"{watched.server.url}/ui/runs/{leaking_run}"

    (example,) = shop.client.list_examples(dataset_id=dataset.id)
    assert (str(example.source_run_id), example.outputs) == (leaking_run, {"output": LEAKED})
    queued = watched.server.call("GET", f"/annotation-queues/{queue.id}/runs")
    assert [run["id"] for run in queued] == [leaking_run]
