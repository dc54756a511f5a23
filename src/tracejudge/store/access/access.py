"""API keys, provider secrets and saved endpoints. Nothing in here is a secret in the clear."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, NotFound
from tracejudge.store import bulk
from tracejudge.store.bulk import AnyRow
from tracejudge.store.database import announce
from tracejudge.store.schema import api_keys, endpoints, secrets

_is_active = api_keys.c.revoked_at.is_(None)


def active_keys(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(sa.select(api_keys).where(_is_active).order_by(api_keys.c.pk)).all()


def put_key(connection: Connection, /, id: str, digest: str, **fields: str) -> None:
    """Add a key, in place of any with that id. A key that is known, or revoked, stays as it is."""
    if not connection.scalar(sa.select(api_keys.c.pk).where(api_keys.c.digest == digest)):
        connection.execute(api_keys.delete().where(api_keys.c.id == id))
        row = {"id": id, "digest": digest, "created_at": clock.now(), **fields}
        connection.execute(api_keys.insert().values(row))
        announce(connection, "keys")


def revoke_key(connection: Connection, id: str) -> None:
    active = connection.execute(sa.select(api_keys).where(_is_active).with_for_update()).all()
    if id not in {key.id for key in active}:
        raise NotFound(f"There is no API key with the id {id}.")
    if [key.id for key in active if key.role == "admin"] == [id]:
        raise Conflict("This is the last admin key. Make another before you revoke it.")
    connection.execute(api_keys.update().where(api_keys.c.id == id).values(revoked_at=clock.now()))
    announce(connection, "keys")


def all_secrets(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(sa.select(secrets).order_by(secrets.c.name)).all()


def put_secret(connection: Connection, name: str, sealed_value: str, hosts: str) -> None:
    _put_named(connection, secrets, name, sealed_value=sealed_value, hosts=hosts)


def delete_secret(connection: Connection, name: str) -> None:
    _delete_named(connection, secrets, name, "stored secret")


def all_endpoints(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(sa.select(endpoints).order_by(endpoints.c.name)).all()


def put_endpoint(
    connection: Connection, name: str, definition: str, sealed_headers: str | None
) -> None:
    _put_named(connection, endpoints, name, definition=definition, sealed_headers=sealed_headers)


def delete_endpoint(connection: Connection, name: str) -> None:
    _delete_named(connection, endpoints, name, "saved endpoint")


def _put_named(connection: Connection, table: sa.Table, name: str, **fields: Any) -> None:
    fields["updated_at"] = clock.now()
    insert = bulk.upsert(connection, table).values(name=name, **fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=fields))
    announce(connection, "judges")


def _delete_named(connection: Connection, table: sa.Table, name: str, noun: str) -> None:
    if not connection.execute(table.delete().where(table.c.name == name)).rowcount:
        raise NotFound(f"There is no {noun} named '{name}'.")
    announce(connection, "judges")
