import uuid

from tracejudge.domain import clock
from tracejudge.domain.batches import Batch
from tracejudge.domain.runs import RunWrite
from tracejudge.store.browsing import project_activity
from tracejudge.store.tracing import ingest, projects


def run(project, days_ago, seconds, **fields):
    start, id = clock.now() - round(days_ago * clock.DAY), str(uuid.uuid4())
    end = seconds and start + seconds * clock.SECOND
    fields = {"id": id, "trace_id": id, "start_time": start, "end_time": end} | fields
    return RunWrite(posted=True, project_name=project, **fields)


async def test_projects_come_by_their_latest_run_with_a_week_of_activity(database):
    root = run("busy", 0.1, 1)
    runs = [
        run("stale", 30, 1),
        root,
        run("busy", 0.1, 50, parent_id=root.id, trace_id=root.id, error="a child's"),
        run("busy", 0.2, None),
        run("busy", 1.5, 2, error="failed"),
        run("busy", 6.5, 4),
        run("busy", 7.5, 9),
    ]
    await database.write(ingest.store_batch, Batch(runs=runs))
    await database.write(projects.create, "100%_new")
    await database.write(projects.create, "an experiment", dataset_id=str(uuid.uuid4()))

    new, busy, stale = await database.read(project_activity.most_recent, "", 10, 0)

    assert (new.project.name, new.last_run_at, new.error_rate) == ("100%_new", None, None)
    assert busy.last_run_at >= root.start_time
    assert busy.daily_runs == [1, 0, 0, 0, 0, 1, 3]
    assert (busy.error_rate, busy.median_latency) == (0.25, 3 * clock.SECOND)
    assert stale.daily_runs == [0] * 7
    assert await database.read(project_activity.most_recent, "%_NEW", 10, 0) == [new]
    assert await database.read(project_activity.most_recent, "", 1, 2) == [stale]
