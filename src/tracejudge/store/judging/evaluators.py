"""Evaluators and their versions."""

import uuid
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.projects import check_name
from tracejudge.store import bulk
from tracejudge.store.database import announce
from tracejudge.store.learning import escalations, fits, labelled_jobs
from tracejudge.store.metadata import storable
from tracejudge.store.schema import answering_models, evaluations, evaluators, rules
from tracejudge.store.schema import evaluator_versions as versions

COLUMNS = (
    evaluators.c.pk,
    evaluators.c.id,
    evaluators.c.name,
    versions.c.version,
    versions.c.pk,
    versions.c.definition,
    versions.c.sealed_headers,
    versions.c.created_at,
)
ALL_VERSIONS = evaluators.join(versions, versions.c.evaluator_pk == evaluators.c.pk)
IS_CURRENT = versions.c.version == evaluators.c.version

_parse = lru_cache(maxsize=4096)(Definition.model_validate_json)


def from_columns(values: Sequence[Any]) -> Evaluator:
    pk, id, name, version, version_pk, definition, sealed_headers, saved_at = values
    return Evaluator(
        pk, id, name, version, version_pk, _parse(definition), sealed_headers, saved_at
    )


def create(
    connection: Connection, name: str, definition: Definition, sealed_headers: str | None
) -> Evaluator:
    id = str(uuid.uuid4())
    row = {"id": id, "name": check_name(name), "version": 1, "created_at": clock.now()}
    pk = connection.execute(evaluators.insert().values(row).returning(evaluators.c.pk)).scalar_one()
    _insert_version(connection, pk, 1, definition.following(None), sealed_headers)
    return get(connection, id)


def add_version(
    connection: Connection, id: str, definition: Definition, sealed_headers: str | None
) -> Evaluator:
    """Work that is waiting moves to the new version, since an edit is often the fix for it."""
    bump = evaluators.update().where(evaluators.c.id == id).values(version=evaluators.c.version + 1)
    pk, version = connection.execute(bump.returning(evaluators.c.pk, evaluators.c.version)).one()
    version_pk = _insert_version(connection, pk, version, definition, sealed_headers)
    now = clock.now()
    uses_it = rules.c.evaluator_pk == pk
    connection.execute(
        rules.update().where(uses_it).values(hold_cause=None, hold_reason=None, updated_at=now)
    )
    is_waiting = sa.and_(
        evaluations.c.rule_pk.in_(sa.select(rules.c.pk).where(uses_it)),
        evaluations.c.due_at.is_not(None),
    )
    connection.execute(
        evaluations.update()
        .where(is_waiting)
        .values(version_pk=version_pk, token=None, due_at=now, attempts=0, failing_since=None)
    )
    escalations.start_over(connection, is_waiting)
    labelled_jobs.catch_up(connection, pk)
    fits.request(connection, pk)
    announce(connection, "evaluations")
    return get(connection, id)


def _insert_version(
    connection: Connection, pk: int, version: int, definition: Definition, headers: str | None
) -> int:
    if not fits.keep(connection, [used.fit_id for used in definition.corrections.values()]):
        raise Conflict("A newer fit has just replaced that correction. Look at it again first.")
    if definition.escalation and (queue_id := definition.escalation.queue_id):
        escalations.require_queue(connection, queue_id)
    insert = versions.insert().values(
        evaluator_pk=pk,
        version=version,
        definition=definition.with_headers({}).model_dump_json(),
        sealed_headers=headers,
        created_at=clock.now(),
    )
    return int(connection.execute(insert.returning(versions.c.pk)).scalar_one())


def rename(connection: Connection, id: str, name: str) -> None:
    connection.execute(
        evaluators.update().where(evaluators.c.id == id).values(name=check_name(name))
    )


def delete(connection: Connection, id: str) -> None:
    """Its feedback stays, and still names the version that gave it."""
    pk = get(connection, id).pk
    if used_by := connection.scalar(sa.select(rules.c.name).where(rules.c.evaluator_pk == pk)):
        raise Conflict(f"The rule '{used_by}' uses this evaluator. Delete the rule first.")
    own_versions = sa.select(versions.c.pk).where(versions.c.evaluator_pk == pk)
    connection.execute(
        answering_models.delete().where(answering_models.c.version_pk.in_(own_versions))
    )
    connection.execute(versions.delete().where(versions.c.evaluator_pk == pk))
    connection.execute(evaluators.delete().where(evaluators.c.pk == pk))


def get(connection: Connection, id: str) -> Evaluator:
    if found := _select(connection, evaluators.c.id == id, IS_CURRENT):
        return found[0]
    raise NotFound(f"There is no evaluator with the id {id}.")


def current(connection: Connection, pk: int) -> Evaluator | None:
    return next(iter(_select(connection, evaluators.c.pk == pk, IS_CURRENT)), None)


def all_current(connection: Connection) -> list[Evaluator]:
    return _select(connection, IS_CURRENT)


def history(connection: Connection, id: str) -> list[Evaluator]:
    """Every version, oldest first."""
    return _select(connection, evaluators.c.pk == get(connection, id).pk)


def by_version_pk(connection: Connection, pks: Iterable[int]) -> dict[int, Evaluator]:
    return {found.version_pk: found for found in _select(connection, versions.c.pk.in_(set(pks)))}


def current_version_pks(connection: Connection, pks: Iterable[int]) -> dict[int, int]:
    """By evaluator. They stay current until the transaction ends."""
    chosen = evaluators.c.pk.in_(set(pks))
    connection.execute(sa.select(evaluators.c.pk).where(chosen).with_for_update(read=True)).all()
    query = sa.select(evaluators.c.pk, versions.c.pk).select_from(ALL_VERSIONS)
    return dict(connection.execute(query.where(chosen, IS_CURRENT)).all())


def note_models(connection: Connection, seen: Iterable[tuple[int, str]]) -> None:
    """`seen` is (version pk, a model that has answered for it)."""
    now = clock.now()
    rows = [(pk, storable(model[:200]), now) for pk, model in sorted(set(seen))]
    columns = tuple(answering_models.c.keys())
    bulk.insert_rows(connection, answering_models, columns, rows, skip_existing=True)


def models(
    connection: Connection, version_pks: Iterable[int]
) -> dict[int, dict[str, clock.Micros]]:
    """For each version, the models that have answered and when each first did, in that order."""
    table = answering_models
    query = sa.select(table.c.version_pk, table.c.model, table.c.first_seen_at).where(
        table.c.version_pk.in_(set(version_pks))
    )
    found: dict[int, dict[str, clock.Micros]] = {}
    for version_pk, model, seen_at in connection.execute(query.order_by(table.c.first_seen_at)):
        found.setdefault(version_pk, {})[model] = seen_at
    return found


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[Evaluator]:
    query = sa.select(*COLUMNS).select_from(ALL_VERSIONS).where(*where)
    rows = connection.execute(query.order_by(evaluators.c.pk, versions.c.version))
    return [from_columns(row) for row in rows]
