"""Connections, and the leases under which they are served."""

import uuid
from collections.abc import Mapping
from typing import Any, get_args

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock, jsontext
from tracejudge.domain.connections import Direction, Link, Options
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.domain.projects import Project
from tracejudge.domain.sweeps import Sweep
from tracejudge.store import bulk, leases
from tracejudge.store.bulk import AnyRow
from tracejudge.store.connections import written_answers
from tracejudge.store.database import announce
from tracejudge.store.leases import Lease
from tracejudge.store.schema import projects
from tracejudge.store.schema.connections import connections, far_accounts

_ALL = (
    sa.select(connections, projects.c.id.label("project_id"), projects.c.name.label("project_name"))
    .join_from(connections, projects)
    .order_by(connections.c.pk)
)


def create(connection: Connection, project: Project, account: str, **fields: Any) -> Link:
    """`fields` are those of a `Link` that say where it leads, with `since` and `options`."""
    account_pk = _account_named(connection, account)
    for other in search(connection):
        if other.project_pk == project.pk:
            raise Conflict(f"'{project.name}' follows '{other.far_project_name}' already.")
        if other.far_project_id == fields["far_project_id"]:
            raise Conflict(f"That project is attached already, as '{other.project_name}'.")
    id, start = str(uuid.uuid4()), Sweep.starting_at(fields["since"])
    fields |= {"run_sweep": start, "feedback_sweep": start, "refused_keys": {}}
    values = {"id": id, "project_pk": project.pk, "account_pk": account_pk}
    connection.execute(
        connections.insert().values(_columns(fields) | values | {"updated_at": clock.now()})
    )
    return get(connection, id)


def update(
    connection: Connection, /, link: Link, account: str | None = None, **fields: Any
) -> Link:
    """A user's edit. Whatever had failed or was refused is then tried again."""
    values = _columns(dict.fromkeys(get_args(Direction)) | {"refused_keys": {}} | fields)
    if account:
        values["account_pk"] = _account_named(connection, account)
    if not _set(connection, _is_unedited(link), values | {"updated_at": clock.now()}):
        raise Conflict("Someone has just changed this connection. Read it again first.")
    written_answers.try_again(connection, link.pk)
    announce(connection, "connections")
    return get(connection, link.id)


def delete(connection: Connection, id: str) -> None:
    connection.execute(connections.delete().where(connections.c.pk == get(connection, id).pk))


def get(connection: Connection, id: str) -> Link:
    if found := _select(connection, connections.c.id == id):
        return found[0]
    raise NotFound(f"There is no connection with the id {id}.")


def search(connection: Connection) -> list[Link]:
    return _select(connection)


def is_current(connection: Connection, link: Link) -> bool:
    """Whether no user has changed it since it was read. None can until the transaction ends."""
    query = sa.select(connections.c.pk).where(_is_unedited(link))
    return connection.scalar(query.with_for_update(key_share=True)) is not None


def note_progress(connection: Connection, /, link: Link, **sweeps: Sweep) -> None:
    _set(connection, _is_unedited(link), _columns(sweeps))


def note_error(connection: Connection, link: Link, direction: Direction, error: str | None) -> None:
    _set(connection, _is_unedited(link), {direction: error})


def count(connection: Connection, link: Link, **amounts: int) -> None:
    more = {name: connections.c[name] + amount for name, amount in amounts.items()}
    _set(connection, connections.c.pk == link.pk, more)


def refuse_keys(connection: Connection, link: Link, reasons: Mapping[str, str]) -> None:
    if reasons and is_current(connection, link):
        refused = {**reasons} | get(connection, link.id).refused_keys
        _set(connection, _is_unedited(link), _columns({"refused_keys": refused}))


def has_unserved(connection: Connection) -> bool:
    due = leases.is_due(far_accounts, clock.now())
    return bool(connection.scalar(sa.select(sa.exists().where(due))))


def claim(connection: Connection) -> list[Lease]:
    claimed = leases.claim(connection, far_accounts, sa.true(), bulk.CHUNK)
    return [leases.lease_of(row) for row in claimed]


def served_under(connection: Connection, lease: Lease) -> list[Link]:
    """There are none once the lease is lost."""
    return _select(connection, connections.c.account_pk.in_(_held(lease)))


def release(connection: Connection, lease: Lease) -> None:
    """An account with no connection left is removed."""
    bulk.take_turns(connection, "connections")
    is_used = sa.exists().where(connections.c.account_pk == lease.pk)
    connection.execute(far_accounts.delete().where(far_accounts.c.pk == lease.pk, ~is_used))
    leases.give_back(connection, far_accounts, [lease])


def _held(lease: Lease) -> bulk.AnySelect:
    return sa.select(far_accounts.c.pk).filter_by(pk=lease.pk, token=lease.token)


def _account_named(connection: Connection, name: str) -> int:
    bulk.take_turns(connection, "connections")
    insert = bulk.upsert(connection, far_accounts).values(name=name, due_at=clock.now())
    connection.execute(insert.on_conflict_do_nothing())
    announce(connection, "connections")
    pk: int = connection.execute(sa.select(far_accounts.c.pk).filter_by(name=name)).scalar_one()
    return pk


def _is_unedited(link: Link) -> sa.ColumnElement[bool]:
    return (connections.c.pk == link.pk) & (connections.c.updated_at == link.updated_at)


def _set(connection: Connection, which: sa.ColumnElement[bool], values: Mapping[str, Any]) -> bool:
    return connection.execute(connections.update().where(which).values(values)).rowcount > 0


def _columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    def stored(value: Any) -> Any:
        if isinstance(value, Options):
            return value.model_dump_json()
        return msgspec.json.encode(value).decode() if isinstance(value, Sweep | dict) else value

    return {name: stored(value) for name, value in fields.items()}


def _select(connection: Connection, *where: sa.ColumnElement[bool]) -> list[Link]:
    return [_from_row(row) for row in connection.execute(_ALL.where(*where))]


def _from_row(row: AnyRow) -> Link:
    fields: dict[str, Any] = row._asdict() | {
        "options": Options.model_validate_json(row.options),
        "run_sweep": msgspec.json.decode(row.run_sweep, type=Sweep),
        "feedback_sweep": msgspec.json.decode(row.feedback_sweep, type=Sweep),
        "refused_keys": jsontext.loads(row.refused_keys),
    }
    del fields["account_pk"]
    return Link(**fields)
