"""The runs and threads in review queues: adding, finding and removing them."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import NotFound
from tracejudge.domain.labels import Origin
from tracejudge.domain.review import Item, NewItem, Progress
from tracejudge.store import bulk, paging
from tracejudge.store.bulk import AnyRow
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.schema import runs
from tracejudge.store.schema.review import review_items as items
from tracejudge.store.schema.review import review_marks as marks
from tracejudge.store.schema.review import review_queues as queues
from tracejudge.store.tracing import feedback
from tracejudge.store.tracing.runs import Position

_Subject: TypeAlias = tuple[int, str, bool]
"""A project pk, a run or thread id, and whether it is a thread."""

_EVERY_EVALUATOR = 0

IS_WAITING = items.c.done_at.is_(None)
IN_ORDER = (items.c.added_at, items.c.pk)


def add(
    connection: Connection,
    queue_id: str,
    new: Iterable[NewItem],
    *,
    extend_retention: bool = False,
) -> list[Item]:
    """Returns the items, new or not. A queue has one for each subject, however often it is added.

    A subject or a queue that is gone has none.
    """
    # Additions take turns, so that an escalation and an automation see each other's item.
    locked = sa.select(queues.c.pk).where(queues.c.id == queue_id).with_for_update(key_share=True)
    if not (queue_pk := connection.scalar(locked)):
        return []
    added = {
        item.pk: item
        for chunk in bulk.chunks(new)
        for item in _add(connection, queue_pk, chunk, extend_retention)
    }
    return list(added.values())


def _add(
    connection: Connection, queue_pk: int, wanted: list[NewItem], extend_retention: bool
) -> Iterator[Item]:
    parts, now = _runs_of(connection, {new[:3] for new in wanted}), clock.now()
    rows = [
        (
            new[:3],
            new._asdict()
            | {"id": str(uuid.uuid4()), "queue_pk": queue_pk, "added_at": now}
            | {"evaluator_pk": new.evaluator_pk or _EVERY_EVALUATOR}
            | {"start_time": members[-1].start_time}
            | {"revision": _revision(members) if new.is_thread else 0},
        )
        for new in wanted
        if (members := parts.get(new[:3]))
    ]
    stored = _by_subject(connection, queue_pk, parts)
    # Rows are inserted in the order given, so that `pk` keeps it.
    if missing := {subject: row for subject, row in rows if subject not in stored}:
        connection.execute(items.insert(), list(missing.values()))
        stored = _by_subject(connection, queue_pk, parts)
    if extend_retention:
        feedback.extend_retention(connection, (r.trace_id for p in parts.values() for r in p))
    for subject, row in rows:
        # Release 0.2 made an item for each evaluator, so there may be several to choose from.
        if own := stored.get(subject):
            nearest = row["evaluator_pk"] if row["evaluator_pk"] in own else min(own)
            item = _merge(connection, own.pop(nearest), row)
            own[item.evaluator_pk] = item
            yield item


def _by_subject(
    connection: Connection, queue_pk: int, subjects: Iterable[_Subject]
) -> dict[_Subject, dict[int, Item]]:
    """And then by evaluator."""
    found: dict[_Subject, dict[int, Item]] = defaultdict(dict)
    ids = {id for _, id, _ in subjects}
    for item in select(connection, items.c.queue_pk == queue_pk, items.c.subject.in_(ids)):
        found[item.project_pk, item.subject, item.is_thread][item.evaluator_pk] = item
    return found


def _merge(connection: Connection, item: Item, again: dict[str, Any]) -> Item:
    """One that was reviewed comes back for a person, a grown thread or another evaluator."""
    has_grown = again["revision"] > item.revision
    changes: dict[str, Any] = {"revision": again["revision"]} if has_grown else {}
    is_for_another = again["evaluator_pk"] not in (item.evaluator_pk, _EVERY_EVALUATOR)
    if not item.done_at:
        if item.evaluator_pk not in (again["evaluator_pk"], _EVERY_EVALUATOR):
            changes["evaluator_pk"] = _EVERY_EVALUATOR
        # A sample that left out whatever was in the queue already would not be fair.
        if again["origin"] == "random" != item.origin:
            changes["origin"] = "random"
    elif again["origin"] == "manual" or has_grown or is_for_another:
        renewed = "added_at", "origin", "revision", "evaluator_pk"
        changes = {"done_at": None} | {name: again[name] for name in renewed}
        connection.execute(marks.delete().where(marks.c.item_pk == item.pk))
    if changes:
        connection.execute(items.update().where(items.c.pk == item.pk).values(changes))
    return replace(item, **changes)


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


def select(
    connection: Connection, *where: Condition, limit: int | None = None, offset: int = 0
) -> list[Item]:
    return page(connection, where, limit, None, newest_first=False, offset=offset)


def page(
    connection: Connection,
    where: Sequence[Condition],
    limit: int | None,
    after: Position | None,
    *,
    newest_first: bool,
    offset: int = 0,
) -> list[Item]:
    query = paging.past(sa.select(items).where(*where), IN_ORDER, after, ascending=not newest_first)
    return [Item(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def is_past(position: Position, *, newest_first: bool) -> Condition:
    return paging.is_past(IN_ORDER, position, ascending=not newest_first)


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
