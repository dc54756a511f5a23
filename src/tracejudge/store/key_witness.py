"""A word sealed with the installation's encryption key, by which a process checks its own."""

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store import bulk
from tracejudge.store.schema.installation import installation

_NAME = "key witness"


def read(connection: Connection) -> str | None:
    """The database may be in an earlier format."""
    if not sa.inspect(connection).has_table(installation.name):
        return None
    return connection.scalar(sa.select(installation.c.value).where(installation.c.name == _NAME))


def put(connection: Connection, sealed: str) -> None:
    insert = bulk.upsert(connection, installation).values(name=_NAME, value=sealed)
    connection.execute(
        insert.on_conflict_do_update(index_elements=["name"], set_={"value": sealed})
    )
