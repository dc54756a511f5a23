"""What a deletion reaches: the traces and feedback that it names, or a whole project."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.filters import And, Compare
from tracejudge.domain.filters.tree import Scalar
from tracejudge.domain.projects import Project
from tracejudge.store import bulk, schema, timers
from tracejudge.store.charts import blocks
from tracejudge.store.deletion import deletion, retention
from tracejudge.store.deletion.deletion import in_project
from tracejudge.store.filter_sql import entries
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.judging import backfills, rules
from tracejudge.store.schema import feedback, run_metadata, runs


def of_project(project_pk: int) -> Condition:
    return runs.c.project_pk == project_pk


def of_threads(project_pk: int, ids: Collection[str]) -> Condition:
    return of_project(project_pk) & runs.c.thread_id.in_(ids)


def with_metadata(project_pk: int | None, key: str, value: Scalar) -> Condition:
    """Compared as a filter would. It is a join, so that finding a few does not list them all."""
    pair = And((Compare("eq", "metadata_key", key), Compare("eq", "metadata_value", value)))
    return sa.and_(
        run_metadata.c.digest.in_(entries.digests(pair)),
        entries.describes_metadata(run_metadata, pair),
        run_metadata.c.run_pk == runs.c.pk,
        in_project(runs, project_pk),
    )


def some_traces(connection: Connection, which: Condition) -> list[str]:
    """Some of the traces that have such a run."""
    query = sa.select(runs.c.trace_id).where(which).limit(bulk.CHUNK)
    return list(dict.fromkeys(connection.scalars(query).all()))


def some_feedback(connection: Connection, which: Condition) -> list[int]:
    query = sa.select(feedback.c.pk).where(which).limit(bulk.CHUNK)
    return list(connection.scalars(query).all())


def feedback_of_project(project_pk: int) -> Condition:
    return feedback.c.project_pk == project_pk


def feedback_of_traces(project_pk: int | None, trace_ids: Collection[str]) -> Condition:
    """No index serves this. It is for answers that have outlived their expired traces."""
    return feedback.c.trace_id.in_(trace_ids) & in_project(feedback, project_pk)


def pause_rules(connection: Connection, project: Project) -> None:
    """So that nothing more is sent to a judge while the project is being deleted."""
    of_it = schema.rules.c.project_pk == project.pk
    connection.execute(schema.rules.update().where(of_it).values(enabled=False))


def remove_project(connection: Connection, project: Project) -> deletion.Removed:
    """The last step. It also takes whatever has arrived since the steps before."""
    itself = schema.projects.c.pk == project.pk
    connection.execute(sa.select(schema.projects.c.pk).where(itself).with_for_update())
    late_runs = late_traces = 0
    while trace_ids := some_traces(connection, of_project(project.pk)):
        late = deletion.erase(connection, project.pk, trace_ids)
        late_runs, late_traces = late_runs + late.runs, late_traces + late.traces
    for rule in rules.of_both_kinds(connection, project_id=project.id):
        scans = backfills.of_rules(connection, [rule.pk])
        timers.cancel(connection, backfills.TIMER, [backfill.id for backfill in scans])
        rules.delete(connection, rule.id)
    for table in (feedback, schema.changes):
        connection.execute(table.delete().where(table.c.project_pk == project.pk))
    blocks.drop_stale_counts(connection)
    timers.cancel(connection, retention.TIMER, [project.id])
    connection.execute(schema.projects.delete().where(itself))
    return deletion.Removed(late_runs, late_traces, set())
