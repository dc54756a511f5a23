"""A word sealed with the installation's encryption key, by which a process checks its own."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store import bulk, schema
from tracejudge.store.postgres import APPLICATION
from tracejudge.store.schema.installation import installation

_NAME = "key witness"


def read(connection: Connection) -> str | None:
    """The database may be in an earlier format."""
    if not sa.inspect(connection).has_table(installation.name):
        return None
    query: sa.Select[str] = sa.select(installation.c.value).where(installation.c.name == _NAME)
    return connection.scalar(query)


def is_alone(connection: Connection) -> bool:
    """Whether no other server or worker has the database open."""
    others = sa.text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND application_name = :name AND pid <> pg_backend_pid()"
    )
    return bulk.is_sqlite(connection) or not connection.scalar(others, {"name": APPLICATION})


def put(connection: Connection, sealed: str) -> None:
    insert = bulk.upsert(connection, installation).values(name=_NAME, value=sealed)
    connection.execute(
        insert.on_conflict_do_update(index_elements=["name"], set_={"value": sealed})
    )


def clear_optional(connection: Connection, sealed: Collection[str]) -> None:
    """Drop these values where their rows can do without them, as a judge can without headers."""
    for table in schema.metadata.sorted_tables:
        for column in table.c:
            if column.name.startswith("sealed_") and column.nullable:
                connection.execute(table.update().where(column.in_(sealed)).values({column: None}))
