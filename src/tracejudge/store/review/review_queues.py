"""Review queues."""

import uuid
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.review import Queue, QueueDefinition, QueueExtras
from tracejudge.store import bulk, schema
from tracejudge.store.judging import evaluators
from tracejudge.store.review import reviews
from tracejudge.store.schema.review import review_queues as queues


def create(
    connection: Connection,
    definition: QueueDefinition,
    extras: QueueExtras | None = None,
    id: str | None = None,
) -> Queue:
    id, now = id or str(uuid.uuid4()), clock.now()
    insert = bulk.upsert(connection, queues).values(
        id=id,
        name=definition.name,
        definition=definition.model_dump_json(),
        extras=(extras or QueueExtras()).model_dump_json(),
        created_at=now,
        updated_at=now,
    )
    if not connection.scalar(insert.on_conflict_do_nothing().returning(queues.c.pk)):
        raise Conflict(f"A queue has the name '{definition.name}', or that id, already.")
    return get(connection, id)


def ensure(connection: Connection, definition: QueueDefinition) -> Queue:
    """The queue of that name, made if there is none."""
    bulk.take_turns(connection, "review queues")
    return named(connection, definition.name) or create(connection, definition)


def update(
    connection: Connection,
    id: str,
    definition: QueueDefinition,
    extras: QueueExtras | None = None,
) -> Queue:
    before = get(connection, id)
    if (namesake := named(connection, definition.name)) and namesake.id != id:
        raise Conflict(f"A queue has the name '{definition.name}' already.")
    connection.execute(
        queues.update()
        .where(queues.c.id == id)
        .values(
            name=definition.name,
            definition=definition.model_dump_json(),
            extras=(extras or before.extras).model_dump_json(),
            updated_at=clock.now(),
        )
    )
    queue = get(connection, id)
    reviews.close_satisfied(connection, queue)
    return queue


def enrol(connection: Connection, id: str, key_id: str, *, is_in: bool) -> None:
    bulk.take_turns(connection, "review queues")
    queue = get(connection, id)
    roster = [other for other in queue.extras.roster if other != key_id] + [key_id] * is_in
    update(connection, id, queue.definition, queue.extras.model_copy(update={"roster": roster}))


def delete(connection: Connection, id: str) -> None:
    """Its items go with it. The labels that they led to stay."""
    get(connection, id)
    rules, versions = schema.rules, schema.evaluator_versions
    feeders = sa.union_all(
        sa.select(rules.c.name).where(rules.c.definition.contains(id)),
        sa.select(schema.evaluators.c.name)
        .select_from(evaluators.ALL_VERSIONS)
        .where(evaluators.IS_CURRENT, versions.c.definition.contains(id)),
    )
    if feeder := connection.scalar(feeders):
        raise Conflict(f"'{feeder}' adds to this queue. Change or delete it first.")
    connection.execute(queues.delete().where(queues.c.id == id))


def get(connection: Connection, id: str) -> Queue:
    if found := _select(connection, queues.c.id == id):
        return found[0]
    raise NotFound(f"There is no review queue with the id {id}.")


def named(connection: Connection, name: str) -> Queue | None:
    return next(iter(_select(connection, queues.c.name == name)), None)


def every(connection: Connection) -> list[Queue]:
    return _select(connection)


def by_pk(connection: Connection, pks: Collection[int]) -> list[Queue]:
    return _select(connection, queues.c.pk.in_(pks))


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[Queue]:
    return [
        Queue(
            row.pk,
            row.id,
            QueueDefinition.model_validate_json(row.definition),
            QueueExtras.model_validate_json(row.extras),
            row.created_at,
            row.updated_at,
        )
        for row in connection.execute(sa.select(queues).where(*where).order_by(queues.c.name))
    ]
