"""The runs and threads in review queues: adding, finding and removing them."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import NotFound
from tracejudge.domain.labels import Origin
from tracejudge.domain.review import Item, NewItem, Progress
from tracejudge.store import bulk, feedback
from tracejudge.store.bulk import AnyRow
from tracejudge.store.runs import Position
from tracejudge.store.schema import runs
from tracejudge.store.schema.review import review_items as items
from tracejudge.store.schema.review import review_marks as marks
from tracejudge.store.schema.review import review_queues as queues

Condition: TypeAlias = sa.ColumnElement[bool]
_Subject: TypeAlias = tuple[int, str, bool]
_Identity: TypeAlias = tuple[int, str, bool, int]

IS_WAITING = items.c.done_at.is_(None)
IN_ORDER = (items.c.added_at, items.c.pk)


def add(
    connection: Connection,
    queue_id: str,
    new: Iterable[NewItem],
    *,
    extend_retention: bool = False,
) -> list[Item]:
    """Returns the items, new or not. A subject or a queue that is gone has none.

    One that was reviewed comes back if a person adds it, or if it is a thread that has grown.
    """
    locked = sa.select(queues.c.pk).where(queues.c.id == queue_id)
    if not (queue_pk := connection.scalar(locked.with_for_update(read=True, key_share=True))):
        return []
    wanted = {(*item[:3], item.evaluator_pk or 0): item for item in new}
    return [
        item
        for chunk in bulk.chunks(wanted.items())
        for item in _add(connection, queue_pk, dict(chunk), extend_retention)
    ]


def _add(
    connection: Connection, queue_pk: int, wanted: dict[_Identity, NewItem], extends: bool
) -> list[Item]:
    parts = _runs_of(connection, {identity[:3] for identity in wanted})
    wanted = {identity: new for identity, new in wanted.items() if identity[:3] in parts}
    if not wanted:
        return []
    now = clock.now()
    # Rows are inserted in the order given, so that `pk` keeps it.
    rows = [
        new._asdict()
        | {"id": str(uuid.uuid4()), "queue_pk": queue_pk, "evaluator_pk": identity[3]}
        | {"added_at": now, "start_time": parts[identity[:3]][-1].start_time}
        | {"revision": _revision(parts[identity[:3]]) if new.is_thread else 0}
        for identity, new in wanted.items()
    ]
    connection.execute(bulk.upsert(connection, items).on_conflict_do_nothing(), rows)
    here = (items.c.queue_pk == queue_pk, items.c.subject.in_({i[1] for i in wanted}))
    stored = {_identity(item): item for item in select(connection, *here)}
    for identity, row in zip(wanted, rows, strict=True):
        _merge(connection, stored[identity], row)
    if extends:
        feedback.extend_retention(connection, (r.trace_id for p in parts.values() for r in p))
    stored = {_identity(item): item for item in select(connection, *here)}
    return [stored[identity] for identity in wanted]


def _merge(connection: Connection, item: Item, again: dict[str, Any]) -> None:
    has_grown = again["revision"] > item.revision
    changes: dict[str, Any] = {"revision": again["revision"]} if has_grown else {}
    if item.done_at and (again["origin"] == "manual" or has_grown):
        changes = {"done_at": None} | {n: again[n] for n in ("added_at", "origin", "revision")}
        connection.execute(marks.delete().where(marks.c.item_pk == item.pk))
    elif not item.done_at and again["origin"] == "random" != item.origin:
        # A sample that left out whatever was in the queue already would not be fair.
        changes["origin"] = "random"
    if changes:
        connection.execute(items.update().where(items.c.pk == item.pk).values(changes))


def _runs_of(connection: Connection, subjects: set[_Subject]) -> dict[_Subject, list[AnyRow]]:
    """A run, or a thread's turns. They cannot be deleted until the transaction ends."""
    query = (
        sa.select(*runs.c["id", "project_pk", "thread_id", "trace_id", "start_time", "finished_at"])
        .where(runs.c.posted)
        .order_by(runs.c.start_time, runs.c.pk)
    )
    run_ids = {id for _, id, is_thread in subjects if not is_thread}
    thread_ids = {id for _, id, is_thread in subjects if is_thread}
    in_projects = runs.c.project_pk.in_({pk for pk, _, _ in subjects})
    found: dict[_Subject, list[AnyRow]] = {}
    for is_thread, ids, chosen in (
        (False, run_ids, query.where(runs.c.id.in_(run_ids))),
        (
            True,
            thread_ids,
            query.where(in_projects, runs.c.thread_id.in_(thread_ids), runs.c.is_root),
        ),
    ):
        if ids:
            connection.execute(chosen.with_for_update(read=True)).all()
            # On PostgreSQL, a run that ingest was rewriting is only seen by a second look.
            for run in connection.execute(chosen):
                id = run.thread_id if is_thread else run.id
                found.setdefault((run.project_pk, id, is_thread), []).append(run)
    return {subject: parts for subject, parts in found.items() if subject in subjects}


