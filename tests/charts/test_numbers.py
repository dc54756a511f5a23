"""Whatever happens to a project, its charts agree with its rows and with their own links."""

from collections import Counter
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from tests.charts.history import SPAN, START, History
from tracejudge.domain import clock
from tracejudge.domain.rules import Filters
from tracejudge.store import schema
from tracejudge.store.charts import blocks, reading, splits
from tracejudge.store.charts.cells import MAX_TEXT, OTHER, TRACES, Label, Topic
from tracejudge.store.tracing import feedback, runs, threads
from tracejudge.web.charts import board
from tracejudge.web.charts.choices import Choices
from tracejudge.web.time_ranges import TimeRange, iso

QUARTERS = [START + minutes * clock.MINUTE for minutes in (15, 45, 120, 330)]
MINUTES = [START + minutes * clock.MINUTE for minutes in (1, 7, 200, 361)]


def from_rows(connection, project_pk, edges, split):
    """The count and the total for each topic, label and bucket, worked out row by row."""

    def rows(table):
        return connection.execute(sa.select(table).filter_by(project_pk=project_pk)).all()

    def short(text):
        return OTHER if text and len(text) > MAX_TEXT else text

    def add(topic, label, moment, amount):
        if edges[0] <= moment < edges[-1]:
            bucket = sum(edge <= moment for edge in edges) - 1
            counts[topic, label, bucket] += 1
            totals[topic, label, bucket] += amount or 0

    def rank(entry):
        return entry.revision, entry.pk

    def question(entry):
        return entry.thread_id or entry.run_id, entry.key, entry.version_pk

    counts, totals, stored, entries = Counter(), Counter(), rows(schema.runs), rows(schema.feedback)
    of_key = sa.select(*schema.run_metadata.c["run_pk", "value"])
    values = dict(connection.execute(of_key.filter_by(key=split.key)).all()) if split else {}
    part = {run.id: short(values.get(run.pk)) for run in stored if values.get(run.pk) != "null"}
    for run in stored:
        if run.is_root and run.posted:
            latency = run.end_time and max(0, run.end_time - run.start_time)
            add(TRACES, Label(run.status, None, False, part.get(run.id)), run.start_time, latency)
    last_word = {question(e): e for e in sorted((e for e in entries if e.version_pk), key=rank)}
    for entry in entries:
        if not entry.superseded or last_word[question(entry)] is entry:
            topic = Topic(entry.key, entry.kind, entry.thread_id is not None)
            fields = short(entry.value), entry.version_pk, entry.superseded, part.get(entry.run_id)
            add(topic, Label(*fields), entry.subject_start, entry.score)
    return counts, totals


def from_counts(connection, project_pk, edges, split):
    counts, totals = Counter(), Counter()
    for topic, tally in reading.tallies(connection, project_pk, edges, split).items():
        cells = zip(tally.label, tally.bucket, tally.count, tally.total, strict=True)
        for label, bucket, count, total in cells:
            counts[topic, tally.labels[label], bucket] += count
            totals[topic, tally.labels[label], bucket] += total
    return counts, totals


def check_counts(connection, history):
    pk, draw = history.project.pk, history.draw
    for split in [None, *splits.of_project(connection, pk)]:
        asked = (connection, pk, draw.choice([QUARTERS, MINUTES]), split)
        (counts, totals), (true_counts, true_totals) = from_counts(*asked), from_rows(*asked)
        assert counts == true_counts
        assert dict(totals) == pytest.approx(dict(true_totals))


@pytest.mark.parametrize("seed", [0, 2])
async def test_the_counts_equal_the_rows_after_every_write(database, seed):
    history = await database.write(History, seed)
    for _ in range(110):
        await database.write(history.happen, expiring=True)
        await database.read(check_counts, history)

    await database.write(history.begin_recounts)
    await database.write(history.finish_recounts)
    assert await database.read(blocks.stale) == {}
    await database.read(check_counts, history)


def behind(connection, project, url, start, end):
    """The runs or threads that a link opens, once it has its times as the script adds them."""
    query = dict(parse_qsl(urlsplit(url).query))
    if text := query.get("thread_filter"):
        text = f'{text[:-1]}, gte(feedback_time, "{iso(start)}"), lt(feedback_time, "{iso(end)}"))'
        return threads.search(connection, project.pk, Filters(thread_filter=text), 1000)
    wanted = runs.RunQuery(
        project_ids=[project.id],
        is_root=None if query.get("roots") == "0" else True,
        filters=Filters(filter=query.get("filter")),
        min_start=start,
        max_start=end - 1,
    )
    return runs.search(connection, wanted, None, with_payload=False)


def check_links(connection, history, **choices):
    """Returns the names of the series that it has checked."""
    project, whole = history.project, TimeRange(START, START + SPAN)
    chosen = Choices(whole, ZoneInfo("Asia/Kathmandu"), threshold=0.35, **choices)
    drawn = board.of_project(connection, project, chosen)
    edges = [edge * 1000 for edge in drawn["edges"]]
    spans = [*pairwise(edges), (edges[0], edges[-1])]
    every = [(c, s) for c in drawn["charts"] for view in c["views"] for s in view["series"]]
    checked = history.draw.sample(every, min(110, len(every)))
    for chart, series in checked:
        fullest = max(range(len(spans) - 1), key=series["counts"].__getitem__)
        place = history.draw.choice([fullest, -1])
        found = behind(connection, project, series["url"], *spans[place])
        assert len(found) == series["counts"][place], series["url"]

        if found and series["label"] == "Mean" and not chart["on_threads"]:
            entries = feedback.search(
                connection, run_ids=[r.id for r in found], keys=[chart["title"]]
            )
            scores = [entry.score for entry in entries if entry.kind == chart["kind"]]
            assert series["values"][place] == pytest.approx(sum(scores) / len(scores))
    return {series["label"] for _, series in checked}


async def test_each_point_counts_exactly_what_its_link_opens(database):
    history = await database.write(History, 7)
    for _ in range(160):
        await database.write(history.happen, expiring=False)
    await database.write(splits.declare, history.project.pk, "plan")
    plan, *_ = await database.read(splits.of_project, history.project.pk)

    whole = await database.read(check_links, history)
    by_version = await database.read(check_links, history, by_version=True)
    by_plan = await database.read(check_links, history, split=plan)

    assert {"p99", "Error rate", "Mean", "At least 0.35", "1: cross", "Other"} <= whole
    assert {"v1", "v2"} <= by_version
    assert {"pro", "Other", "Not set"} <= by_plan
