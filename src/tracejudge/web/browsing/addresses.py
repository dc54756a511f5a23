"""The listing that a table's address describes."""

from typing import cast, get_args

from fastapi import Request

from tracejudge.domain import filters
from tracejudge.domain.errors import Invalid
from tracejudge.domain.feedback import Kind
from tracejudge.domain.filters import BadFilter
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Filters
from tracejudge.store.browsing.feedback_columns import Column
from tracejudge.store.browsing.listing import Listing, Sort
from tracejudge.web import time_ranges
from tracejudge.web.browsing.conditions import Subject

_RUN_FILTERS = ("filter", "trace_filter", "tree_filter")
FILTER_NAMES: dict[Subject, tuple[str, ...]] = {
    "runs": _RUN_FILTERS,
    "threads": ("thread_filter", *_RUN_FILTERS),
}


def filter_texts(request: Request, subject: Subject) -> dict[str, str]:
    return {name: request.query_params.get(name, "") for name in FILTER_NAMES[subject]}


def mistakes_in(texts: dict[str, str]) -> dict[str, BadFilter]:
    found = {}
    for name, text in texts.items():
        try:
            (filters.parse_thread_filter if name == "thread_filter" else filters.parse)(text)
        except BadFilter as mistake:
            found[name] = mistake
    return found


def listing_of(request: Request, project: Project, subject: Subject) -> Listing:
    period = time_ranges.of(request)
    return Listing(
        project=project,
        of_threads=subject == "threads",
        roots_only=request.query_params.get("roots") != "0",
        filters=Filters(**filter_texts(request, subject)),
        start=period.start,
        end=period.end,
        sort=_sort_of(request),
    )


def _sort_of(request: Request) -> Sort | None:
    if not (text := request.query_params.get("sort")):
        return None
    kind, _, key = text.partition(":")
    if kind not in get_args(Kind) or not key:
        raise Invalid("Sort by judge:KEY, label:KEY or user:KEY.")
    return Sort(Column(cast(Kind, kind), key), request.query_params.get("order") == "asc")
