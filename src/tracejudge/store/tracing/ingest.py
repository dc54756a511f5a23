"""Storing a batch: runs merged with what is there, their attachments, feedback and rejections."""

from collections.abc import Iterable
from functools import cache, partial, reduce
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, sampling
from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.jsontext import dump_optional, load_optional
from tracejudge.domain.runs import DEFAULT_PROJECT, Attachment, RunWrite, merge, thread_of, usage_of
from tracejudge.store import bulk, metadata, schema
from tracejudge.store.bulk import AnyRow
from tracejudge.store.lists import is_among
from tracejudge.store.metadata import storable
from tracejudge.store.schema import run_metadata, run_payloads, run_tags, runs
from tracejudge.store.tracing import changes, feedback, projects, rejections, trace_sizes

NO_PROJECT = 0
"""Where a patch that names no project waits for its post."""

MAX_TAG_LENGTH = 500

# Fields that get a stand-in until a write gives them. Each has a bit in `runs.unsaid`.
_STAND_INS = {"trace_id": 1, "name": 2, "run_type": 4, "start_time": 8}
_PAYLOAD_JSON = ("tags", "metadata", "inputs", "outputs", "extra", "events", "serialized")
_DELETIONS = [
    sa.delete(key.table).where(is_among(key, "pks"))
    for key in (runs.c.pk, run_payloads.c.run_pk, run_metadata.c.run_pk, run_tags.c.run_pk)
]


class _Stored(NamedTuple):
    row: AnyRow
    write: RunWrite


def store_batch(connection: Connection, batch: Batch, *, is_live: bool = True) -> list[Rejection]:
    """The rules hear only of a live batch. The trees of any other are its sender's to mend.

    Returns the runs that there was no room for.
    """
    refused: dict[str, Rejection] = {}
    by_run: dict[str, list[RunWrite]] = {}
    for write in batch.runs:
        by_run.setdefault(write.id, []).append(write)
    for chunk in bulk.chunks(by_run.items()):
        touched, excess = _store_runs(connection, dict(chunk))
        refused |= excess
        if is_live:
            changes.append(connection, touched)
    _store_attachments(connection, (a for a in batch.attachments if a.run_id not in refused))
    feedback.save(connection, batch.feedback)
    rejections.add(connection, [*batch.rejections, *refused.values()])
    return list(refused.values())


def _store_runs(
    connection: Connection, incoming: dict[str, list[RunWrite]]
) -> tuple[list[tuple[int, str]], dict[str, Rejection]]:
    """Returns the project and trace of each run that has been posted, and the runs left out."""
    stored = _load(connection, list(incoming))
    # One at a time onto what is stored: a post merged with a patch first would take its rank.
    writes = [
        reduce(merge, new, stored[id].write) if id in stored else reduce(merge, new)
        for id, new in incoming.items()
    ]
    derived_traces = _derive_traces(connection, writes)
    unknown = [write for write in writes if write.id not in stored]
    if excess := trace_sizes.excess(connection, unknown, derived_traces):
        writes = [write for write in writes if write.id not in excess]
    if replaced := [before.row.pk for before in stored.values()]:
        # Deleted and inserted again under the same key, so there is one way to write a run.
        for deletion in _DELETIONS:
            connection.execute(deletion, {"pks": replaced})

    now = clock.now()
    new_pks = bulk.next_pks(connection, runs, len(writes) - len(stored))
    project_named = cache(partial(projects.pk_for_runs, connection))
    point = cache(sampling.point)
    run_rows, payload_rows, metadata_rows, tag_rows, touched = [], [], [], [], []

    for write in writes:
        before = stored[write.id].row if write.id in stored else None
        pk = before.pk if before else next(new_pks)
        if before and before.posted:
            project_pk = before.project_pk
        elif write.project_id or write.project_name:
            project_pk = project_named(write.project_id, write.project_name)
        elif before and before.patched and before.project_pk:
            project_pk = before.project_pk
        else:
            project_pk = project_named(None, DEFAULT_PROJECT) if write.posted else NO_PROJECT
        trace_id = write.trace_id or derived_traces[write.id]
        # `store.tracing.trees` may have made it a root, or given it its children's thread.
        is_root = write.parent_id is None or bool(before and before.parent_id and before.is_root)
        thread_id = thread_of(write.metadata) or (before.thread_id if before else None)
        thread_id = thread_id and storable(thread_id)
        finished_at = None
        if write.posted and write.end_time is not None:
            # Joining a thread gives that thread a new revision.
            finished_at = (before and before.thread_id == thread_id and before.finished_at) or now
        start_time = write.start_time
        if start_time is None:
            start_time = before.start_time if before else min(now, write.end_time or now)

        run_rows.append((
            pk, write.id, project_pk, trace_id, write.parent_id, bool(write.parent_is_remote),
            is_root, thread_id, write.example_id,
            storable(write.name or ""), storable(write.run_type or "chain"),
            "error" if write.error else "pending" if write.end_time is None else "success",
            start_time, write.end_time, *usage_of(write),
            point(trace_id), point(thread_id) if thread_id else None,
            write.posted, write.patched, _unsaid(write),
            now, finished_at,
        ))  # fmt: skip
        payload_rows.append((
            pk, storable(write.error) if write.error else None,
            dump_optional(write.tags), dump_optional(write.metadata),
            dump_optional(write.inputs), dump_optional(write.outputs),
            dump_optional(write.extra), dump_optional(write.events),
            dump_optional(write.serialized),
        ))  # fmt: skip
        if write.metadata:
            metadata_rows += [(pk, *entry) for entry in metadata.entries(write.metadata)]
        if write.tags:
            tag_rows += [(pk, tag) for tag in {storable(t[:MAX_TAG_LENGTH]) for t in write.tags}]
        if write.posted:
            touched.append((project_pk, trace_id))

    for table, rows in (
        (runs, run_rows),
        (run_payloads, payload_rows),
        (run_metadata, metadata_rows),
        (run_tags, tag_rows),
    ):
        bulk.insert_rows(connection, table, tuple(table.c.keys()), rows)
    _move_early_descendants(connection, derived_traces)
    return touched, excess


