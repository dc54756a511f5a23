"""Suggestions for mistyped names."""

import difflib
from collections.abc import Iterable


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A question that offers the nearest of `names`, or "" if none is near."""
    by_lower_case = {name.lower(): name for name in names}
    near = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"Did you mean '{by_lower_case[near[0]]}'?" if near else ""
