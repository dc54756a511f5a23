"""Filters as SQL conditions that are never NULL and give the same rows on both databases."""

from collections.abc import Callable

from tracejudge.store.filter_sql.runs import matches
from tracejudge.store.filter_sql.threads import thread_matches

SQLITE_FUNCTIONS: dict[str, Callable[..., str | int | None]] = {}

__all__ = ["SQLITE_FUNCTIONS", "matches", "thread_matches"]
