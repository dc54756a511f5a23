"""Which terms of an `and` describe the same metadata, feedback, input or output entry.

In `and(eq(feedback_key, "tone"), lt(feedback_score, 0.5))` the first term is a key and the second
a detail, and one feedback must satisfy both. A key binds only the details of its own `and`.
"""

from collections.abc import Sequence

from tracejudge.domain.filters.fields import ENTRY_OF
from tracejudge.domain.filters.tree import And, Compare, Filter, Not, Or, comparisons


def clauses(tree: Filter | None) -> list[Filter]:
    """The parts that must each hold, as filters of their own. A key stays with its details."""
    if not isinstance(tree, And):
        return [] if tree is None else [tree]
    return [
        clause
        for group in _groups(tree.terms)
        for clause in (clauses(group[0]) if len(group) == 1 else [And(tuple(group))])
    ]


def entry_described(clause: Filter) -> str | None:
    """The sort of entry, such as "feedback", if the clause asks for one that satisfies it all."""
    if isinstance(clause, Compare):
        return ENTRY_OF.get(clause.field)
    if isinstance(clause, And) and len(clause.terms) > 1 and len(_groups(clause.terms)) == 1:
        return _sort(clause)
    return None


def is_key(term: Filter) -> bool:
    """A negated key is no key: it says that no entry has that name."""
    if isinstance(term, Or):
        return all(map(is_key, term.terms)) and _sort(term) is not None
    return isinstance(term, Compare) and term.field.endswith("_key")


def _is_detail(term: Filter) -> bool:
    return not any(comparison.field.endswith("_key") for comparison in comparisons(term))


def _sort(term: Filter) -> str | None:
    sorts = {ENTRY_OF.get(comparison.field) for comparison in comparisons(term)}
    return sorts.pop() if len(sorts) == 1 else None


def _groups(terms: Sequence[Filter]) -> list[list[Filter]]:
    sorts = [_sort(term) for term in terms]
    leader_of: dict[int, int] = {}
    for sort in set(filter(None, sorts)):
        members = [i for i in range(len(terms)) if sorts[i] == sort]
        details = [i for i in members if _is_detail(terms[i])]
        keys = [i for i in members if is_key(terms[i])]
        if not keys and sort == "feedback":
            # Details with no key still describe one feedback, unless they only say what is absent.
            keys = [i for i in details if not isinstance(terms[i], Not)][:1]
        if keys and details:
            leader_of |= _pair(keys, details)
    groups: dict[int, list[Filter]] = {}
    for i, term in enumerate(terms):
        groups.setdefault(leader_of.get(i, i), []).append(term)
    return list(groups.values())


def _pair(keys: list[int], details: list[int]) -> dict[int, int]:
    """A detail goes with the key before it, or the one after it where details are written first."""
    if details[0] < keys[0]:
        return {i: min((key for key in keys if key > i), default=keys[-1]) for i in details}
    return {i: max(key for key in keys if key <= i) for i in details}
