"""And, or, not, and the comparisons on a plain column."""

import operator
from collections.abc import Callable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tracejudge.domain import clock
from tracejudge.domain.filters import And, Compare, Filter, Not, Or, clauses, entry_described
from tracejudge.domain.filters.fields import RUN_FIELDS, SECONDS, THREAD_FIELDS
from tracejudge.domain.filters.tree import Scalar
from tracejudge.store.filter_sql import text
from tracejudge.store.filter_sql.dialects import Column, Condition
from tracejudge.store.metadata import storable

ORDER: dict[str, Callable[[Column, Any], Condition]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}

_KINDS = {**RUN_FIELDS, **THREAD_FIELDS}


def combine(
    tree: Filter,
    on_field: Callable[[Compare], Condition],
    on_entry: Callable[[str, Filter], Condition] | None = None,
) -> Condition:
    """Without `on_entry`, the tree is taken to describe the fields of a single entry."""
    if on_entry and (sort := entry_described(tree)):
        return on_entry(sort, tree)
    match tree:
        case Compare():
            return on_field(tree)
        case Not(term):
            return sa.not_(combine(term, on_field, on_entry))
        case Or(terms):
            return sa.or_(*(combine(term, on_field, on_entry) for term in terms))
        case And(terms):
            parts = clauses(tree) if on_entry else terms
            return sa.and_(*(combine(part, on_field, on_entry) for part in parts))


def values_of(test: Compare) -> tuple[Scalar, ...]:
    """What an `eq` or an `in` accepts."""
    if isinstance(test.value, tuple):
        return test.value
    return () if test.value is None else (test.value,)


def one_of(column: Column, values: list[Any]) -> Condition:
    return column == values[0] if len(values) == 1 else column.in_(values)


def compare(column: Column, test: Compare) -> Condition:
    """False, and not NULL, where the column is NULL."""
    if test.operator == "exists":
        return column.is_not(None)
    values = [_stored(test.field, value) for value in values_of(test)]
    if test.operator in ORDER:
        condition = ORDER[test.operator](column, values[0])
    elif test.operator == "like" and test.field != "error":
        condition = text.fits(column, text.pattern_of(test))
    elif test.operator in ("like", "search"):
        condition = text.contains(column, text.pattern_of(test))
    else:
        condition = one_of(column, values)
    return (
        sa.and_(column.is_not(None), condition) if getattr(column, "nullable", True) else condition
    )


def _stored(field: str, value: Scalar) -> Any:
    if isinstance(value, datetime):
        return clock.from_datetime(value)
    if isinstance(value, str):
        return storable(value)
    if _KINDS[field] is SECONDS:
        return float(clock.from_seconds(value))
    return value if isinstance(value, bool) else float(value)
