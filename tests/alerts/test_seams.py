"""What becomes of an alert when the things around it change."""

import pytest
import sqlalchemy as sa

from tests.alerts.world import ERRORS, LINKS, QUESTIONS
from tests.receivers import Receiver
from tests.servers import eventually
from tracejudge.alerts import editing
from tracejudge.domain.errors import Conflict
from tracejudge.domain.questions import Choice
from tracejudge.store import schema
from tracejudge.store.deliveries import destinations
from tracejudge.store.judging import evaluators, queue, rules
from tracejudge.store.leases import Priority

LAG = {"attribute": "evaluator_lag", "threshold": 60}


def test_deleting_a_project_closes_its_incidents(server):
    project = server.new_project()["id"]
    rule = {"name": "Quiet", "attribute": "run_count", "operator": "lt", "threshold": 1}
    with Receiver() as pager:
        action = {"target": "pagerduty", "config": {"integration_key": "k", "url": pager.url}}
        body = {"rule": rule | {"window_seconds": 2}, "actions": [action]}
        server.call("POST", f"/platform/alerts/{project}", body)
        eventually(lambda: pager.requests)

        server.call("DELETE", f"/sessions/{project}")

        eventually(lambda: pager.requests[1:], 10)
    trigger, resolve = (request.json for request in pager.requests)
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])


async def test_a_destination_that_is_owed_a_recovery_stays(either):
    await either.watch(ERRORS)
    await either.judged(error="boom")
    assert await either.wait(5) == ["firing"]
    delivered = schema.deliveries.deliveries.update().values(status="delivered", due_at=None)
    write = either.database.write
    await write(sa.Connection.execute, delivered)
    await write(editing.update, either.id, either.definition(ERRORS, destinations=[]))

    with pytest.raises(Conflict, match="'alert' is firing"):
        await write(destinations.delete, either.destination.id)

    await write(editing.resolve, LINKS, either.id)
    await write(sa.Connection.execute, delivered)
    await write(destinations.delete, either.destination.id)


async def test_an_alert_on_an_option_that_was_renamed_does_not_look_healthy(world):
    share = {"attribute": "feedback_score", "feedback_key": "topic", "threshold": 50}
    await world.watch(share, feedback_value="billing")
    await world.calm_for(5)
    assert (await world.alert()).standing == "ok"

    renamed = {"topic": Choice(criteria={"billings": None, "other": None})}
    edited = QUESTIONS.model_copy(update={"questions": renamed})
    await world.database.write(evaluators.add_version, world.rule.evaluator.id, edited, None)
    await world.wait(5)

    alert = await world.alert()
    assert (alert.standing, "no option 'billing'" in alert.check.problem) == ("failing", True)


async def test_an_alert_on_a_rule_that_was_deleted_does_not_look_healthy(world):
    await world.watch(LAG, rule_id=world.rule.id)
    await world.database.write(rules.delete, world.rule.id)
    await world.wait(5)
    assert (await world.alert()).standing == "failing"


async def test_old_runs_that_a_backfills_answers_select_are_not_lag(either):
    ids = await either.send()
    await either.database.write(sa.Connection.execute, schema.evaluations.delete())
    either.skip(2 * 3600)
    await either.watch(LAG)
    await either.enqueue(ids)
    assert await either.wait(150) == []


async def test_retried_failures_that_wait_behind_live_work_are_not_lag(world):
    await world.send()
    await world.judge(fail=True)
    await world.watch(LAG)
    await world.database.write(queue.requeue, [1], Priority.BACKFILL)
    assert await world.wait(150) == []
