"""What is encrypted in the database, and the witness by which a process checks its key.

A column that holds encrypted values is named `sealed_...`. The witness is one sealed word.
"""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store import bulk, schema
from tracejudge.store.backends.postgres import APPLICATION
from tracejudge.store.schema.fleet import installation

_WITNESS = "key witness"
_COLUMNS = [
    column
    for table in schema.metadata.sorted_tables
    for column in table.c
    if column.name.startswith("sealed_")
]


def witness(connection: Connection) -> str | None:
    """The database may be in an earlier format."""
    if not sa.inspect(connection).has_table(installation.name):
        return None
    query: sa.Select[str] = sa.select(installation.c.value).where(installation.c.name == _WITNESS)
    return connection.scalar(query)


def is_alone(connection: Connection) -> bool:
    """Whether no other server or worker has the database open."""
    others = sa.text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND application_name = :name AND pid <> pg_backend_pid()"
    )
    return bulk.is_sqlite(connection) or not connection.scalar(others, {"name": APPLICATION})


def put_witness(connection: Connection, sealed: str) -> None:
    insert = bulk.upsert(connection, installation).values(name=_WITNESS, value=sealed)
    connection.execute(
        insert.on_conflict_do_update(index_elements=["name"], set_={"value": sealed})
    )


def values(connection: Connection) -> dict[str, list[str]]:
    """By table. The database may be in an earlier format."""
    found: dict[str, list[str]] = {}
    present = sa.inspect(connection).get_table_names()
    for column in _COLUMNS:
        if column.table.name in present:
            stored = connection.scalars(sa.select(column).where(column.is_not(None)))
            found.setdefault(column.table.name, []).extend(stored)
    return found


def clear_optional(connection: Connection, sealed: Collection[str]) -> None:
    """Drop these values where their rows can do without them, as a judge can without headers."""
    for column in _COLUMNS:
        if column.nullable:
            holding = sa.update(column.table).where(column.in_(sealed))
            connection.execute(holding.values({column: None}))
