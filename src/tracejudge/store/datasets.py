"""Datasets."""

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.errors import NotFound
from tracejudge.store.bulk import AnyRow
from tracejudge.store.schema import datasets


def get(connection: Connection, id: str) -> AnyRow:
    if row := connection.execute(sa.select(datasets).where(datasets.c.id == id)).first():
        return row
    raise NotFound(f"There is no dataset with the id {id}.")
