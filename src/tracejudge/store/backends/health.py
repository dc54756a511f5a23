"""Looking at a database without changing it, whether or not a server is at work on it."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.store.backends.postgres import engine_for
from tracejudge.store.database import Database, Operation


class ReadOnlyDatabase(Database):
    def __init__(self, place: Path | str) -> None:
        """`place` is a SQLite file or a PostgreSQL URL."""
        engine: sa.Engine
        if isinstance(place, str):
            engine = engine_for(place).execution_options(postgresql_readonly=True)
        else:
            # A reader would leave a log and its index behind where there were none.
            has_log = Path(f"{place}-wal").exists()
            query = {"uri": "true"} | ({"mode": "ro"} if has_log else {"immutable": "1"})
            url = sa.URL.create("sqlite", database=place.absolute().as_uri(), query=query)
            engine = sa.create_engine(url, hide_parameters=True)
        super().__init__(engine)

    @property
    def is_shared(self) -> bool:
        return True

    def _submit(self, operation: Operation) -> Future[Any]:
        raise PermissionError("The database was opened only to be read.")


def damage(connection: Connection) -> str | None:
    """The first fault in a SQLite file. This reads all of it."""
    verdict: str = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
    return None if verdict == "ok" else verdict.splitlines()[-1]
