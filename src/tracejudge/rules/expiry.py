"""The timer job that removes expired traces, a few at a time, between ingest's writes."""

from tracejudge.domain import clock
from tracejudge.domain.projects import Project
from tracejudge.store import bulk
from tracejudge.store.charts import blocks
from tracejudge.store.database import Database
from tracejudge.store.deletion import retention, strays
from tracejudge.store.tracing import projects, rejections

EVERY = clock.HOUR


async def sweep(database: Database, project_ids: list[str]) -> dict[str, clock.Micros]:
    found = await database.read(projects.search, ids=project_ids) if project_ids else []
    keeping = [project for project in found if project.base_retention_days is not None]
    if not keeping:
        return {}
    shortest = min(project.base_retention_days or 0 for project in keeping)
    removed = [await database.write(rejections.forget, clock.now() - shortest * clock.DAY)]
    no_project = await database.read(retention.for_strays)
    for project in filter(None, [*keeping, no_project]):
        removed += [
            await _remove_traces(database, project),
            await _remove_feedback(database, project),
        ]
    while no_project and (empty_runs := await database.read(strays.find)):
        await database.write(strays.adopt, empty_runs)
    if any(removed):
        await database.write(blocks.drop_stale_counts)
        await database.purge_log()
    return {project.id: clock.now() + EVERY for project in keeping}


async def _remove_traces(database: Database, project: Project) -> bool:
    """Returns whether any had expired."""
    position, found_any = None, False
    while True:
        steps, position = await database.read(retention.scan, project, position)
        for trace_ids in steps:
            await database.write(retention.remove_expired, project.pk, trace_ids)
            found_any = True
        if position is None:
            return found_any


async def _remove_feedback(database: Database, project: Project) -> bool:
    """Returns whether any had outlived its trace for long enough."""
    found_any = False
    while outlived := await database.read(retention.outlived_feedback, project.pk):
        for pks in bulk.chunks(outlived):
            await database.write(retention.remove_outlived, project.pk, pks)
        found_any = True
    return found_any
