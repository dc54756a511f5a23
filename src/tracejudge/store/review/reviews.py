"""Working through a queue: reserving an item, and completing or skipping it.

A reservation and a skip belong to a holder, which is one browser. A completion belongs to a key.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Conflict
from tracejudge.domain.review import Item, Queue
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.review import review_items
from tracejudge.store.review.review_items import IN_ORDER, IS_WAITING
from tracejudge.store.schema import api_keys
from tracejudge.store.schema.review import review_items as items
from tracejudge.store.schema.review import review_marks as marks

Section: TypeAlias = Literal["waiting", "for_me", "for_others", "done"]

_FREE = {"holder": None, "held_until": None}


class Completion(NamedTuple):
    reviewer_id: str
    name: str
    at: Micros


class Tally(NamedTuple):
    reviewer_id: str
    name: str
    completed: int
    last_at: Micros


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    queue_pk: int
    section: Section
    reviewer_id: str = ""
    is_thread: bool | None = None
    rule_id: str | None = None
    started: tuple[Micros | None, Micros | None] = (None, None)
    done: tuple[Micros | None, Micros | None] = (None, None)

    def conditions(self) -> list[Condition]:
        is_mine = _is_marked_by(self.reviewer_id)
        sections = {
            "waiting": IS_WAITING,
            "for_me": IS_WAITING & ~is_mine,
            "for_others": IS_WAITING & is_mine,
            "done": ~IS_WAITING,
        }
        where = [items.c.queue_pk == self.queue_pk, sections[self.section]]
        for column, value in ((items.c.is_thread, self.is_thread), (items.c.rule_id, self.rule_id)):
            if value is not None:
                where.append(column == value)
        for time, (since, until) in (
            (items.c.start_time, self.started),
            (items.c.done_at, self.done),
        ):
            if since or until:
                where.append(time.between(since or 0, until or clock.LATEST))
        return where


def _is_marked_by(*reviewers: str) -> Condition:
    return sa.exists().where(marks.c.item_pk == items.c.pk, marks.c.reviewer.in_(reviewers))


def _is_free_for(holder: str) -> Condition:
    return (
        items.c.holder.is_(None) | (items.c.holder == holder) | (items.c.held_until < clock.now())
    )


def reserve_next(
    connection: Connection, queue: Queue, holder: str, reviewer_id: str
) -> Item | None:
    """The item that the holder has already, or else the oldest that nobody has."""
    bulk.take_turns(connection, holder)
    available = (
        sa.select(items.c.pk)
        .where(items.c.queue_pk == queue.pk, IS_WAITING, ~_is_marked_by(holder, reviewer_id))
        .limit(1)
        .with_for_update(of=items, skip_locked=True)
    )
    pk = connection.scalar(available.where(items.c.holder == holder)) or connection.scalar(
        available.where(_is_free_for(holder)).order_by(*IN_ORDER)
    )
    return _reserve(connection, queue, pk, holder) if pk else None


def _reserve(connection: Connection, queue: Queue, pk: int, holder: str) -> Item:
    """A holder has one item of a queue at a time."""
    others = (items.c.holder == holder, items.c.queue_pk == queue.pk, items.c.pk != pk)
    connection.execute(items.update().where(*others).values(_FREE))
    until = clock.now() + queue.definition.reservation_minutes * clock.MINUTE
    reserving = items.update().where(items.c.pk == pk, _is_free_for(holder))
    reserved = connection.execute(
        reserving.values(holder=holder, held_until=until).returning(items)
    )
    row: AnyRow | None = reserved.first()
    if row:
        return Item(*row)
    raise Conflict("Another reviewer has that item now.")


def release(connection: Connection, holder: str, held_until: Micros) -> None:
    """The time names one reservation, so a page that closes late cannot end a newer one."""
    own = (items.c.holder == holder, items.c.held_until == held_until)
    connection.execute(items.update().where(*own).values(_FREE))


def skip(connection: Connection, item: Item, holder: str) -> None:
    _mark(connection, item, holder, is_skip=True)
    release(connection, holder, item.held_until or 0)


def count_skipped(connection: Connection, queue_pk: int, holder: str) -> int:
    waiting = Selection(queue_pk=queue_pk, section="waiting").conditions()
    return review_items.count(connection, *waiting, _is_marked_by(holder))


def forget_skips(connection: Connection, queue_pk: int, holder: str) -> None:
    in_queue = marks.c.item_pk.in_(sa.select(items.c.pk).where(items.c.queue_pk == queue_pk))
    connection.execute(marks.delete().where(marks.c.reviewer == holder, in_queue))


def complete(
    connection: Connection, queue: Queue, item: Item, reviewer_id: str, holder: str = ""
) -> None:
    """The item is done once the queue has all its reviews. Till then, another may be holding it."""
    _mark(connection, item, reviewer_id, is_skip=False)
    _settle(connection, queue, item, reviewed_at=clock.now())
    is_over = (items.c.holder == holder) | ~IS_WAITING
    connection.execute(items.update().where(items.c.pk == item.pk, is_over).values(_FREE))


def reopen(connection: Connection, queue: Queue, item: Item, reviewer_id: str) -> Micros | None:
    """Takes back a completion, and returns when it was made."""
    _lock(connection, item)
    own = marks.delete().where(marks.c.item_pk == item.pk, marks.c.reviewer == reviewer_id)
    marked_at: Micros | None = connection.scalar(own.returning(marks.c.marked_at))
    if marked_at:
        _settle(connection, queue, item)
    return marked_at


def take_back(connection: Connection, queue: Queue, item: Item, holder: str) -> Item:
    connection.execute(marks.delete().where(marks.c.item_pk == item.pk, marks.c.reviewer == holder))
    return _reserve(connection, queue, item.pk, holder)


def close_satisfied(connection: Connection, queue: Queue) -> None:
    """For when a queue comes to want fewer reviews."""
    begun = sa.exists().where(marks.c.item_pk == items.c.pk, ~marks.c.is_skip)
    for item in review_items.select(connection, items.c.queue_pk == queue.pk, IS_WAITING, begun):
        _settle(connection, queue, item)


def _mark(connection: Connection, item: Item, reviewer: str, *, is_skip: bool) -> None:
    _lock(connection, item)
    row = {"item_pk": item.pk, "reviewer": reviewer, "is_skip": is_skip, "marked_at": clock.now()}
    connection.execute(bulk.upsert(connection, marks).values(row).on_conflict_do_nothing())


def _lock(connection: Connection, item: Item) -> None:
    """So that of two reviewers who finish together, one sees the other."""
    connection.execute(sa.select(items.c.pk).where(items.c.pk == item.pk).with_for_update()).all()
    review_items.get(connection, item.id)


def _settle(connection: Connection, queue: Queue, item: Item, **changes: object) -> None:
    reviewers = {each.reviewer_id for each in completions(connection, [item])[item.pk]}
    is_done = queue.is_satisfied_by(reviewers)
    done_at = sa.func.coalesce(items.c.done_at, clock.now()) if is_done else None
    connection.execute(
        items.update().where(items.c.pk == item.pk).values(done_at=done_at, **changes)
    )


_COMPLETED = marks.join(api_keys, api_keys.c.id == marks.c.reviewer)


def completions(connection: Connection, of: Collection[Item]) -> dict[int, list[Completion]]:
    """By item, in the order in which they were made."""
    query = sa.select(marks.c.item_pk, marks.c.reviewer, api_keys.c.name, marks.c.marked_at)
    query = query.select_from(_COMPLETED).order_by(marks.c.marked_at)
    found = defaultdict(list)
    for pks in bulk.chunks(item.pk for item in of):
        for pk, *completion in connection.execute(query.where(marks.c.item_pk.in_(pks))):
            found[pk].append(Completion(*completion))
    return found


def tallies(connection: Connection, queue_pk: int) -> list[Tally]:
    """The busiest reviewer first."""
    who = (marks.c.reviewer, api_keys.c.name)
    query = (
        sa.select(*who, sa.func.count(), sa.func.max(marks.c.marked_at))
        .select_from(_COMPLETED)
        .where(marks.c.item_pk.in_(sa.select(items.c.pk).where(items.c.queue_pk == queue_pk)))
        .group_by(*who)
        .order_by(sa.func.count().desc(), api_keys.c.name)
    )
    return [Tally(*row) for row in connection.execute(query)]
