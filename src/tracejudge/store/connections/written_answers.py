"""The outbox of answers on followed runs.

A row is added in the transaction that records its answer, whether write-back is on or not. So no
late commit is missed, and nothing falls between an answer and the switch being turned.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.connections import Link, digest
from tracejudge.domain.feedback import Feedback
from tracejudge.domain.sweeps import LONGEST_LAG
from tracejudge.store import bulk
from tracejudge.store.database import announce
from tracejudge.store.schema import feedback, runs
from tracejudge.store.schema.connections import connections, followed
from tracejudge.store.schema.connections import written_answers as outbox
from tracejudge.store.tracing import feedback as feedback_store

Status: TypeAlias = Literal["waiting", "written", "refused", "failed"]
UNWRITTEN: tuple[Status, ...] = ("waiting", "refused", "failed")

MAYBE_SENT = ""
"""In place of a far id, where an earlier connection may have written to the answer's slot."""


class Outgoing(NamedTuple):
    pk: int
    slot: int
    answer: Feedback | None
    """None if it has been erased or superseded meanwhile."""
    run_start: clock.Micros | None
    far_id: str | None
    replaces: dict[int, str | None]
    """The slot's other rows, with their far ids."""


class Backlog(NamedTuple):
    counts: dict[Status, int]
    waiting_since: clock.Micros | None
    last_failure: str | None


_earlier = feedback.alias("earlier")
_IS_RESUMED_THREAD = sa.exists().where(
    _earlier.c.project_pk == feedback.c.project_pk,
    _earlier.c.thread_id == feedback.c.thread_id,
    _earlier.c.superseded,
)
_ANSWERS = (
    sa.select(followed.c.connection_pk, feedback.c.pk, _IS_RESUMED_THREAD)
    .add_columns(*feedback.c["evaluator_pk", "key"])
    .add_columns(sa.func.coalesce(feedback.c.thread_id, feedback.c.run_id))
    .join_from(feedback, runs, runs.c.id == feedback.c.run_id)
    .join(followed, followed.c.run_pk == runs.c.pk)
    .where(feedback.c.evaluation_pk.is_not(None), ~feedback.c.superseded)
)
_ANY_FOLLOWING = sa.select(connections.c.project_pk)


def note(connection: Connection, answers: Iterable[tuple[int, str]]) -> None:
    """`answers` are (project pk, feedback id) pairs that this transaction has recorded."""
    following = set(connection.scalars(_ANY_FOLLOWING))
    for ids in bulk.chunks(id for project_pk, id in answers if project_pk in following):
        _add(connection, feedback.c.id.in_(ids), None)


def note_earlier(connection: Connection, link: Link, run_ids: Collection[str]) -> None:
    """These runs may have been here, and judged, before the connection met them."""
    _add(connection, runs.c.id.in_(run_ids) & (followed.c.connection_pk == link.pk), MAYBE_SENT)


def _add(connection: Connection, which: sa.ColumnElement[bool], far_id: str | None) -> None:
    now, rows = clock.now(), []
    for link_pk, pk, is_resumed, *slot in connection.execute(_ANSWERS.where(which)).all():
        # The connection need not have met the turns that a thread's earlier answer was about.
        known = MAYBE_SENT if is_resumed else far_id
        rows.append((link_pk, pk, digest(repr((link_pk, *slot))), "waiting", known, now))
    columns = ("connection_pk", "feedback_pk", "slot", "status", "far_id", "queued_at")
    bulk.insert_rows(connection, outbox, columns, rows)
    if rows:
        announce(connection, "connections")


def waiting(connection: Connection, link: Link, limit: int) -> list[Outgoing]:
    """The oldest, and one for each slot, so that they can be sent side by side."""
    query = (
        sa.select(*outbox.c["pk", "slot", "far_id"], *feedback.c["id", "subject_start"])
        .outerjoin(feedback, feedback.c.pk == outbox.c.feedback_pk)
        .where(outbox.c.connection_pk == link.pk, outbox.c.status == "waiting")
    )
    rows = {row.slot: row for row in connection.execute(query.order_by(outbox.c.pk).limit(limit))}
    if not rows:
        return []
    ids = [row.id for row in rows.values() if row.id]
    standing = {each.id: each for each in feedback_store.search(connection, ids=ids)} if ids else {}
    others: defaultdict[int, dict[int, str | None]] = defaultdict(dict)
    in_slots = sa.select(outbox).where(outbox.c.slot.in_(rows))
    for other in connection.execute(in_slots):
        # A later row that has not been written is the next answer, which has its own turn.
        if other.pk < rows[other.slot].pk or other.status == "written":
            others[other.slot][other.pk] = other.far_id
    return [
        Outgoing(row.pk, slot, standing.get(row.id), row.subject_start, row.far_id, others[slot])
        for slot, row in rows.items()
    ]


def stamp(connection: Connection, far_ids: Mapping[int, str]) -> None:
    _update(connection, [{"row": pk, "far_id": id} for pk, id in far_ids.items()])


def settle(
    connection: Connection, outcomes: Mapping[int, tuple[Status, str | None]], gone: Collection[int]
) -> None:
    rows = [{"row": pk, "status": s, "reason": reason} for pk, (s, reason) in outcomes.items()]
    _update(connection, rows)
    for pks in bulk.chunks(gone):
        connection.execute(outbox.delete().where(outbox.c.pk.in_(pks)))


def _update(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(outbox.update().where(outbox.c.pk == sa.bindparam("row")), rows)


def try_again(connection: Connection, connection_pk: int) -> None:
    held = (outbox.c.connection_pk == connection_pk) & outbox.c.status.in_(("refused", "failed"))
    connection.execute(outbox.update().where(held).values(status="waiting", reason=None))


def backlog(connection: Connection, link: Link) -> Backlog:
    def of(status: Status, column: sa.ColumnElement[int]) -> bulk.AnySelect:
        return sa.select(column).where(outbox.c.connection_pk == link.pk, outbox.c.status == status)

    counts = {status: connection.scalar(of(status, sa.func.count())) or 0 for status in UNWRITTEN}
    oldest = of("waiting", outbox.c.queued_at).order_by(outbox.c.pk).limit(1)
    latest = of("failed", outbox.c.reason).order_by(outbox.c.pk.desc()).limit(1)
    return Backlog(counts, connection.scalar(oldest), connection.scalar(latest))


def outlived(connection: Connection, link: Link) -> list[int]:
    """Some rows whose answers are gone. A thread that lost a turn has been judged again by now."""
    query = sa.select(outbox.c.pk).where(
        outbox.c.connection_pk == link.pk,
        outbox.c.queued_at < clock.now() - LONGEST_LAG,
        ~sa.exists().where(feedback.c.pk == outbox.c.feedback_pk),
    )
    return list(connection.scalars(query.limit(100 * bulk.CHUNK)))
