"""Removing traces together with all that was derived from their text.

A table that gains a run, trace or thread column needs a line here. Deleting an evaluation also
takes away its lease, so a judge that is at work on it records nothing.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.clock import Micros
from tracejudge.domain.rules import NO_VERSION
from tracejudge.store import bulk, schema, timers
from tracejudge.store.bulk import AnyRow
from tracejudge.store.charts import blocks
from tracejudge.store.deletion import erased, quoting
from tracejudge.store.deliveries import deliveries
from tracejudge.store.judging import automation_log
from tracejudge.store.learning import labelled_states
from tracejudge.store.review import review_items
from tracejudge.store.schema import evaluations, feedback, runs
from tracejudge.store.tracing import changes, threads, trees
from tracejudge.store.tracing.ingest import NO_PROJECT

RUNS_AT_ONCE = 250
"""Ingest waits for one step at most. A trace is never split, so that no retry finds half of it."""

Thread: TypeAlias = tuple[int, str]
"""A project pk and a thread id."""

_OF_RUNS = (
    schema.run_payloads.c.run_pk,
    schema.run_metadata.c.run_pk,
    schema.run_tags.c.run_pk,
    schema.alerts.imported_runs.c.run_pk,
    runs.c.pk,
)
_OF_TRACES = (evaluations, schema.changes)
_EXPIRED_REASON = "The reason was removed when some of what was judged expired."


class Removed(NamedTuple):
    runs: int
    traces: int
    threads: set[Thread]


def in_project(table: sa.Table, project_pk: int | None) -> sa.ColumnElement[bool]:
    """A trace can span projects. A patch that waits for its post may be in none yet."""
    return sa.true() if project_pk is None else table.c.project_pk.in_([project_pk, NO_PROJECT])


def into_steps(connection: Connection, trace_ids: Collection[str]) -> list[list[str]]:
    """The traces, in groups that are each quick to remove."""
    query = sa.select(runs.c.trace_id, sa.func.count()).where(runs.c.trace_id.in_(trace_ids))
    sizes = dict(connection.execute(query.group_by(runs.c.trace_id)).all())
    steps: list[list[str]] = []
    room = 0
    for trace_id in trace_ids:
        if room <= 0:
            steps.append([])
            room = RUNS_AT_ONCE
        steps[-1].append(trace_id)
        room -= sizes.get(trace_id, 1)
    return steps


def lock_runs(
    connection: Connection, project_pk: int | None, trace_ids: Collection[str]
) -> Sequence[AnyRow]:
    columns = runs.c["pk", "id", "project_pk", "trace_id", "thread_id", "finished_at", "posted"]
    query = sa.select(*columns).where(runs.c.trace_id.in_(trace_ids), in_project(runs, project_pk))
    return connection.execute(query.order_by(runs.c.id).with_for_update()).all()


def erase(connection: Connection, project_pk: int | None, trace_ids: Collection[str]) -> Removed:
    """With no project, from all of them."""
    removed: list[AnyRow] = []
    touched: set[Thread] = set()
    # On PostgreSQL, a run that ingest was rewriting is only seen by a second look.
    while found := lock_runs(connection, project_pk, trace_ids):
        touched |= _erase_quotes(connection, found)
        _remove_runs(connection, project_pk, found)
        _delete_where_in(connection, feedback.c.run_id, [run.id for run in found])
        removed += found
    erased.note(connection, removed)
    since = _first_finished(removed)
    _delete_where_in(connection, evaluations.c.pk, _having_seen(connection, _EVALUATIONS, since))
    remove_feedback(connection, _having_seen(connection, _FEEDBACK, since))
    _remove_leftovers(connection, trace_ids)
    touched |= {(run.project_pk, run.thread_id) for run in removed if run.thread_id}
    return Removed(len(removed), len({run.trace_id for run in removed}), touched)


def expire(connection: Connection, project_pk: int, locked: Sequence[AnyRow]) -> None:
    """Like `erase`, but evaluators' answers stay for the charts, less anything written on them."""
    quotes = _forget_above(connection, locked)
    _remove_runs(connection, project_pk, locked)
    for run_ids in bulk.chunks(run.id for run in locked):
        on_runs = feedback.c.run_id.in_(run_ids)
        connection.execute(feedback.delete().where(on_runs, feedback.c.evaluation_pk.is_(None)))
        notes = feedback.c["comment", "correction", "extra"]
        annotated = feedback.update().where(on_runs, sa.func.coalesce(*notes).is_not(None))
        connection.execute(annotated.values(comment=None, correction=None, extra=None))
    reason = sa.case((evaluations.c.reason.is_not(None), _EXPIRED_REASON))
    on_threads = _having_seen(connection, _EVALUATIONS, _first_finished(locked))
    for pks in bulk.chunks([*on_threads, *(quote.evaluation_pk for quote in quotes)]):
        having_seen = evaluations.update().where(evaluations.c.pk.in_(pks))
        connection.execute(having_seen.values(state=None, reason=reason))
    in_thread = (runs.c.project_pk == project_pk) & (runs.c.thread_id == feedback.c.thread_id)
    connection.execute(
        feedback.delete().where(
            feedback.c.project_pk == project_pk,
            feedback.c.thread_id.in_({run.thread_id for run in locked if run.thread_id}),
            feedback.c.evaluation_pk.is_(None),
            ~sa.exists().where(in_thread),
        )
    )
    _remove_leftovers(connection, {run.trace_id for run in locked})


