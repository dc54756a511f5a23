"""Which runs or threads: LangSmith's function style and its search-bar syntax, as one tree."""

from tracejudge.domain.filters.binding import clauses, entry_described
from tracejudge.domain.filters.errors import BadFilter
from tracejudge.domain.filters.parsing import (
    RunFilterText,
    ThreadFilterText,
    parse,
    parse_thread_filter,
)
from tracejudge.domain.filters.printing import unparse
from tracejudge.domain.filters.tree import And, Compare, Filter, Not, Or, comparisons, uses_feedback

__all__ = [
    "And",
    "BadFilter",
    "Compare",
    "Filter",
    "Not",
    "Or",
    "RunFilterText",
    "ThreadFilterText",
    "clauses",
    "comparisons",
    "entry_described",
    "parse",
    "parse_thread_filter",
    "unparse",
    "uses_feedback",
]
