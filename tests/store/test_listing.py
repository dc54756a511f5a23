"""Every way through a listing gives the order that a plain sort does."""

import itertools
import random
import uuid

import pytest

from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.rules import Filters
from tracejudge.domain.runs import RunWrite
from tracejudge.store import schema
from tracejudge.store.browsing import feedback_columns, listed, listing
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.browsing.listing import Cursor, Listing, Sort
from tracejudge.store.filter_sql import shortlists
from tracejudge.store.tracing import ingest, projects

TONE = Column("judge", "tone")


def feedback(key, score=None, **fields):
    fields = {"kind": "judge", "created_at": 1, "modified_at": 1} | fields
    return Feedback(id=str(uuid.uuid4()), key=key, score=score, **fields)


def new_run(project, number, **fields):
    id = str(uuid.UUID(int=number + 1))
    return RunWrite(id=id, posted=True, project_id=project.id, name=str(number), **fields)


def fill(connection, of_threads):
    """Returns the project, and the start and the shown score of each subject, by its name."""
    draw, project = random.Random(5), projects.create(connection, "shop")
    batch, truth = Batch(), {}
    for number in range(40):
        start, score = draw.randrange(-3, 12), draw.choice([None, None, 0, 0.5, 0.5, 1e-7, -2, 9])
        thread = {"metadata": {"thread_id": f"t{number}"}}
        earlier = new_run(project, number + 100, start_time=-50, **thread)
        run = new_run(project, number, start_time=start, **thread)
        batch.runs += [earlier, run] if of_threads else [run]
        about = {"run_id": run.id, "thread_id": f"t{number}" if of_threads else None}
        scores = [] if number % 5 == 0 and score is None else [draw.random(), score]
        batch.feedback += [feedback("tone", each, **about) for each in scores]
        batch.feedback += [feedback("tone", 50, kind=kind, **about) for kind in ("user", "label")]
        batch.feedback.append(feedback("tone", 77, **about))
        truth[run.name] = (start, score)
    ingest.store_batch(connection, batch)
    connection.execute(
        schema.feedback.update().where(schema.feedback.c.score == 77).values(superseded=True)
    )
    return project, truth


def walk(connection, wanted, after=None, **direction):
    found = []
    while page := listing.places(connection, wanted, 7, after, **direction):
        found += page
        after = Cursor.parse(str(page[-1].cursor))
    return found


def names_of(connection, wanted, found):
    pks = [place.run_pk for place in found]
    items = listed.load(connection, wanted, pks, with_payload=False)
    return [items[pk].runs[-1].name for pk in pks]


@pytest.mark.parametrize("of_threads", [False, True], ids=["runs", "threads"])
async def test_pages_follow_a_plain_sort_in_both_directions(database, monkeypatch, of_threads):
    project, truth = await database.write(fill, of_threads)
    sorts = (None, Sort(TONE), Sort(TONE, ascending=True))
    for few, sort, (start, end) in itertools.product((0, 5000), sorts, ((None, None), (2, 9))):
        monkeypatch.setattr(listing, "FEW_RUNS", few)
        wanted = Listing(project=project, of_threads=of_threads, sort=sort, start=start, end=end)
        found = await database.read(walk, wanted)
        names = await database.read(names_of, wanted, found)

        in_range = {name for name, (at, _) in truth.items() if start is None or start <= at < end}
        assert sorted(names) == sorted(in_range)
        shown = [truth[name] for name in names]
        scored = [(score, at) for at, score in shown if sort and score is not None]
        rest = [at for at, score in shown if not sort or score is None]
        assert [(score, at) for at, score in shown[: len(scored)]] == sorted(
            scored, reverse=bool(sort) and not sort.ascending
        )
        assert rest == sorted(rest, reverse=True)
        assert await database.read(walk, wanted, found[-1].cursor, backwards=True) == found[-2::-1]


@pytest.mark.parametrize("of_threads", [False, True], ids=["runs", "threads"])
async def test_a_filter_picks_the_same_however_it_is_planned(database, monkeypatch, of_threads):
    project, truth = await database.write(fill, of_threads)
    name = "thread_filter" if of_threads else "filter"
    expected = {
        Filters(**{name: "feedback.tone.score:[8 TO 10]"}): {
            name for name, (_, score) in truth.items() if score == 9
        },
        Filters(filter="feedback.tone.score:77"): set(),
        Filters(filter="metadata.thread_id:t3 OR thread_id:t4"): {"3", "4"},
        Filters(**{name: "thread_id:t6"}): {"6"},
        Filters(tree_filter="metadata.thread_id:t7"): {"7"},
    }
    for most, sort, filters in itertools.product((0, 5000), (None, Sort(TONE)), expected):
        monkeypatch.setattr(shortlists, "MAX_SHORTLIST", most)
        monkeypatch.setattr(listing, "FEW_RUNS", most)
        wanted = Listing(project=project, of_threads=of_threads, sort=sort, filters=filters)
        names = await database.read(names_of, wanted, await database.read(walk, wanted))
        assert sorted(names) == sorted(expected[filters])


