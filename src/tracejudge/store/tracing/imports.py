"""Storing runs from a file: only what is new, and never at the expense of another project.

A run keeps its id if it can. If another project has its trace, the copy here gets ids of its own,
which follow from the first ones and the project's, so that a second import finds them again.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import replace
from sqlalchemy import Connection

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.clock import Micros
from tracejudge.domain.projects import Project
from tracejudge.domain.runs import RunWrite
from tracejudge.store import bulk
from tracejudge.store.alerts import alert_series
from tracejudge.store.bulk import AnyRow
from tracejudge.store.deletion import erased
from tracejudge.store.schema import runs
from tracejudge.store.tracing import changes, projects, trees
from tracejudge.store.tracing.ingest import NO_PROJECT, store_batch

_ids: sa.BindParameter[list[str]] = sa.bindparam("ids", expanding=True)
_RUNS = sa.select(
    *runs.c["id", "project_pk", "posted", "patched", "end_time", "received_at"]
).where(runs.c.id.in_(_ids))
_TRACES = sa.select(runs.c.trace_id, runs.c.project_pk).where(runs.c.trace_id.in_(_ids)).distinct()


class Stored(NamedTuple):
    project: Project
    added: int
    known: int
    """Runs that were there already."""
    rootless: Sequence[str]
    """Traces whose root may be further on in the file."""
    refused: Sequence[Rejection]


def store(
    connection: Connection, batch: Batch, project_name: str, began: Micros, *, is_live: bool
) -> Stored:
    bulk.take_turns(connection, "import")
    pk = projects.pk_for_runs(connection, None, project_name)
    project = projects.by_pk(connection, {pk})[pk]
    wanted, barred = _less_erased(connection, batch.runs, project)
    writes, stored = _placed(connection, wanted, project)
    new_ids = {old.id: new.id for old, new in zip(wanted, writes, strict=True)}

    news, finished = [], set()
    for write in writes:
        is_repeat = write.posted and write.id in finished
        if not is_repeat and _is_news(write, stored.get(write.id), pk, began):
            news.append(write)
            if write.posted and write.end_time is not None:
                finished.add(write.id)
    written = {write.id for write in news}
    attachments = [replace(item, run_id=new_ids.get(item.run_id, "")) for item in batch.attachments]
    kept = Batch(news, [item for item in attachments if item.run_id in written])
    refused = store_batch(connection, kept, is_live=is_live)
    had_finished = {id for id, row in stored.items() if row.posted and row.end_time is not None}
    alert_series.note_imported(connection, written - had_finished)

    posts = [write.id for write in writes if write.posted]
    added = len({id for id in posts if id in written and not (id in stored and stored[id].posted)})
    rootless = [
        trace_id
        for chunk in bulk.chunks(_traces_of(connection, writes, pk))
        for trace_id in trees.reconcile(connection, chunk)
    ]
    known = len(posts) - added
    return Stored(project, max(0, added - len(refused)), known, rootless, refused + barred)


def adopt_orphans(connection: Connection, trace_ids: Collection[str], *, is_live: bool) -> None:
    """The file has ended, so there is no reason to wait for these traces' roots."""
    promoted = trees.promote_at_once(connection, trace_ids)
    trees.reconcile(connection, {trace_id for _, trace_id in promoted})
    if is_live:
        changes.append(connection, promoted)


def _is_news(write: RunWrite, row: AnyRow | None, project_pk: int, began: Micros) -> bool:
    if row is None or row.project_pk == NO_PROJECT:
        return True
    if row.project_pk != project_pk:
        return False
    if row.end_time is None and write.end_time is not None:
        return True
    if write.posted:
        return not row.posted
    # One file may patch a run several times.
    return bool(not row.patched or row.received_at >= began)


def _less_erased(
    connection: Connection, writes: list[RunWrite], project: Project
) -> tuple[list[RunWrite], list[Rejection]]:
    def names(write: RunWrite) -> Iterator[str]:
        for id in (write.id, *_trace_names(write)):
            yield from (id, _copy_of(project, id))

    gone = erased.among(connection, project.pk, (id for write in writes for id in names(write)))
    barred = {write.id for write in writes if gone and not gone.isdisjoint(names(write))}
    reason = "Runs that were deleted from this project are not imported again."
    return [w for w in writes if w.id not in barred], [Rejection(id, reason) for id in barred]


def _copy_of(project: Project, id: str) -> str:
    mask = zlib.crc32(project.id.encode()) or 1
    return f"{int(id[:8], 16) ^ mask:08x}{id[8:]}"


def _placed(
    connection: Connection, writes: list[RunWrite], project: Project
) -> tuple[list[RunWrite], dict[str, AnyRow]]:
    """The writes under the ids that they have in this project, and what is stored under those."""
    copy_of = partial(_copy_of, project)
    traces = {write.trace_id for write in writes if write.trace_id}
    loose = {id for write in writes if not write.trace_id for id in _trace_names(write)}
    stored = _runs(connection, {write.id for write in writes} | loose | set(map(copy_of, loose)))
    homes = _rows(connection, _TRACES, traces | set(map(copy_of, traces | loose)) | loose)
    here: set[str] = set()
    elsewhere: set[str] = set()
    for id, pk in (*homes, *((row.id, row.project_pk) for row in stored.values())):
        if pk != NO_PROJECT:
            (here if pk == project.pk else elsewhere).add(id)

    copied: set[str] = set()
    for write in writes:
        names = _trace_names(write)
        is_taken = write.id in elsewhere or not elsewhere.isdisjoint(names)
        if (is_taken and here.isdisjoint(names)) or not here.isdisjoint(map(copy_of, names)):
            copied.update(names)

    placed = []
    for write in writes:
        write = replace(write, project_id=project.id, project_name=project.name)
        if copied and (write.id in copied or not copied.isdisjoint(_trace_names(write))):
            copied.add(write.id)
            write.id = copy_of(write.id)
            write.trace_id = write.trace_id and copy_of(write.trace_id)
            write.parent_id = write.parent_id and copy_of(write.parent_id)
        placed.append(write)
    if copied:
        stored |= _runs(connection, {write.id for write in placed})
    return placed, stored


def _trace_names(write: RunWrite) -> tuple[str, ...]:
    """The ids that its trace is known by: the trace's own, or else the run's and its parent's."""
    if write.trace_id:
        return (write.trace_id,)
    return (write.id, write.parent_id) if write.parent_id else (write.id,)


def _traces_of(connection: Connection, writes: list[RunWrite], project_pk: int) -> set[str]:
    query = sa.select(runs.c.trace_id, runs.c.project_pk).where(runs.c.id.in_(_ids))
    derived = _rows(connection, query, [write.id for write in writes if not write.trace_id])
    named = {write.trace_id for write in writes if write.trace_id}
    return named | {trace_id for trace_id, pk in derived if pk == project_pk}


def _runs(connection: Connection, ids: Iterable[str]) -> dict[str, AnyRow]:
    return {row.id: row for row in _rows(connection, _RUNS, ids)}


def _rows(connection: Connection, query: bulk.AnySelect, ids: Iterable[str]) -> list[AnyRow]:
    return [
        row for chunk in bulk.chunks(ids) for row in connection.execute(query, {"ids": chunk}).all()
    ]
