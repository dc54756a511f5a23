"""A filter as a condition on `runs`."""

from dataclasses import dataclass

import sqlalchemy as sa

from tracejudge.domain.filters import Compare, Filter
from tracejudge.domain.filters.tree import ANYWHERE
from tracejudge.store import schema
from tracejudge.store.filter_sql import documents, entries, logic, text
from tracejudge.store.filter_sql.dialects import Condition
from tracejudge.store.schema import runs

_COLUMN_OF = {
    "parent_run_id": "parent_id",
    "reference_example_id": "example_id",
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
}
_SEARCHED_JSON = ("inputs", "outputs", "metadata", "tags")

# An alias takes long to make. One will do for all subqueries of a table, since they never nest.
_root, _member = runs.alias(), runs.alias()
_payload, _metadata = schema.run_payloads.alias(), schema.run_metadata.alias()
_tag, _attachment = schema.run_tags.alias(), schema.attachments.alias()
_feedback = schema.feedback.alias()


def matches(
    filter: Filter | None,
    trace_filter: Filter | None = None,
    tree_filter: Filter | None = None,
    *,
    traces: sa.CTE | None = None,
) -> Condition:
    """The run fits `filter`, its trace's root fits `trace_filter`, and any run `tree_filter`.

    `traces` holds the project and trace of every run that will be tested. Each trace is then
    searched once, rather than once for each of its runs.
    """
    conditions = [_RunTests(runs).condition(filter)] if filter else []
    if trace_filter:
        fits = _root.c.is_root & _RunTests(_root).condition(trace_filter)
        conditions.append(_in_trace(_root, fits, traces))
    if tree_filter:
        conditions.append(_in_trace(_member, _RunTests(_member).condition(tree_filter), traces))
    return sa.and_(sa.true(), *conditions)


def _in_trace(other: sa.FromClause, fits: Condition, traces: sa.CTE | None) -> Condition:
    trace = ("project_pk", "trace_id")
    asker = runs if traces is None else traces
    has_one = _exists(other, *(other.c[n] == asker.c[n] for n in trace), other.c.posted, fits)
    if traces is None:
        return has_one
    return sa.tuple_(*runs.c[trace]).in_(sa.select(*traces.c[trace]).where(has_one))


def _exists(table: sa.FromClause, *conditions: Condition) -> Condition:
    return sa.exists(sa.select(1).select_from(table).where(*conditions).correlate_except(table))


@dataclass(frozen=True)
class _RunTests:
    run: sa.FromClause

    def condition(self, tree: Filter) -> Condition:
        return logic.combine(tree, self._field, self._entry)

    def _field(self, test: Compare) -> Condition:
        run = self.run.c
        match test.field:
            case "latency":
                return logic.compare(run.end_time - run.start_time, test)
            case "run_type":
                return logic.compare(sa.func.lower(run.run_type), test)
            case "error" if test.operator == "exists":
                return run.status == "error"
            case "error":
                failed = self._owns(_payload, logic.compare(_payload.c.error, test))
                return sa.and_(run.status == "error", failed)
            case "tags":
                return self._owns(_tag, logic.compare(_tag.c.tag, test))
            case "attachments":
                return _exists(
                    _attachment,
                    _attachment.c.run_id == run.id,
                    logic.compare(_attachment.c.name, test),
                )
            case "inputs" | "outputs" | "metadata":
                return self._document(test)
            case field if field == ANYWHERE:
                return self._search(test)
            case field:
                return logic.compare(run[_COLUMN_OF.get(field, field)], test)

    def _document(self, test: Compare) -> Condition:
        document = _payload.c[test.field]
        if test.operator == "exists":
            return self._owns(_payload, document != "{}")
        return self._owns(_payload, documents.mentions(document, text.pattern_of(test)))

    def _search(self, test: Compare) -> Condition:
        pattern = text.pattern_of(test)
        in_json = (documents.mentions(_payload.c[name], pattern) for name in _SEARCHED_JSON)
        in_payload = self._owns(
            _payload, sa.or_(text.contains(_payload.c.error, pattern), *in_json)
        )
        return sa.or_(text.contains(self.run.c.name, pattern), in_payload)

    def _entry(self, sort: str, clause: Filter) -> Condition:
        if sort == "feedback":
            fits = entries.describes_feedback(_feedback, clause)
            return _exists(_feedback, _feedback.c.run_id == self.run.c.id, fits)
        if sort == "metadata":
            return self._owns(_metadata, entries.describes_metadata(_metadata, clause))
        return self._owns(_payload, documents.has_entry(_payload.c[f"{sort}s"], clause))

    def _owns(self, row: sa.FromClause, condition: Condition) -> Condition:
        return _exists(row, row.c.run_pk == self.run.c.pk, condition)