async def test_columns_are_by_key_and_kind_and_a_long_value_can_be_stored_and_found(database):
    project = await database.write(projects.create, "shop")
    run, essay = new_run(project, 0), random.Random(1).randbytes(5000).hex()
    entries = [
        feedback("tone", 0.5, run_id=run.id),
        feedback("tone", 1, kind="user", value="up", run_id=run.id),
        feedback("essay", value=essay, run_id=run.id),
        feedback("solved", 0, thread_id="t", project_id=project.id),
    ]
    await database.write(ingest.store_batch, Batch(runs=[run], feedback=entries))

    def describe(connection, on_threads):
        return [
            (
                *column,
                has_scores(connection, project.pk, column),
                has_values(connection, project.pk, column),
            )
            for column in feedback_columns.of_project(connection, project.pk, on_threads=on_threads)
        ]

    has_scores, has_values = feedback_columns.has_scores, feedback_columns.has_values
    assert await database.read(describe, True) == [("judge", "solved", True, False)]
    assert await database.read(describe, False) == [
        ("judge", "essay", False, True),
        ("judge", "solved", True, False),
        ("judge", "tone", True, False),
        ("user", "tone", True, True),
    ]
    for text in (f"feedback.essay.value:{essay}", "feedback.tone.value:up"):
        wanted = Listing(project=project, filters=Filters(filter=text))
        assert len(await database.read(listing.places, wanted, 5)) == 1


async def test_large_payloads_are_loaded_a_few_at_a_time(database, monkeypatch):
    monkeypatch.setattr(listed, "BATCH_CHARACTERS", 1000)
    project = await database.write(projects.create, "shop")
    sizes = (400, 400, 400, 5000, 10, 10)
    runs = [new_run(project, n, start_time=-n, inputs={"x": "y" * s}) for n, s in enumerate(sizes)]
    await database.write(ingest.store_batch, Batch(runs=runs))
    wanted = Listing(project=project)
    pks = [place.run_pk for place in await database.read(listing.places, wanted, 10)]

    assert await database.read(listed.batches, wanted, pks) == [
        pks[:2],
        [pks[2]],
        [pks[3]],
        pks[4:],
    ]


def steps_taken(connection, read, *arguments, **options):
    """SQLite's count of its own instructions, which unlike a time is the same on any machine."""
    steps, driver = itertools.count(), connection.connection.driver_connection
    driver.set_progress_handler(lambda: next(steps) < 0, 1)
    read(connection, *arguments, **options)
    driver.set_progress_handler(None, 1)
    return next(steps)


@pytest.mark.parametrize("database_url", [None])
async def test_a_page_takes_far_fewer_steps_than_the_project_has_feedback(database, monkeypatch):
    monkeypatch.setattr(listing, "FEW_RUNS", 10)
    monkeypatch.setattr(shortlists, "MAX_SHORTLIST", 10)
    project, batch, count = await database.write(projects.create, "shop"), Batch(), 2000
    for number in range(count):
        run = new_run(project, number, start_time=number, metadata={"thread_id": str(number)})
        batch.runs.append(run)
        batch.feedback += [
            feedback("area", value="billing", run_id=run.id),
            feedback("tone", number * 7 % count, run_id=run.id),
            feedback("won", number, run_id=run.id, thread_id=str(number)),
        ]
    await database.write(ingest.store_batch, batch)
    texts = ("area.value:billing", "area.value:legal", "tone.score:<0", "tone.score:>9")
    views = [{"filters": Filters(filter=f"feedback.{text}")} for text in texts] + [
        {"sort": Sort(TONE)},
        {"sort": Sort(TONE), "start": 500, "end": 505},
        {"sort": Sort(TONE), "filters": Filters(filter="feedback.tone.score:<900")},
        {"of_threads": True, "sort": Sort(Column("judge", "won"))},
        {"of_threads": True, "filters": Filters(thread_filter="feedback.won.score:<0")},
    ]

    for view in views:
        wanted = Listing(project=project, **view)
        assert await database.read(steps_taken, listing.places, wanted, 5) < count, view
    for on_threads in (False, True):
        read = feedback_columns.of_project
        assert await database.read(steps_taken, read, project.pk, on_threads=on_threads) < count
    assert await database.read(steps_taken, feedback_columns.has_values, project.pk, TONE) < count


@pytest.mark.parametrize("text", ["", "1", "a_b", "1_2_nan", "1_2_1.2.3", f"{10**30}_1", "1_2_3_4"])
def test_a_cursor_that_was_not_given_is_refused(text):
    with pytest.raises(Invalid):
        Cursor.parse(text)
