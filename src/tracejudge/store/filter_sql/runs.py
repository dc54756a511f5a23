"""A filter as a condition on `runs`."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tracejudge.domain.filters import Compare, Filter
from tracejudge.domain.filters.fields import SEARCHED
from tracejudge.domain.filters.tree import ANYWHERE
from tracejudge.store import schema
from tracejudge.store.filter_sql import documents, entries, logic, text
from tracejudge.store.filter_sql.dialects import Condition

_COLUMN_OF = {
    "parent_run_id": "parent_id",
    "reference_example_id": "example_id",
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
}


def matches(
    filter: Filter | None,
    trace_filter: Filter | None = None,
    tree_filter: Filter | None = None,
    *,
    project_pks: Sequence[int] | None = None,
) -> Condition:
    """The run fits `filter`, its trace's root fits `trace_filter`, and any run `tree_filter`.

    Pass `project_pks` when the query lists those projects, rather than a few known traces.
    """
    runs = schema.runs
    conditions = [_RunTests(runs, project_pks).condition(filter)] if filter else []
    for tree, of_root in ((trace_filter, True), (tree_filter, False)):
        if tree:
            other = runs.alias()
            conditions.append(
                _exists(
                    other,
                    _in_trace_of(runs, other),
                    other.c.is_root if of_root else sa.true(),
                    _RunTests(other, project_pks).condition(tree),
                )
            )
    return sa.and_(sa.true(), *conditions)


def _exists(table: sa.FromClause, *conditions: Condition) -> Condition:
    return sa.exists(sa.select(1).select_from(table).where(*conditions).correlate_except(table))


def _in_trace_of(run: sa.FromClause, other: sa.FromClause) -> Condition:
    return sa.and_(
        other.c.trace_id == run.c.trace_id, other.c.project_pk == run.c.project_pk, other.c.posted
    )


@dataclass(frozen=True)
class _RunTests:
    run: sa.FromClause
    project_pks: Sequence[int] | None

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
                return sa.or_(*(self._field(Compare("search", f, test.value)) for f in SEARCHED))
            case field:
                return logic.compare(run[_COLUMN_OF.get(field, field)], test)

    def _document(self, test: Compare) -> Condition:
        row = schema.run_payloads.alias()
        document = row.c[test.field]
        if test.operator == "exists":
            return self._owns(row, document != "{}")
        return self._owns(row, documents.mentions(document, text.pattern_of(test)))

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
