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
        root = runs.alias()
        fits = root.c.is_root & _RunTests(root).condition(trace_filter)
        conditions.append(_in_trace(root, fits, traces))
    if tree_filter:
        member = runs.alias()
        conditions.append(_in_trace(member, _RunTests(member).condition(tree_filter), traces))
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
                row = schema.run_payloads.alias()
                failed = self._owns(row, logic.compare(row.c.error, test))
                return sa.and_(run.status == "error", failed)
            case "tags":
                row = schema.run_tags.alias()
                return self._owns(row, logic.compare(row.c.tag, test))
            case "attachments":
                row = schema.attachments.alias()
                return _exists(row, row.c.run_id == run.id, logic.compare(row.c.name, test))
            case "inputs" | "outputs" | "metadata":
                return self._document(test)
            case field if field == ANYWHERE:
                return self._search(test)
            case field:
                return logic.compare(run[_COLUMN_OF.get(field, field)], test)

    def _document(self, test: Compare) -> Condition:
        row = schema.run_payloads.alias()
        document = row.c[test.field]
        if test.operator == "exists":
            return self._owns(row, document != "{}")
        return self._owns(row, documents.mentions(document, text.pattern_of(test)))

    def _search(self, test: Compare) -> Condition:
        pattern = text.pattern_of(test)
        row = schema.run_payloads.alias()
        in_json = (documents.mentions(row.c[name], pattern) for name in _SEARCHED_JSON)
        in_payload = self._owns(row, sa.or_(text.contains(row.c.error, pattern), *in_json))
        return sa.or_(text.contains(self.run.c.name, pattern), in_payload)

    def _entry(self, sort: str, clause: Filter) -> Condition:
        if sort == "feedback":
            row = schema.feedback.alias()
            fits = entries.describes_feedback(row, clause)
            return _exists(row, row.c.run_id == self.run.c.id, fits)
        if sort == "metadata":
            row = schema.run_metadata.alias()
            return self._owns(row, entries.describes_metadata(row, clause))
        row = schema.run_payloads.alias()
        return self._owns(row, documents.has_entry(row.c[f"{sort}s"], clause))

    def _owns(self, row: sa.FromClause, condition: Condition) -> Condition:
        return _exists(row, row.c.run_pk == self.run.c.pk, condition)
