"""The promises of docs/alerts.md, each against a real database."""

import asyncio

from tests.alerts.world import ERRORS, LINKS, QUESTIONS, SHARE_UPSET
from tracejudge.alerts import checking, editing
from tracejudge.domain import clock
from tracejudge.domain.rules import Policy
from tracejudge.store import schema
from tracejudge.store.alerts import alert_series, alerts
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.tracing import changes

BOTH = ["firing", "recovered"]


async def firing(world, **fields):
    await world.watch(SHARE_UPSET, **fields)
    await world.judged(5, upset=True)
    assert await world.wait(5) == ["firing"]


async def test_a_burst_gives_one_notice_and_its_end_one_more(world):
    await firing(world)
    assert await world.calm_for(90) == ["firing"]
    assert await world.calm_for(120) == BOTH
    fired, recovered = await world.payloads()
    assert (fired["triggered_metric_value"], recovered["triggered_metric_value"]) == (100, 0)
    assert fired["firing_id"] == recovered["firing_id"]


async def test_checks_that_race_send_one_notice(either):
    await either.watch(SHARE_UPSET)
    await either.judged(5, upset=True)
    either.skip(5)
    await asyncio.gather(*(checking.check(either.database, LINKS, [either.id]) for _ in range(4)))
    assert len(await either.payloads()) == 1


async def test_a_check_that_an_edit_overtook_is_dropped(world):
    await world.watch(SHARE_UPSET)
    stale = await world.alert()
    await world.database.write(editing.set_enabled, world.id, False)
    assert not await world.database.write(alerts.save_check, stale, stale.state, None)


async def test_missing_data_and_too_few_entries_are_not_recovery(world):
    await firing(world, min_count=5)
    assert await world.wait(300) == ["firing"]
    assert await world.wait(300, world.judged) == ["firing"]
    assert await world.wait(120, lambda: world.judged(5)) == BOTH


async def test_no_runs_is_not_a_recovery_from_errors_but_good_runs_are(world):
    await world.watch(ERRORS, filter="status:error")
    await world.send(error="boom")
    assert await world.wait(300) == ["firing"]
    assert await world.calm_for(120) == BOTH


async def test_an_edit_or_a_pause_sends_nothing_and_keeps_the_recovery_owed(world):
    await firing(world)
    await world.database.write(
        editing.update, world.id, world.definition(SHARE_UPSET, threshold=60)
    )
    assert await world.wait(10) == ["firing"]
    await world.database.write(editing.set_enabled, world.id, False)
    assert await world.calm_for(180) == ["firing"]
    await world.database.write(editing.set_enabled, world.id, True)
    assert await world.calm_for(30) == ["firing"]
    assert await world.calm_for(90) == BOTH


async def test_what_happened_during_a_pause_is_not_reported_later(world):
    await world.watch(SHARE_UPSET, enabled=False)
    await world.judged(5, upset=True)
    await world.wait(120)
    await world.database.write(editing.set_enabled, world.id, True)
    assert await world.wait(60) == []


async def test_the_end_goes_to_those_who_were_told_of_the_start(world):
    await firing(world)
    other = await world.add_destination("other")
    changed = world.definition(SHARE_UPSET, destinations=[other.id])
    await world.database.write(editing.update, world.id, changed)
    await world.database.write(editing.delete, LINKS, world.id)
    told = await world.payloads(destination_id=world.destination.id)
    assert [payload["ending"] for payload in told] == [None, "deleted"]
    assert await world.payloads(destination_id=other.id) == []


async def test_a_backfill_neither_fires_nor_recovers(either):
    await either.watch(SHARE_UPSET)
    await either.judged(5, upset=True, backfill_pk=1)
    assert await either.wait(90) == []
    assert len((await either.preview(SHARE_UPSET)).periods) == 1

    ids = await either.judged(5, upset=True)
    await either.database.write(evaluators.add_version, either.rule.evaluator.id, QUESTIONS, None)
    either.rule = await either.database.read(rules.get, either.rule.id)
    await either.enqueue(ids, backfill_pk=2)
    await either.judge(upset=False)
    assert await either.wait(150) == ["firing"]


async def test_an_import_fires_nothing_not_even_as_a_baseline_or_as_lag(world):
    await world.watch({"attribute": "evaluator_lag", "threshold": 10})
    await world.send(20, ago=7200 + 30, error="boom")
    assert await world.wait(60) == []
    fall = {"attribute": "run_count", "operator": "lt", "threshold_multiplier": 0.5}
    await world.watch(fall, name="fall", baseline_ago_seconds=7200, baseline_seconds=600)
    assert await world.wait(90) == []
    await world.watch(ERRORS, name="errors", window_seconds=4 * 3600)
    assert await world.wait(90) == []


