"""Projects."""

import uuid
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, jsontext
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.projects import MAX_NAME_LENGTH, Project, check_name
from tracejudge.domain.runs import DEFAULT_PROJECT
from tracejudge.store.bulk import AnySelect
from tracejudge.store.judging import queue
from tracejudge.store.schema import projects, rules

# The lock keeps a project from being deleted while runs are being written into it.
_PK = sa.select(projects.c.pk).with_for_update(read=True, key_share=True)
_PK_BY_ID = _PK.where(projects.c.id == sa.bindparam("id"))
_PK_BY_NAME = _PK.where(projects.c.name == sa.bindparam("name"))


def create(
    connection: Connection, /, name: str, *, id: str | None = None, **fields: Any
) -> Project:
    id = id or str(uuid.uuid4())
    if connection.scalar(_PK_BY_ID, {"id": id}):
        raise Conflict(f"A project with the id {id} exists already.")
    _check_free(connection, name)
    values = _columns(fields) | {"id": id, "name": name, "created_at": clock.now()}
    connection.execute(projects.insert().values(values))
    return get(connection, id)


def pk_for_runs(connection: Connection, id: str | None, name: str | None) -> int:
    """The project that a run names, which is created on first use."""
    if id and (pk := connection.scalar(_PK_BY_ID, {"id": id})):
        return int(pk)
    name = (name or "")[:MAX_NAME_LENGTH]
    name = name if name.strip() else id or DEFAULT_PROJECT
    if pk := connection.scalar(_PK_BY_NAME, {"name": name}):
        return int(pk)
    try:
        return create(connection, name, id=id).pk
    except Conflict:  # on PostgreSQL, another batch has made it since we looked
        return pk_for_runs(connection, id, name)


def update(connection: Connection, /, id: str, **fields: Any) -> Project:
    project = get(connection, id)
    if fields.get("name", project.name) != project.name:
        _check_free(connection, fields["name"])
    if fields:
        connection.execute(projects.update().where(projects.c.id == id).values(_columns(fields)))
    if "idle_seconds" in fields:
        queue.reconsider_idle(connection, rules.c.project_pk == project.pk)
    return get(connection, id)


def get(connection: Connection, id: str) -> Project:
    if found := _select(connection, sa.select(projects).where(projects.c.id == id)):
        return found[0]
    raise NotFound(f"There is no project with the id {id}.")


def by_pk(connection: Connection, pks: set[int]) -> dict[int, Project]:
    found = _select(connection, sa.select(projects).where(projects.c.pk.in_(pks)))
    return {project.pk: project for project in found}


def search(
    connection: Connection,
    *,
    ids: list[str] | None = None,
    name: str | None = None,
    name_contains: str | None = None,
    dataset_id: str | None = None,
    is_experiment: bool | None = None,
    metadata: JsonObject | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Project]:
    """Newest first."""
    query = sa.select(projects).order_by(projects.c.pk.desc())
    if ids:
        query = query.where(projects.c.id.in_(ids))
    if name is not None:
        query = query.where(projects.c.name == name)
    if name_contains:
        query = query.where(projects.c.name.icontains(name_contains, autoescape=True))
    if dataset_id:
        query = query.where(projects.c.dataset_id == dataset_id)
    if is_experiment is not None:
        query = query.where(projects.c.dataset_id.is_not(None) == is_experiment)
    if not metadata:
        return _select(connection, query.limit(limit).offset(offset))
    return [p for p in _select(connection, query) if _has_metadata(p, metadata)][offset:][:limit]


def _has_metadata(project: Project, wanted: JsonObject) -> bool:
    own = (project.extra or {}).get("metadata")
    return isinstance(own, dict) and wanted.items() <= own.items()


def _check_free(connection: Connection, name: str) -> None:
    if connection.scalar(_PK_BY_NAME, {"name": check_name(name)}):
        raise Conflict(f"A project named '{name}' exists already.")


def _columns(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | (
        {"extra": jsontext.dump_optional(fields["extra"])} if "extra" in fields else {}
    )


def _select(connection: Connection, query: AnySelect) -> list[Project]:
    return [
        Project(**row._asdict() | {"extra": jsontext.load_optional(row.extra)})
        for row in connection.execute(query)
    ]
