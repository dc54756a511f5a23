"""Promises that need a server of their own: kills, Jev's key and price, and the bundled judge."""

import json
from collections import Counter

import langsmith
import pytest

from tests import needs
from tests.loopback_jev import LoopbackJev, rate_limited
from tests.rig import ONE_OF_EACH, Rig, ago
from tests.servers import Server, eventually

JEV = {"provider": "typesafe", "model": "jev-latest", "base_url": None}
LOCAL = {"provider": None, "base_url": None}


@pytest.fixture
def jev():
    with LoopbackJev(key="jev-key") as running:
        yield running


def server_with_jev(tmp_path, jev, **env):
    return Server(
        tmp_path / "data", TYPESAFE_API_KEY="jev-key", TRACEJUDGE_JEV_BASE_URL=jev.url, **env
    )


def test_each_run_has_one_answer_per_question_after_429s_and_a_kill(tmp_path, jev, database_url):
    jev.delay, jev.outage = 0.02, rate_limited(retry_after=1)
    settings = {"TRACEJUDGE_DATABASE_URL": database_url, "TRACEJUDGE_LEASE_SECONDS": 5}
    with server_with_jev(tmp_path, jev, **settings) as server:
        rig = Rig(server, jev)
        runs = [rig.new_run() for _ in range(2000)]
        rig.send(*runs[:1000])
        rule = rig.rule(questions=ONE_OF_EACH, backfill_from=ago(days=1), **JEV)
        rig.send(*runs[1000:])
        eventually(lambda: jev.requests)
        jev.outage = None
        eventually(lambda: len(jev.requests) > 600)

        server.kill()
        assert len(jev.requests) < 2000
        server.start()

        eventually(lambda: rig.counts(rule) == {"done": 2000}, 120)
        found = Counter((e["run_id"], e["key"]) for e in rig.feedback(include_superseded=True))
        assert found == Counter((run["id"], key) for run in runs for key in ONE_OF_EACH)


def test_a_weekly_limit_pauses_the_rule_and_a_retry_catches_up(tmp_path, jev):
    with server_with_jev(tmp_path, jev) as server:
        rig = Rig(server, jev)
        rule = rig.rule(spend_limit={"limit_usd": "0.0000001", "window": "weekly"}, **JEV)
        first = rig.wait_until(rig.run(), rule, "done")["evaluation"]
        assert first["cost_usd"] == pytest.approx(first["input_tokens"] * 0.042e-6)
        assert rig.on(rule)["spend_usd"] == first["cost_usd"] > 0

        missed = rig.run()
        assert "weekly limit" in rig.wait_until(missed, rule, "skipped")["message"]
        assert "weekly limit" in rig.on(rule)["disabled_reason"]

        rig.on(rule, "PATCH", body={"spend_limit": None})
        rig.on(rule, "POST", "/retry", {"cause": "spend_limit"})
        rig.wait_until(missed, rule, "done")


def test_without_its_model_the_server_ingests_and_evaluations_wait(tmp_path):
    with Server(tmp_path / "data", TRACEJUDGE_LOCAL_MODEL=tmp_path / "no-such-model") as server:
        rig = Rig(server, None)
        rule = rig.rule(**LOCAL)

        assert "no-such-model" in rig.wait_until(rig.run(), rule, "paused")["message"]
        assert rig.why(rig.run(), rule)["standing"] in ("paused", "queued")
        assert rig.feedback() == []


def test_local_judges_the_first_message_of_each_real_conversation(server):
    lines = needs.shared_data("traces/conversations/tau_airline_gpt4o.jsonl").read_text()
    project, client = server.new_project(), server.client()
    rule = server.langsmith().evaluators.create_decision_model(
        display_name="first message",
        session_id=project["id"],
        prompt=[["human", "{{first}}"]],
        variable_mapping={"first": "input.messages.1.content"},
        questions=ONE_OF_EACH,
    )

    @langsmith.traceable(client=client, project_name=project["name"])
    def agent(messages):
        return messages[-1]

    conversations = [json.loads(line)["messages"] for line in lines.splitlines()]
    with langsmith.tracing_context(enabled=True):
        for messages in conversations:
            agent(messages)
    client.flush()
    path = f"/runs/rules/{rule.id}"
    eventually(lambda: server.call("GET", f"{path}/activity")["counts"] == {"done": 132}, 600)

    logs = server.call("GET", f"{path}/logs", limit=1000, include_state=True)
    assert Counter(e["state"] for e in logs) == Counter(m[1]["content"] for m in conversations)
    found = Counter((str(e.run_id), e.key) for e in client.list_feedback(session=project["id"]))
    assert found == Counter((entry["run_id"], key) for entry in logs for key in ONE_OF_EACH)