def mend_threads(connection: Connection, project_pk: int, ids: Collection[str]) -> None:
    """After turns were erased. What remains of a thread is judged as it now stands."""
    remaining = threads.turns_of(connection, project_pk, ids, with_payload=False)
    gone = set(ids) - remaining.keys()
    of_project = feedback.c.project_pk == project_pk
    connection.execute(feedback.delete().where(of_project, feedback.c.thread_id.in_(gone)))
    connection.execute(
        evaluations.delete().where(
            evaluations.c.subject.in_(gone), evaluations.c.project_pk == project_pk, _is_on_thread
        )
    )
    answers = (
        sa.select(*feedback.c["thread_id", "evaluator_pk", "evaluation_pk"])
        .where(of_project, feedback.c.thread_id.in_(remaining), feedback.c.revision > 0)
        .order_by(*feedback.c["revision", "version_pk", "evaluation_pk"])
    )
    latest = {tuple(judged): pk for *judged, pk in connection.execute(answers)}
    for pks in bulk.chunks(latest.values()):
        standing = feedback.c.thread_id.in_(remaining) & feedback.c.evaluation_pk.in_(pks)
        connection.execute(feedback.update().where(of_project, standing).values(superseded=False))
    changes.append(connection, [(project_pk, turns[-1].trace_id) for turns in remaining.values()])


def remove_feedback(connection: Connection, pks: Iterable[int]) -> None:
    _delete_where_in(connection, feedback.c.pk, pks)


def _delete_where_in(connection: Connection, column: sa.Column[Any], values: Iterable[Any]) -> None:
    for chunk in bulk.chunks(values):
        connection.execute(sa.delete(column.table).where(column.in_(chunk)))


def _remove_runs(connection: Connection, project_pk: int | None, found: Sequence[AnyRow]) -> None:
    automation_log.keep_with_threads(connection, found)
    for table in _OF_TRACES:
        of_traces = table.c.trace_id.in_({run.trace_id for run in found})
        connection.execute(table.delete().where(of_traces, in_project(table, project_pk)))
    for column in _OF_RUNS:
        _delete_where_in(connection, column, [run.pk for run in found])
    _delete_where_in(connection, schema.attachments.c.run_id, [run.id for run in found])
    early_marks = [run.id for run in found if run.id != run.trace_id]
    _delete_where_in(connection, schema.extended_traces.c.trace_id, early_marks)
    deliveries.remove_of_traces(connection, project_pk, {run.trace_id for run in found})
    review_items.forget(connection, found)
    labelled_states.forget(connection, found)


