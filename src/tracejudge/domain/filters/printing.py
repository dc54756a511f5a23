"""A filter tree as function-style text, which parses back to the same tree."""

from tracejudge.domain.filters.tree import ANYWHERE, And, Compare, Filter, Not, Or
from tracejudge.domain.jsontext import dumps

_NEGATED = {"eq": "neq", "like": "notlike"}


def unparse(tree: Filter) -> str:
    match tree:
        case And(terms):
            return f"and({', '.join(map(unparse, terms))})"
        case Or(terms):
            return f"or({', '.join(map(unparse, terms))})"
        case Compare("exists", field):
            return f"neq({field}, null)"
        case Not(Compare("exists", field)):
            return f"eq({field}, null)"
        case Compare("search", field, value) if field == ANYWHERE:
            return f"search({dumps(value)})"
        case Compare("eq", "tags", value):
            return f"has(tags, {dumps(value)})"
        case Compare(operator, field, value):
            return f"{operator}({field}, {dumps(value)})"
        case Not(Compare(operator, field, value)) if operator in _NEGATED:
            return f"{_NEGATED[operator]}({field}, {dumps(value)})"
        case _:
            return f"not({unparse(tree.term)})"
