"""Which traces have expired. Age is by our own clock, from a trace's last write."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.projects import Project
from tracejudge.store import bulk, schema, timers
from tracejudge.store.bulk import AnySelect
from tracejudge.store.deletion import deletion
from tracejudge.store.judging import covering
from tracejudge.store.schema import backfills, changes, evaluations, feedback, rules, runs
from tracejudge.store.tracing import projects, trees
from tracejudge.store.tracing import runs as run_store
from tracejudge.store.tracing.ingest import NO_PROJECT
from tracejudge.store.tracing.runs import Position

TIMER = "retention"
_FEEDBACK_AT_ONCE = 50 * bulk.CHUNK


class Stretch(NamedTuple):
    steps: list[list[str]]
    """Expired traces, in groups to remove together."""
    reached: Position | None
    """None at the end of the project."""


def turn_on(connection: Connection, project_id: str, base_days: int, extended_days: int) -> Project:
    timers.set_for(connection, TIMER, {project_id: clock.now()})
    return projects.update(
        connection, project_id, base_retention_days=base_days, extended_retention_days=extended_days
    )


def turn_off(connection: Connection, project_id: str) -> Project:
    timers.cancel(connection, TIMER, [project_id])
    return projects.update(
        connection, project_id, base_retention_days=None, extended_retention_days=None
    )


def for_strays(connection: Connection) -> Project | None:
    """Stands for `NO_PROJECT`. What is there may be any project's, so the longest periods hold."""
    base, extended = schema.projects.c["base_retention_days", "extended_retention_days"]
    keeping_for_ever = sa.func.count() - sa.func.count(base)
    query = sa.select(keeping_for_ever, sa.func.max(base), sa.func.max(extended))
    is_off, *periods = connection.execute(query).one()
    return (
        None if is_off else Project(NO_PROJECT, "", "", None, None, None, 0, None, None, *periods)
    )


def scan(connection: Connection, project: Project, after: Position | None) -> Stretch:
    query = sa.select(*runs.c["trace_id", "start_time", "pk"]).where(
        runs.c.project_pk == project.pk, _is_old(project)
    )
    query = run_store.in_time_order(query, runs, after, oldest_first=True).limit(bulk.CHUNK)
    rows = connection.execute(query).all()
    due = _expired(connection, project, list(dict.fromkeys(row.trace_id for row in rows)))
    reached = Position(*rows[-1][1:]) if len(rows) == bulk.CHUNK else None
    return Stretch(deletion.into_steps(connection, due), reached)


def remove_expired(connection: Connection, project_pk: int, trace_ids: Collection[str]) -> None:
    """Looks again first: the setting may have changed, or work come, since the scan."""
    if project := _as_it_stands(connection, project_pk):
        locked = deletion.lock_runs(connection, project_pk, trace_ids)
        due = set(_expired(connection, project, trace_ids))
        deletion.expire(connection, project_pk, [run for run in locked if run.trace_id in due])


def outlived_feedback(connection: Connection, project_pk: int) -> list[int]:
    """Some of the feedback whose run or thread is gone, and that is past the extended period."""
    query = _outlived(connection, project_pk).limit(_FEEDBACK_AT_ONCE)
    return list(connection.scalars(query).all())


def remove_outlived(connection: Connection, project_pk: int, pks: Collection[int]) -> None:
    still = connection.scalars(_outlived(connection, project_pk).where(feedback.c.pk.in_(pks)))
    deletion.remove_feedback(connection, still.all())


def _as_it_stands(connection: Connection, project_pk: int) -> Project | None:
    if project_pk == NO_PROJECT:
        return for_strays(connection)
    return projects.by_pk(connection, {project_pk}).get(project_pk)


def _cutoff(days: int | None) -> clock.Micros:
    """With retention off, nothing is older than this."""
    return 0 if days is None else clock.now() - days * clock.DAY


def _is_old(project: Project) -> sa.ColumnElement[bool]:
    # Feedback that came ahead of its run may have known only the run's id.
    marks = schema.extended_traces.c.trace_id
    is_extended = sa.exists().where(marks.in_([runs.c.trace_id, runs.c.id]))
    return (runs.c.received_at < _cutoff(project.base_retention_days)) & (
        (runs.c.received_at < _cutoff(project.extended_retention_days)) | ~is_extended
    )


def _outlived(connection: Connection, project_pk: int) -> AnySelect:
    project = _as_it_stands(connection, project_pk)
    cutoff = _cutoff(project.extended_retention_days if project else None)
    if project_pk == NO_PROJECT:
        names_nothing = feedback.c.project_pk.is_(None) & feedback.c.run_id.is_(None)
        return sa.select(feedback.c.pk).where(names_nothing, feedback.c.modified_at < cutoff)
    in_thread = (runs.c.project_pk == project_pk) & (runs.c.thread_id == feedback.c.thread_id)
    return sa.select(feedback.c.pk).where(
        feedback.c.project_pk == project_pk,
        feedback.c.subject_start < cutoff,
        feedback.c.modified_at < cutoff,
        feedback.c.run_id.is_not(None) | feedback.c.thread_id.is_not(None),
        ~sa.exists().where(runs.c.id == feedback.c.run_id),
        ~sa.exists().where(in_thread),
    )


def _expired(connection: Connection, project: Project, trace_ids: Collection[str]) -> list[str]:
    members = sa.select(runs.c.trace_id).where(
        runs.c.trace_id.in_(trace_ids), deletion.in_project(runs, project.pk)
    )
    reasons = [~_is_old(project), *_pending_work(connection, project)]
    if project.pk == NO_PROJECT:  # a patch goes with the rest of its trace, if there is any
        rest = runs.alias("rest")
        is_placed = rest.c.project_pk != NO_PROJECT
        reasons.append(sa.exists().where(rest.c.trace_id == runs.c.trace_id, is_placed))
    waiting = (
        sa.select(changes.c.trace_id).where(changes.c.trace_id.in_(trace_ids)),
        sa.select(evaluations.c.trace_id).where(evaluations.c.trace_id.in_(trace_ids), _is_queued),
        sa.select(schema.timers.c.key).where(
            schema.timers.c.kind == trees.ORPHAN_TIMER, schema.timers.c.key.in_(trace_ids)
        ),
    )
    kept = set(connection.scalars(members.where(sa.or_(*reasons)).union(*waiting)).all())
    return [trace_id for trace_id in trace_ids if trace_id not in kept]


_is_queued = evaluations.c.status == "queued"


def _pending_work(connection: Connection, project: Project) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions on a run: work on its thread, or a backfill, has yet to read it."""
    turn = runs.alias("turn")
    yield sa.exists().where(
        evaluations.c.subject == runs.c.thread_id,
        evaluations.c.project_pk == project.pk,
        _is_queued,
    )
    changed = sa.select(changes.c.trace_id).where(changes.c.project_pk == project.pk)
    yield runs.c.thread_id.in_(sa.select(turn.c.thread_id).where(turn.c.trace_id.in_(changed)))

    scans = sa.select(backfills.c.since, backfills.c.cursor_time).join_from(backfills, rules)
    scans = scans.where(
        covering.covers(project), backfills.c.status == "running", ~backfills.c.scanned_all
    )
    for since, reached in connection.execute(scans).all():
        ahead = since, clock.LATEST if reached is None else reached
        yield runs.c.start_time.between(*ahead)
        # A thread is judged when the scan comes to its last turn, with all the earlier ones.
        yield sa.exists().where(
            turn.c.project_pk == project.pk,
            turn.c.thread_id == runs.c.thread_id,
            turn.c.start_time.between(*ahead),
        )