def _unsaid(write: RunWrite) -> int:
    if write.trace_id and write.name and write.run_type and write.start_time:
        return 0
    return sum(bit for name, bit in _STAND_INS.items() if getattr(write, name) is None)


_LOAD = (
    sa.select(runs, run_payloads)
    .join(run_payloads, run_payloads.c.run_pk == runs.c.pk)
    .where(is_among(runs.c.id, "ids"))
    .order_by(runs.c.id)
    .with_for_update(of=runs)
)


def _load(connection: Connection, ids: list[str]) -> dict[str, _Stored]:
    """Stored runs, each as the one write that would recreate it."""
    found = {}
    for row in connection.execute(_LOAD, {"ids": ids}).all():
        column = row._mapping
        write = RunWrite(
            id=row.id,
            posted=row.posted,
            patched=row.patched,
            parent_id=row.parent_id,
            parent_is_remote=row.parent_is_remote,
            end_time=row.end_time,
            example_id=row.example_id,
            error=row.error,
            **{name: column[name] for name, bit in _STAND_INS.items() if not row.unsaid & bit},
            **{name: load_optional(column[name]) for name in _PAYLOAD_JSON},
        )
        # An empty run (see `deletion.strays`) was made from feedback, which has no say in it.
        found[row.id] = _Stored(row, write if row.posted or row.patched else RunWrite(id=row.id))
    return found


def _derive_traces(connection: Connection, writes: list[RunWrite]) -> dict[str, str]:
    """The trace of each run that names none: its parent's, or else its topmost known ancestor."""
    parents = {write.id: write.parent_id for write in writes if not write.trace_id}
    if not parents:
        return {}
    query = sa.select(runs.c.id, runs.c.trace_id).where(runs.c.id.in_(set(parents.values())))
    known = dict(connection.execute(query.where(runs.c.posted | runs.c.patched)).all())
    known |= {write.id: write.trace_id for write in writes if write.trace_id}
    for id in parents:
        top, path = id, {id}
        while top not in known and (parent := parents.get(top)) and parent not in path:
            path.add(top := parent)
        known |= dict.fromkeys(path, known.get(top, top))
    return {id: known[id] for id in parents}


def _move_early_descendants(connection: Connection, derived_traces: dict[str, str]) -> None:
    """Runs that came before their parent took its id for their trace's."""
    for id, trace_id in derived_traces.items():
        if id != trace_id:
            moved = {"trace_id": trace_id, "trace_point": sampling.point(trace_id)}
            connection.execute(runs.update().where(runs.c.trace_id == id).values(moved))


def _store_attachments(connection: Connection, attachments: Iterable[Attachment]) -> None:
    rows = [
        (item.run_id, storable(item.name), storable(item.content_type), item.content)
        for item in attachments
    ]
    table = schema.attachments
    bulk.insert_rows(connection, table, tuple(table.c.keys()), rows, skip_existing=True)
