"""The background counting, the limits on distinct values, and what a deletion leaves."""

import random
import uuid
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from tests import recording
from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.links import Links
from tracejudge.domain.questions import Noul, Score
from tracejudge.domain.runs import RunWrite
from tracejudge.rules import deletion
from tracejudge.rules.recounting import Recounter
from tracejudge.store import schema
from tracejudge.store.charts import blocks, counting, reading, splits
from tracejudge.store.tracing import ingest, projects, runs
from tracejudge.web.charts import board
from tracejudge.web.charts.choices import Choices
from tracejudge.web.time_ranges import TimeRange

START = 20_000 * clock.DAY


@pytest.fixture
async def project(database):
    return await database.write(projects.create, "charted")


async def send(database, project, metadata, latencies=None, said=None):
    writes = [
        RunWrite(
            id=str(uuid.uuid4()),
            posted=True,
            project_id=project.id,
            start_time=START,
            end_time=START + (latencies[n] if latencies else 0),
            metadata=each,
        )
        for n, each in enumerate(metadata)
    ]
    times = {"created_at": START, "modified_at": START}
    entries = [Feedback(id=w.id, key="said", value=said, run_id=w.id, **times) for w in writes]
    await database.write(ingest.store_batch, Batch(runs=writes, feedback=entries if said else []))
    return writes


async def settle(database):
    recounter = Recounter(database)
    await recounter.step()
    await recounter.step()


async def drawn(database, project, **choices):
    chosen = Choices(TimeRange(START, START + clock.HOUR), ZoneInfo("UTC"), **choices)
    return await database.read(board.of_project, project, chosen)


def totals(numbers, title):
    [chart] = [chart for chart in numbers["charts"] if chart["title"] == title]
    return {series["label"]: series["values"][-1] for series in chart["views"][0]["series"]}


async def declared(database, project, key):
    await database.write(splits.declare, project.pk, key)
    return (await database.read(splits.of_project, project.pk))[0]


async def test_a_block_is_recounted_once_it_is_quiet(database, project):
    recounter = Recounter(database)
    for _ in range(3):
        await send(database, project, [{}])
        await recounter.step()
        assert await database.read(blocks.stale)

    await recounter.step()

    assert await database.read(blocks.stale) == {}
    assert totals(await drawn(database, project), "Traces") == {"Traces": 3}


async def test_a_new_split_covers_the_past_and_holds_up_only_itself(database, project, monkeypatch):
    await send(database, project, [{"plan": "pro"}, {"plan": "pro"}, {}])
    await settle(database)
    plan = await declared(database, project, "plan")
    monkeypatch.setattr(reading, "MAX_STALE", 0)

    assert await drawn(database, project, split=plan) == {"rows_behind": blocks.SIZE}
    assert totals(await drawn(database, project), "Traces") == {"Traces": 3}
    await settle(database)
    assert totals(await drawn(database, project, split=plan), "Traces") == {"pro": 2, "Not set": 1}


async def test_percentiles_are_within_two_percent(database, project):
    draw = random.Random(0)
    latencies = sorted(int(draw.lognormvariate(14, 1)) for _ in range(1000))
    await send(database, project, [{}] * 1000, latencies)

    exact = {"p50": latencies[500], "p99": latencies[990]}
    assert totals(await drawn(database, project), "Latency") == pytest.approx(exact, rel=0.02)


async def test_a_key_with_many_values_is_refused_or_else_capped(database, project):
    await send(database, project, [{"user": "regular"}] * 20)
    user = await declared(database, project, "user")
    await send(database, project, [{"user": f"u{n}"} for n in range(300)])

    with pytest.raises(Invalid, match="takes 301 values"):
        await database.read(splits.check, project.pk, "user")
    [tally] = (await database.read(reading.tallies, project.pk, [0, 2 * START], user)).values()
    assert len(tally.labels) == counting.MAX_PARTS + 1
    shown = totals(await drawn(database, project, split=user), "Traces")
    assert (len(shown), shown["regular"], shown["Other"]) == (9, 20, 293)


async def test_versions_are_compared_on_all_their_answers(database, project):
    def judge_twice(connection):
        found = runs.search(connection, runs.RunQuery(project_ids=[project.id]), None)
        rule = recording.new_rule(connection, project, {"tone": Noul(instructions="Kind?")})
        recording.judge(connection, rule, found, random.Random(0))
        recording.judge(connection, recording.new_version(connection, rule), found[:3], random)

    def answers(numbers):
        return {s["label"]: s["values"][-1] for s in numbers["charts"][-1]["views"][-1]["series"]}

    await send(database, project, [{}] * 5)
    await database.write(judge_twice)

    assert answers(await drawn(database, project)) == {"Count": 5}
    assert answers(await drawn(database, project, by_version=True)) == {"v1": 5, "v2": 3}


async def test_a_key_that_two_evaluators_write_has_a_warning(database, project):
    def judge_with_both(connection):
        found = runs.search(connection, runs.RunQuery(project_ids=[project.id]), None)
        for name, question in (("a", Noul(instructions="Kind?")), ("b", Score(criteria=[*"xyz"]))):
            rule = recording.new_rule(connection, project, {"tone": question}, name=name)
            recording.judge(connection, rule, found, random.Random(0))

    await send(database, project, [{}])
    await database.write(judge_with_both)

    assert "Several evaluators" in (await drawn(database, project))["charts"][-1]["warning"]
    assert set(totals(await drawn(database, project, by_version=True), "tone")) == {"a v1", "b v1"}


async def test_no_text_outlasts_a_deletion_in_the_counts(database, project):
    def stored_labels(connection):
        return "".join(connection.scalars(sa.select(schema.chart_counts.c.labels)))

    await declared(database, project, "team")
    [private] = await send(database, project, [{"team": "secret team"}], said="secret words")
    await send(database, project, [{"team": "open"}], said="hello")
    await settle(database)
    assert "secret team" in await database.read(stored_labels)

    await deletion.delete_traces(database, project.id, [private.id])
    assert "secret" not in await database.read(stored_labels)
    assert totals(await drawn(database, project), "said") == {"hello": 1}

    await settle(database)
    await deletion.delete_project(database, Links("http://here"), project.id)
    assert await database.read(stored_labels) == ""