def _revision(turns: list[AnyRow]) -> int:
    return max(int(turn.finished_at or 0) for turn in turns)


def _identity(item: Item) -> _Identity:
    return item.project_pk, item.subject, item.is_thread, item.evaluator_pk


def select(
    connection: Connection, *where: Condition, limit: int | None = None, offset: int = 0
) -> list[Item]:
    query = sa.select(items).where(*where).order_by(*IN_ORDER).limit(limit).offset(offset)
    return [Item(*row) for row in connection.execute(query)]


def page(
    connection: Connection,
    where: Sequence[Condition],
    limit: int,
    after: Position | None,
    *,
    newest_first: bool,
    offset: int = 0,
) -> list[Item]:
    order = [column.desc() if newest_first else column for column in IN_ORDER]
    query = sa.select(items).where(*where).order_by(*order).limit(limit).offset(offset)
    if after:
        query = query.where(is_past(after, newest_first=newest_first))
    return [Item(*row) for row in connection.execute(query)]


def is_past(position: Position, *, newest_first: bool) -> Condition:
    place = sa.tuple_(*IN_ORDER)
    return place < tuple(position) if newest_first else place > tuple(position)


def position(item: Item) -> Position:
    return Position(item.added_at, item.pk)


def count(connection: Connection, *where: Condition) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(items).where(*where)) or 0


def set_times(
    connection: Connection, item: Item, added_at: Micros | None, reviewed_at: Micros | None
) -> Item:
    """`added_at` is its place in the queue."""
    times = {"added_at": added_at or item.added_at, "reviewed_at": reviewed_at or item.reviewed_at}
    connection.execute(items.update().where(items.c.pk == item.pk).values(times))
    return get(connection, item.id)


def get(connection: Connection, id: str, queue_pk: int | None = None) -> Item:
    for item in select(connection, items.c.id == id):
        if queue_pk in (None, item.queue_pk):
            return item
    raise NotFound("That item is no longer in the queue.")


def about(connection: Connection, subject: str) -> list[Item]:
    """In every queue."""
    return select(connection, items.c.subject == subject)


def origin_of(connection: Connection, subject: str) -> Origin:
    """For a label that is given away from the review page, while its subject may be waiting."""
    return origins_of(connection, [subject]).get(subject, "manual")


def origins_of(connection: Connection, subjects: Iterable[str]) -> dict[str, Origin]:
    """How those that are waiting came to be, unless by hand. Being drawn at random comes first."""
    query = sa.select(items.c.subject, items.c.origin).where(IS_WAITING, items.c.origin != "manual")
    query = query.order_by(items.c.origin == "random", items.c.origin.desc())
    chunks = (query.where(items.c.subject.in_(chunk)) for chunk in bulk.chunks(subjects))
    return {subject: origin for chunk in chunks for subject, origin in connection.execute(chunk)}


def waiting_subjects(connection: Connection, queue_pk: int) -> set[str]:
    query = sa.select(items.c.subject).where(items.c.queue_pk == queue_pk, IS_WAITING)
    return set(connection.scalars(query))


def progress(connection: Connection, queue_pks: Collection[int]) -> dict[int, Progress]:
    query = (
        sa.select(items.c.queue_pk, sa.func.count(), sa.func.count(items.c.done_at))
        .where(items.c.queue_pk.in_(queue_pks))
        .group_by(items.c.queue_pk)
    )
    counted = {pk: Progress(total - done, done) for pk, total, done in connection.execute(query)}
    return {pk: counted.get(pk, Progress()) for pk in queue_pks}


def remove(connection: Connection, queue_pk: int, ids: Collection[str]) -> None:
    """By the item's own id, or its run's."""
    for chunk in bulk.chunks(ids):
        connection.execute(items.delete().where(items.c.queue_pk == queue_pk, _is_among(chunk)))


def clear(connection: Connection, queue_pk: int, *, but: Collection[str] = ()) -> None:
    connection.execute(items.delete().where(items.c.queue_pk == queue_pk, ~_is_among(but)))


def _is_among(ids: Collection[str]) -> Condition:
    return items.c.id.in_(ids) | (items.c.subject.in_(ids) & ~items.c.is_thread)


def forget(connection: Connection, removed: Sequence[AnyRow]) -> None:
    """Once these runs are deleted: their items, and those of threads with no turn left."""
    has_turn = sa.exists().where(
        runs.c.project_pk == items.c.project_pk, runs.c.thread_id == items.c.subject
    )
    for chunk in bulk.chunks(removed):
        of_runs = items.c.subject.in_([run.id for run in chunk]) & ~items.c.is_thread
        connection.execute(items.delete().where(of_runs))
        if thread_ids := {run.thread_id for run in chunk if run.thread_id}:
            of_threads = items.c.subject.in_(thread_ids) & items.c.is_thread
            connection.execute(items.delete().where(of_threads, ~has_turn))
