"""Conditions on the metadata of examples and datasets, which is stored as one JSON text."""

from collections.abc import Iterator

import sqlalchemy as sa

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.filters import And, Compare, Filter, Not, comparisons
from tracejudge.domain.filters.builder import MAX_COMPARISONS
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.store.filter_sql import documents, logic
from tracejudge.store.filter_sql.dialects import Column, Condition


def matches(metadata: Column, tree: Filter | None) -> Condition:
    if tree is None:
        return sa.true()
    if any(test.field not in ("metadata_key", "metadata_value") for test in comparisons(tree)):
        raise Invalid(
            """A filter on examples tests metadata keys, as in has(metadata, '{"env": "prod"}')."""
        )

    def has_entry(clause: Filter) -> Condition:
        return documents.has_entry(metadata, clause)

    return logic.combine(tree, has_entry, lambda _, clause: has_entry(clause))


def contains(document: Column, wanted: JsonObject) -> Condition:
    """It has each of these values. A list asks for each of its items, and null for no value."""
    tests = [test for key, value in wanted.items() for test in _tests(key, value)]
    if len(tests) > MAX_COMPARISONS:
        raise TooLarge(f"A search by metadata is limited to {MAX_COMPARISONS} values.")
    return sa.and_(sa.true(), *(matches(document, test) for test in tests))


def _tests(path: str, value: Json) -> Iterator[Filter]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _tests(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for item in value:
            yield from _tests(path, item)
    elif value is None:
        yield Not(And((_key(path), Compare("exists", "metadata_value"))))
    else:
        yield And((_key(path), Compare("eq", "metadata_value", value)))


def _key(path: str) -> Compare:
    return Compare("eq", "metadata_key", path)