async def test_an_import_of_the_last_minute_is_history_too(either):
    (imported, *_) = await either.judged(5, upset=True, error="boom", is_imported=True)
    (live,) = await either.judged()
    await either.give(imported, 1)
    await either.give(live, 0)
    either.skip(5)

    assert await either.value({"attribute": "run_count", "threshold": 3}) == 1
    assert await either.value(ERRORS) == 0
    assert await either.value(SHARE_UPSET) == 0
    assert await either.value(SHARE_UPSET, feedback_kind="user") == 0
    assert await either.payloads() == []
    assert (await either.preview(ERRORS)).periods[0].value == 5


async def test_answers_that_land_long_after_their_window_still_fire(world):
    await world.watch(SHARE_UPSET)
    await world.send(5, upset=True)
    assert await world.wait(900, every=60) == []
    await world.judge()
    assert await world.wait(5) == ["firing"]


async def test_a_burst_that_is_judged_one_at_a_time_fires(world):
    await world.watch(SHARE_UPSET, min_count=5)
    await world.send(8, upset=True)
    assert await world.wait(4 * 60, lambda: world.judge(1), every=60) == []
    assert await world.wait(60, lambda: world.judge(1), every=60) == ["firing"]


async def test_a_burst_behind_newer_answers_is_found(world):
    await world.watch(SHARE_UPSET)
    await world.send(5, upset=True)
    await world.wait(90)

    async def only_the_newest():
        await world.send(2)
        await world.judge(2)

    assert await world.wait(600, only_the_newest, every=60) == []
    await world.judge()
    assert await world.wait(5) == BOTH


async def test_no_recovery_over_a_window_that_is_not_judged_yet(world):
    await firing(world)

    async def half_judged():
        await world.send(4)
        await world.judge(2)

    assert await world.wait(300, half_judged) == ["firing"]
    await world.judge()
    assert await world.wait(5) == BOTH


async def test_runs_that_no_rule_has_looked_at_yet_hold_back_recovery(world):
    await firing(world)
    await world.wait(60)
    await world.judged(5)
    await world.database.write(changes.append, [(world.project.pk, "unseen")])
    assert await world.wait(120) == ["firing"]
    await world.database.write(lambda connection: connection.execute(schema.changes.delete()))
    assert await world.wait(5) == BOTH


async def test_a_burst_just_before_the_server_stopped_fires_after_it_starts(world):
    await world.watch(SHARE_UPSET)
    await world.send(5, upset=True)
    world.skip(6 * 3600)
    assert await world.wait(5) == []
    await world.judge()
    assert await world.wait(5) == ["firing"]


async def test_runs_that_were_held_back_during_downtime_still_fire(world):
    await world.watch(ERRORS)
    await world.wait(5)
    world.skip(1800)
    await world.wait(60)
    await world.send(ago=1200, error="boom")
    assert await world.wait(5) == ["firing"]


async def test_a_run_that_comes_minutes_late_fires_and_an_older_one_does_not(world):
    await world.watch(ERRORS)
    await world.wait(600, every=60)
    await world.send(ago=480, error="boom")
    assert await world.wait(5) == []
    await world.send(ago=240, error="boom")
    assert await world.wait(5) == ["firing"]


async def test_a_long_trace_and_its_answers_count_when_it_ends(either):
    await either.judged(3, upset=True, took=7200, error="boom")
    await either.judged(1, took=9.5)
    either.skip(5)
    assert await either.value(ERRORS) == 3
    assert await either.value(SHARE_UPSET) == 75


async def test_threads_fire_after_their_idle_time_and_each_counts_once(either):
    either.rule = await either.add_rule(Policy(threads=True))
    await either.judged(upset=True, thread="a")
    either.skip(5)
    await either.judged(upset=False, thread="a")
    await either.judged(upset=False, thread="b")
    either.skip(5)
    assert await either.value(SHARE_UPSET) == 0
    assert (await either.alert()).check.latest.count == 2

    for thread in "cde":
        await either.send(upset=True, thread=thread)
    assert await either.wait(600, every=60) == []
    await either.judge()
    assert await either.wait(5) == ["firing"]


async def test_the_last_few_answers_before_a_backlog_do_not_pass_for_a_window(world):
    await world.watch(SHARE_UPSET)
    await world.judged(9)
    world.skip(20)
    await world.judged(upset=True)
    world.skip(10)
    await world.send(9)
    assert await world.wait(120) == []
    await world.judge()
    assert await world.wait(5) == []


async def test_answers_labels_and_end_users_are_never_blended(either):
    (id,) = await either.judged(upset=False)
    await either.give(id, 1, "user")
    await either.give(id, 0.6, "label")
    either.skip(5)
    mean = {"attribute": "feedback_score", "feedback_key": "upset", "threshold": 5}
    found = [await either.value(mean, feedback_kind=k) for k in (None, "judge", "user", "label")]
    assert found == [0.1, 0.1, 1, 0.6]


