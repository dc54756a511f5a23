"""Paging by the keys of the last row, which costs the same on every page."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from tracejudge.store.bulk import AnySelect

Keys: TypeAlias = Sequence[sa.ColumnElement[Any]]


def is_past(keys: Keys, cursor: Sequence[Any], *, ascending: bool) -> sa.ColumnElement[bool]:
    """The first key is also compared alone, which gives an index on it a range."""
    row, place = sa.tuple_(*keys), tuple(cursor)
    if ascending:
        return sa.and_(keys[0] >= place[0], row > place)
    return sa.and_(keys[0] <= place[0], row < place)


def past(
    query: AnySelect, keys: Keys, cursor: Sequence[Any] | None, *, ascending: bool
) -> AnySelect:
    """The rows beyond the cursor, nearest first. With no cursor, all of them."""
    if cursor:
        query = query.where(is_past(keys, cursor, ascending=ascending))
    return query.order_by(*(key if ascending else key.desc() for key in keys))