def _forget_above(connection: Connection, leaving: Sequence[AnyRow]) -> list[quoting.Quote]:
    """Drops other projects' labelled states of these runs, and returns their evaluations'."""
    above = quoting.runs_above(connection, [run for run in leaving if run.posted])
    labelled_states.forget(connection, above)
    return quoting.quotes(connection, above)


def _erase_quotes(connection: Connection, leaving: Sequence[AnyRow]) -> set[Thread]:
    """What remains in the other projects is judged again. Returns the threads to mend."""
    quotes = _forget_above(connection, leaving)
    for pk, run in quotes:
        on_it = feedback.c.run_id == run.id
        if run.thread_id:
            on_it |= (feedback.c.project_pk == run.project_pk) & (
                feedback.c.thread_id == run.thread_id
            )
        connection.execute(evaluations.delete().where(evaluations.c.pk == pk))
        connection.execute(feedback.delete().where(on_it, feedback.c.evaluation_pk == pk))
    changes.append(connection, [(run.project_pk, run.trace_id) for _, run in quotes])
    return {(run.project_pk, run.thread_id) for _, run in quotes if run.thread_id}


def _remove_leftovers(connection: Connection, trace_ids: Collection[str]) -> None:
    """What came ahead of its run, or is about the trace as a whole, once no project has any of it.

    A root run's id is often its trace's.
    """
    alive = sa.select(runs.c.trace_id).where(runs.c.trace_id.in_(trace_ids))
    alive_ids = sa.select(runs.c.id).where(runs.c.id.in_(trace_ids))
    gone = set(trace_ids) - set(connection.scalars(alive.union(alive_ids)))
    for column in (feedback.c.trace_id, feedback.c.run_id):
        is_early = feedback.c.subject_start.is_(None)
        connection.execute(feedback.delete().where(column.in_(gone), is_early))
    has_no_project = feedback.c.project_pk.is_(None)
    connection.execute(feedback.delete().where(feedback.c.trace_id.in_(gone), has_no_project))
    _delete_where_in(connection, schema.attachments.c.run_id, gone)
    _delete_where_in(connection, schema.extended_traces.c.trace_id, gone)
    timers.cancel(connection, trees.ORPHAN_TIMER, gone)
    blocks.drop_stale_counts(connection)


def _first_finished(found: Iterable[AnyRow]) -> dict[Thread, Micros]:
    """For each thread, the moment from which a state could hold one of these runs."""
    since: dict[Thread, Micros] = {}
    for run in found:
        if run.thread_id and run.finished_at:
            thread = run.project_pk, run.thread_id
            since[thread] = min(run.finished_at, since.get(thread, run.finished_at))
    return since


_is_on_thread = evaluations.c.revision > 0

# Both give the pk, the project, the thread, and the moment as of which the row saw the thread.
_EVALUATIONS = sa.select(*evaluations.c["pk", "project_pk", "subject", "revision"]).where(
    _is_on_thread,
    # An automation's entries hold no text, and keep it from acting twice.
    evaluations.c.version_pk != NO_VERSION,
)
_FEEDBACK = sa.select(
    *feedback.c["pk", "project_pk", "thread_id"],
    sa.func.coalesce(feedback.c.revision, feedback.c.modified_at),
)


def _having_seen(
    connection: Connection, query: bulk.AnySelect, since: Mapping[Thread, Micros]
) -> list[int]:
    """The pks of the rows that saw their thread at or after its moment in `since`."""
    _, project, thread, _ = query.selected_columns
    pks = []
    for chunk in bulk.chunks(since):
        project_pks, ids = map(set, zip(*chunk, strict=True))
        rows = connection.execute(query.where(project.in_(project_pks), thread.in_(ids))).all()
        pks += [pk for pk, owner, id, at in rows if at >= since.get((owner, id), math.inf)]
    return pks
