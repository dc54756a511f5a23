import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from tests.loopback_jev import status
from tests.receivers import Receiver
from tests.servers import eventually
from tracejudge.domain import clock
from tracejudge.domain.answers import Verdict
from tracejudge.monitoring import metrics
from tracejudge.store import schema, timers
from tracejudge.store.judging import backlog


def scrape(server, **options):
    """By name and label values, such as "queue_depth:timers"."""
    reply = server.request("GET", "/metrics", **options)
    reply.raise_for_status()
    return {
        ":".join([sample.name.removeprefix("tracejudge_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


def test_metrics_follow_traces_from_ingest_to_delivery(rig):
    before = scrape(rig.server)

    def grown(name):
        return scrape(rig.server).get(name, 0) - before.get(name, 0)

    with Receiver() as receiver:
        model = f"model-{rig.project['id']}"
        rule = rig.rule(model=model, usd_per_million_tokens=2)
        hook = {
            "sampling_rate": 1,
            "session_id": rig.project["id"],
            "webhooks": [{"url": receiver.url}],
        }
        rig.server.call("POST", "/runs/rules", {"display_name": "tell"} | hook)
        rig.jev.script(status(422))
        rig.wait_until(rig.run(), rule, "failed")
        rig.server.call("POST", "/runs/batch", {"post": [rig.new_run(), {"id": "nonsense"}]})
        rig.server.request("POST", "/v1/traces", headers={"x-api-key": "wrong"})
        rig.wait_for_feedback(1)
        eventually(lambda: grown("delivery_attempts_total:webhook:delivered"))

    assert grown("ingested_run_writes_total") == 2
    assert grown("rejected_records_total") == 1
    assert grown("http_requests_total:ingest:202") == 2
    assert grown("http_requests_total:ingest:401") == 1
    assert grown(f"judge_calls_total:{model}:refused") == 1
    assert grown(f"judge_call_seconds_count:{model}") == 1
    assert grown("evaluations_total:refused:failed") >= 1
    spent = grown(f"judge_spend_usd_total:{model}")
    assert spent == pytest.approx(grown(f"judge_input_tokens_total:{model}") * 2e-6)
    assert grown("week_spend_usd") >= spent * 0.999 > 0


def test_metrics_need_a_key_that_may_read(server):
    sender = server.call("POST", "/keys", {"name": "sender", "role": "ingest"})["key"]
    for key, expected in {"": 401, sender: 403}.items():
        assert server.request("GET", "/metrics", headers={"x-api-key": key}).status_code == expected


async def test_many_judges_do_not_make_many_series(monkeypatch):
    async def answer():
        return Verdict({})

    monkeypatch.setattr(metrics, "_judges", set())
    for number in range(metrics.MOST_JUDGES + 7):
        await metrics.judged(f"judge {number}", answer())

    other = {"judge": "other", "outcome": "answered"}
    assert metrics.registry.get_sample_value("tracejudge_judge_calls_total", other) == 7


async def test_the_backlog_is_what_is_due_and_could_be_begun(database, monkeypatch):
    now = clock.now()
    working, paused, automation = 1, 2, 3
    queued = [  # rule, priority, due
        (working, 0, now - 5), (working, 0, now - 4), (working, 3, now - 9), (working, 1, now - 70),
        (working, 0, now + clock.DAY), (working, 0, None), (paused, 0, 1), (automation, 0, now - 2),
    ]  # fmt: skip

    def fill(connection):
        named = {"id": "e", "name": "e", "created_at": 1}
        connection.execute(schema.evaluators.insert().values(named | {"version": 1}))
        for pk in (working, paused, automation):
            rule = named | {"id": str(pk), "definition": "", "live_since": 1, "updated_at": 1}
            rule |= {"enabled": pk != paused, "evaluator_pk": None if pk == automation else 1}
            connection.execute(schema.rules.insert().values(rule))
        connection.execute(
            schema.rules.update().values(hold_cause="denied").filter_by(evaluator_pk=1)
        )
        same = dict.fromkeys(["version_pk", "project_pk", "revision", "queued_at"], 1)
        for n, (rule_pk, priority, due_at) in enumerate(queued):
            row = {"subject": str(n), "trace_id": "t", "status": "queued", "priority": priority}
            connection.execute(
                sa.insert(schema.evaluations).values(
                    same | row | {"rule_pk": rule_pk, "due_at": due_at}
                )
            )
        timers.set_for(connection, "a", {"later": now + clock.DAY})
        timers.set_for(connection, "b", {"due": now - 3})

    await database.write(fill)
    found = await database.read(backlog.measure)

    assert found.queues == {
        "selection": (0, None),
        "evaluations": (3, now - 9),
        "automations": (1, now - 2),
        "backfills": (1, now - 70),
        "deliveries": (0, None),
        "timers": (1, now - 3),
    }
    assert found.held_rules == {"not_ready": 0, "denied": 1, "unavailable": 0}
    monkeypatch.setattr(backlog, "MOST_COUNTED", 2)
    assert (await database.read(backlog.measure)).queues["evaluations"] == (2, now - 9)