async def test_end_users_count_when_they_speak_unless_the_run_is_history(world):
    (old,) = await world.send()
    world.skip(2 * 86400)
    (recent,), (imported,) = await world.send(), await world.send(ago=7200)
    world.skip(3600)
    for id, score in ((old, 1), (imported, 1), (recent, 0)):
        await world.give(id, score)
    world.skip(5)
    assert await world.value(SHARE_UPSET, feedback_kind="user") == 0


async def test_each_measure_has_the_right_value(either):
    await either.judged(6, took=1, metadata={"plan": "pro"})
    await either.judged(2, took=4, upset=True, error="timeout", metadata={"plan": "pro"})
    await either.send(2, took=20, error="refused", parent_id="00000000-0000-4000-8000-000000000001")
    await either.judge(fail=True)
    either.skip(5)
    pro, topic = "metadata.plan:pro", {"feedback_key": "topic", "feedback_value": "billing"}
    for attribute, fields, expected in [
        ("run_count", {}, 10),
        ("run_count", {"roots_only": True}, 8),
        (
            "run_count",
            {"aggregation": "pct", "filter": "latency:>2", "denominator_filter": pro},
            25,
        ),
        ("error_count", {"filter": "error:~timeout"}, 2),
        ("error_count", {"aggregation": "pct"}, 40),
        ("error_count", {"aggregation": "pct", "filter": f"{pro} status:error"}, 25),
        ("latency", {}, 5.4),
        ("latency", {"aggregation": "p50"}, 1),
        ("latency", {"aggregation": "p90", "filter": pro}, 4),
        ("latency", {"aggregation": "max"}, 20),
        ("feedback_score", {"filter": 'eq(feedback_key, "upset")'}, 0.3),
        ("feedback_score", topic, 25),
        ("feedback_score", topic | {"aggregation": "sum", "filter": "latency:>2"}, 2),
        ("feedback_score", {"feedback_key": "upset", "score_at_most": 0.1}, 75),
        ("feedback_score", {"feedback_key": "upset", "min_count": 9}, None),
        ("evaluator_failures", {}, 20),
        ("evaluator_failures", {"aggregation": "sum", "rule_id": either.rule.id}, 2),
        ("evaluator_lag", {}, 0),
    ]:
        condition = {"attribute": attribute, "threshold": 99} | fields
        assert await either.value(condition) == expected, condition


async def test_a_change_is_measured_against_the_earlier_window(world):
    await world.watch(
        {"attribute": "run_count", "threshold_multiplier": 3}, baseline_seconds=120, min_count=8
    )
    assert await world.calm_for(300) == []
    assert await world.wait(300, lambda: world.send(10)) == ["firing"]
    assert (await world.payloads())[0]["triggered_threshold"] == 12
    assert await world.calm_for(180) == BOTH


async def test_lag_fires_while_the_judge_is_stuck_and_the_preview_agrees(either):
    lag = {"attribute": "evaluator_lag", "threshold": 100}
    await either.watch(lag)
    await either.send()
    assert await either.wait(90) == []
    assert await either.wait(30) == ["firing"]
    await either.judge()
    assert await either.wait(180) == BOTH
    (period,) = (await either.preview(lag)).periods
    (live,) = await either.database.read(alerts.firings, (await either.alert()).pk, 9)
    assert period.fired_at == live.window_end


async def test_a_threads_idle_time_is_not_lag(world):
    world.rule = await world.add_rule(Policy(threads=True, idle_seconds=200))
    await world.watch({"attribute": "evaluator_lag", "threshold": 50})
    await world.send(thread="a")
    assert await world.wait(240) == []
    assert await world.wait(30) == ["firing"]


async def test_silence_is_traffic_without_answers(world):
    await world.watch({"attribute": "evaluator_silence"})
    assert await world.wait(120) == []
    assert await world.wait(60, world.send) == ["firing"]
    assert await world.calm_for(120) == BOTH


async def test_the_preview_finds_the_windows_that_fired_live(world):
    await world.watch(SHARE_UPSET, min_count=3)
    for _ in range(2):
        await world.calm_for(60)
        await world.wait(60, lambda: world.judged(6, upset=True))
        await world.calm_for(180)
    live = await world.database.read(alerts.firings, (await world.alert()).pk, 9)
    periods = (await world.preview(SHARE_UPSET, min_count=3)).periods
    assert len(periods) == 2
    assert [period.fired_at for period in periods] == [each.window_end for each in reversed(live)]
    assert all(period.recovered_at for period in periods)


async def test_a_check_that_fails_says_so_and_loses_no_window(world, monkeypatch):
    await world.watch(ERRORS)
    await world.send(error="boom")
    with monkeypatch.context() as patch:
        patch.setattr(alert_series, "of_runs", None)
        assert await world.wait(600, every=60) == []
        assert (await world.alert()).standing == "failing"
    assert await world.wait(5) == ["firing"]
    assert (await world.alert()).check.next_at <= world.now + clock.MINUTE
