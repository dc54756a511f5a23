"""Conditions on one metadata row or one feedback row."""

from functools import lru_cache, partial

import sqlalchemy as sa

from tracejudge.domain.filters import And, Compare, Filter, comparisons
from tracejudge.domain.filters.fields import number_in
from tracejudge.domain.filters.tree import Scalar
from tracejudge.store import metadata, schema
from tracejudge.store.filter_sql import documents, logic
from tracejudge.store.filter_sql.dialects import Condition

_OF_VERSION = {
    "feedback_evaluator": schema.evaluators.c.id,
    "feedback_version": schema.evaluator_versions.c.version,
}


def describes_feedback(row: sa.FromClause, clause: Filter) -> Condition:
    """A label restates an answer, so it matches only where a kind is asked for."""
    fields = {test.field for test in comparisons(clause)}
    counts = stands_for_its_version(row) if "feedback_version" in fields else ~row.c.superseded
    if "feedback_kind" not in fields:
        counts &= row.c.kind != "label"
    return sa.and_(counts, logic.combine(clause, partial(_feedback_test, row)))


@lru_cache(maxsize=8)
def stands_for_its_version(row: sa.FromClause) -> Condition:
    """Not superseded, or only by the answers of other versions."""
    later = schema.feedback.alias()
    is_outranked = (
        sa.exists()
        .where(later.c.key == row.c.key, later.c.version_pk == row.c.version_pk)
        .where(sa.tuple_(later.c.revision, later.c.pk) > sa.tuple_(row.c.revision, row.c.pk))
        .correlate_except(later)
    )
    on_run = (later.c.run_id == row.c.run_id, later.c.revision == 0)
    on_thread = (later.c.project_pk == row.c.project_pk, later.c.thread_id == row.c.thread_id)
    return sa.not_(row.c.superseded) | ~(
        is_outranked.where(*on_run) | is_outranked.where(*on_thread)
    )


def _feedback_test(row: sa.FromClause, test: Compare) -> Condition:
    if test.field in _OF_VERSION:
        column = _OF_VERSION[test.field]
        versions = sa.select(schema.evaluator_versions.c.pk).join(schema.evaluators)
        fitting = versions.where(logic.compare(column, test)).correlate(None)
        return sa.and_(row.c.version_pk.is_not(None), row.c.version_pk.in_(fitting))
    if test.field == "feedback_time":
        return logic.compare(row.c.subject_start, test)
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
