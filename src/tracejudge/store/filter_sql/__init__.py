"""Filters as SQL conditions that are never NULL and give the same rows on both databases."""

from tracejudge.store.filter_sql.runs import matches
from tracejudge.store.filter_sql.shortlists import matches_in_projects
from tracejudge.store.filter_sql.threads import thread_matches

__all__ = ["matches", "matches_in_projects", "thread_matches"]
