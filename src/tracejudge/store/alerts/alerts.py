"""Alerts, their state and their firings."""

import dataclasses
import uuid
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.alerts import Alert, Check, Definition, Ending, Firing, State
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.jsontext import dumps, loads
from tracejudge.store import bulk, timers
from tracejudge.store.bulk import AnySelect
from tracejudge.store.schema import projects
from tracejudge.store.schema.alerts import alert_firings, alerts

TIMER = "alerts"

_parse = lru_cache(maxsize=4096)(Definition.model_validate_json)
_SELECT = (
    sa.select(alerts, projects.c.id.label("project_id"), projects.c.name.label("project_name"))
    .join_from(alerts, projects)
    .order_by(alerts.c.project_pk, alerts.c.name)
)
_FIRING_COLUMNS = [alert_firings.c[field.name] for field in dataclasses.fields(Firing)]


def create(connection: Connection, project_pk: int, definition: Definition, state: State) -> Alert:
    _check_free(connection, project_pk, definition.name)
    id, now = str(uuid.uuid4()), clock.now()
    new = {"id": id, "project_pk": project_pk, "revision": 0, "created_at": now, "updated_at": now}
    connection.execute(alerts.insert().values(new | _columns(definition, state)))
    timers.set_for(connection, TIMER, {id: now})
    return get(connection, id)


def update(
    connection: Connection, locked: Alert, definition: Definition, state: State, check: Check | None
) -> Alert:
    if definition.name != locked.definition.name:
        _check_free(connection, locked.project_pk, definition.name)
    now = clock.now()
    connection.execute(
        alerts.update()
        .where(alerts.c.pk == locked.pk)
        .values(_columns(definition, state))
        .values(last_check=check and _encode(check), revision=locked.revision + 1, updated_at=now)
    )
    timers.set_for(connection, TIMER, {locked.id: now})
    return get(connection, locked.id)


_SAVE_CHECK = (
    alerts.update()
    .where(alerts.c.pk == sa.bindparam("alert"), alerts.c.revision == sa.bindparam("seen"))
    .values(revision=alerts.c.revision + 1)
)


def save_check(connection: Connection, alert: Alert, state: State, check: Check) -> bool:
    """Returns False, with nothing saved, if the alert has been written to since it was read."""
    values = {"state": _encode(state), "last_check": _encode(check)}
    saved = connection.execute(_SAVE_CHECK, {"alert": alert.pk, "seen": alert.revision} | values)
    return bool(saved.rowcount)


def delete(connection: Connection, alert: Alert) -> None:
    connection.execute(alerts.delete().where(alerts.c.pk == alert.pk))
    timers.cancel(connection, TIMER, [alert.id])


def get(connection: Connection, id: str, project_id: str | None = None) -> Alert:
    found = search(connection, ids=[id], project_id=project_id)
    if not found:
        raise NotFound(f"There is no alert with the id {id}{' here' if project_id else ''}.")
    return found[0]


def lock(connection: Connection, id: str) -> Alert:
    """No check is saved until the transaction ends."""
    connection.execute(sa.select(alerts.c.pk).where(alerts.c.id == id).with_for_update())
    return get(connection, id)


def search(
    connection: Connection, *, ids: Collection[str] | None = None, project_id: str | None = None
) -> list[Alert]:
    query = _SELECT if ids is None else _SELECT.where(alerts.c.id.in_(ids))
    if project_id:
        query = query.where(projects.c.id == project_id)
    return [
        Alert(
            pk=row.pk,
            id=row.id,
            project_pk=row.project_pk,
            project_id=row.project_id,
            project_name=row.project_name,
            definition=_parse(row.definition),
            state=msgspec.json.decode(row.state, type=State),
            check=row.last_check and msgspec.json.decode(row.last_check, type=Check),
            revision=row.revision,
            created_at=row.created_at,
            updated_at=row.updated_at,
        )
        for row in connection.execute(query).all()
    ]


def count(connection: Connection, project_pk: int | None = None) -> int:
    query = sa.select(sa.func.count()).select_from(alerts)
    return connection.scalar(query.filter_by(project_pk=project_pk) if project_pk else query) or 0


def add_firing(connection: Connection, alert_pk: int, firing: Firing) -> None:
    values = dataclasses.asdict(firing) | {"destinations": dumps(firing.destinations)}
    connection.execute(alert_firings.insert().values(alert_pk=alert_pk, **values))


def end_firing(connection: Connection, alert_pk: int, ending: Ending) -> Firing:
    (firing,) = firings(connection, alert_pk, limit=1)
    values: dict[str, Any] = {"ended_at": clock.now(), "ending": ending}
    connection.execute(alert_firings.update().filter_by(id=firing.id).values(values))
    return dataclasses.replace(firing, **values)


def firings(connection: Connection, alert_pk: int, limit: int, offset: int = 0) -> list[Firing]:
    """Newest first."""
    query: AnySelect = sa.select(*_FIRING_COLUMNS).where(alert_firings.c.alert_pk == alert_pk)
    query = query.order_by(alert_firings.c.pk.desc()).limit(limit).offset(offset)
    return [
        Firing(**row._asdict() | {"destinations": loads(row.destinations)})
        for row in connection.execute(query).all()
    ]


def last_fired(connection: Connection, project_pk: int) -> dict[int, clock.Micros | None]:
    """For each of the project's alerts, by its pk."""
    own = sa.select(alert_firings.c.fired_at).where(alert_firings.c.alert_pk == alerts.c.pk)
    latest = own.order_by(alert_firings.c.pk.desc()).limit(1).scalar_subquery()
    query = sa.select(alerts.c.pk, latest).where(alerts.c.project_pk == project_pk)
    return dict(connection.execute(query).all())


def _check_free(connection: Connection, project_pk: int, name: str) -> None:
    bulk.take_turns(connection, f"alerts of {project_pk}")
    if connection.scalar(sa.select(alerts.c.pk).filter_by(project_pk=project_pk, name=name)):
        raise Conflict(f"This project has an alert named '{name}' already.")


def _columns(definition: Definition, state: State) -> dict[str, Any]:
    text = definition.model_dump_json()
    return {"name": definition.name, "definition": text, "state": _encode(state)}


def _encode(value: State | Check) -> str:
    return msgspec.json.encode(value).decode()
