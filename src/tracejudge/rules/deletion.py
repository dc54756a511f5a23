"""Deleting by trace, thread, metadata value or project, in steps that let ingest in between.

Each call returns when all is gone. One that was cut short is finished by making it again.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tracejudge.alerts import editing as alerts
from tracejudge.domain.filters.tree import Scalar
from tracejudge.domain.links import Links
from tracejudge.store import bulk
from tracejudge.store.charts import blocks
from tracejudge.store.database import Database
from tracejudge.store.deletion import deletion, example_copies
from tracejudge.store.deletion import deletion_targets as targets
from tracejudge.store.deletion.deletion import Removed, Thread
from tracejudge.store.deletion.example_copies import Copy
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.tracing import projects, rejections


@dataclass
class Report:
    traces: int = 0
    runs: int = 0
    copies: dict[str, Copy] = field(default_factory=dict)
    """By example id. They are left in their datasets."""

    def count(self, removed: Removed) -> None:
        self.traces += removed.traces
        self.runs += removed.runs


async def delete_traces(database: Database, project_id: str | None, ids: Collection[str]) -> Report:
    job = await _Job.within(database, project_id)
    for chunk in bulk.chunks(dict.fromkeys(ids)):
        before = job.report.traces
        await job.erase(chunk)
        if job.report.traces - before < len(chunk):  # some may have expired
            await job.erase_feedback(targets.feedback_of_traces(job.project_pk, chunk))
    return await job.finish()


async def delete_threads(database: Database, project_id: str, ids: Collection[str]) -> Report:
    project = await database.read(projects.get, project_id)
    job = _Job(database, project.pk, threads={(project.pk, id) for id in ids})
    await job.erase_all(targets.of_threads(project.pk, ids))
    return await job.finish()


async def delete_by_metadata(
    database: Database, project_id: str | None, pairs: Mapping[str, Scalar]
) -> Report:
    """Each trace in which some run has any of the pairs."""
    job = await _Job.within(database, project_id)
    for key, value in pairs.items():
        await job.erase_all(targets.with_metadata(job.project_pk, key, value))
    return await job.finish()


async def delete_project(database: Database, links: Links, project_id: str) -> Report:
    """With its rules and alerts. The evaluators stay, since other projects may use them."""
    project = await database.read(projects.get, project_id)
    job = _Job(database, project.pk)
    await database.write(targets.pause_rules, project)
    # First, or runs that vanish would fire them.
    await database.write(alerts.delete_all, links, project.id)
    await job.erase_all(targets.of_project(project.pk))
    await job.erase_feedback(targets.feedback_of_project(project.pk))
    job.report.count(await database.write(targets.remove_project, project))
    # Nothing is left of its own to mend.
    job.threads = {(owner, id) for owner, id in job.threads if owner != project.pk}
    return await job.finish()


@dataclass
class _Job:
    database: Database
    project_pk: int | None
    threads: set[Thread] = field(default_factory=set)
    report: Report = field(default_factory=Report)

    @classmethod
    async def within(cls, database: Database, project_id: str | None) -> "_Job":
        project = await database.read(projects.get, project_id) if project_id else None
        return cls(database, project.pk if project else None)

    async def erase_all(self, which: Condition) -> None:
        while trace_ids := await self.database.read(targets.some_traces, which):
            await self.erase(trace_ids)

    async def erase(self, trace_ids: list[str]) -> None:
        for step in await self.database.read(deletion.into_steps, trace_ids):
            for copy in await self.database.read(example_copies.of_traces, self.project_pk, step):
                self.report.copies.setdefault(copy.example_id, copy)
            removed = await self.database.write(deletion.erase, self.project_pk, step)
            self.report.count(removed)
            self.threads |= removed.threads

    async def erase_feedback(self, which: Condition) -> None:
        while pks := await self.database.read(targets.some_feedback, which):
            await self.database.write(deletion.remove_feedback, pks)

    async def finish(self) -> Report:
        # Not sooner, or a thread would be judged again with turns that were about to go.
        by_project = defaultdict(list)
        for project_pk, thread_id in self.threads:
            by_project[project_pk].append(thread_id)
        for project_pk, thread_ids in by_project.items():
            for chunk in bulk.chunks(thread_ids, deletion.RUNS_AT_ONCE):
                await self.database.write(deletion.mend_threads, project_pk, chunk)
        await self.database.write(blocks.drop_stale_counts)
        await self.database.write(rejections.forget)
        await self.database.purge_log()
        return self.report
