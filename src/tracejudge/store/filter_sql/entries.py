"""Conditions on one metadata row or one feedback row."""

from functools import partial

import sqlalchemy as sa

from tracejudge.domain.filters import And, Compare, Filter
from tracejudge.domain.filters.fields import number_in
from tracejudge.domain.filters.tree import Scalar
from tracejudge.store import metadata
from tracejudge.store.filter_sql import documents, logic
from tracejudge.store.filter_sql.dialects import Condition


def describes_feedback(row: sa.FromClause, clause: Filter) -> Condition:
    return sa.and_(sa.not_(row.c.superseded), logic.combine(clause, partial(_feedback_test, row)))


def _feedback_test(row: sa.FromClause, test: Compare) -> Condition:
    if test.field == "feedback_source":
        source_type = Compare(test.operator, "input_value", test.value)
        return documents.has_entry(
            row.c.source, And((Compare("eq", "input_key", "type"), source_type))
        )
    return logic.compare(row.c[test.field.removeprefix("feedback_")], test)


def describes_metadata(row: sa.FromClause, clause: Filter) -> Condition:
    if isinstance(clause, Compare) and (clause.operator, clause.field) == ("eq", "metadata_key"):
        # An object is stored as its leaves, whose keys continue with a dot.
        key = metadata.value_text(clause.value)
        within = sa.and_(row.c.key >= key, row.c.key < f"{key}/")
        return sa.and_(within, sa.or_(row.c.key == key, row.c.key >= f"{key}."))
    return logic.combine(clause, partial(_metadata_test, row))


def _metadata_test(row: sa.FromClause, test: Compare) -> Condition:
    if test.field == "metadata_key":
        return logic.compare(row.c.key, test)
    if test.operator == "exists":
        return row.c.value != "null"
    if test.operator in ("eq", "in"):
        values = logic.values_of(test)
        same_text = logic.one_of(row.c.value, [metadata.value_text(value) for value in values])
        if not (spellings := [text for value in values for text in _spellings(value)]):
            return same_text
        return sa.or_(same_text, sa.and_(row.c.number.is_not(None), row.c.value.in_(spellings)))
    if type(test.value) in (int, float):
        return logic.compare(row.c.number, test)
    as_text = Compare(test.operator, test.field, metadata.value_text(test.value))
    return logic.compare(row.c.value, as_text)


def _spellings(value: Scalar) -> list[str]:
    """How a stored number equal to `value` may be written: 1 is also 1.0."""
    if (number := number_in(value)) is None:
        return []
    return [metadata.value_text(n) for n in (int(number), float(number)) if n == number]


def digests(clause: Filter) -> list[int]:
    """The digests of all metadata rows that fit the clause, or none if it cannot be told."""
    exact = {
        term.field: logic.values_of(term)
        for term in (clause.terms if isinstance(clause, And) else ())
        if isinstance(term, Compare) and term.operator in ("eq", "in")
    }
    keys, values = exact.get("metadata_key", ()), exact.get("metadata_value", ())
    texts = {text for value in values for text in (metadata.value_text(value), *_spellings(value))}
    if len(keys) != 1:
        return []
    return sorted(metadata.digest(metadata.value_text(keys[0]), text) for text in texts)
