"""Looking inside stored JSON: for text anywhere in it, or for a value at a dotted path."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from tracejudge.domain.filters import And, Compare, Filter, comparisons
from tracejudge.domain.filters.binding import is_key
from tracejudge.domain.filters.fields import number_in
from tracejudge.domain.jsontext import dumps
from tracejudge.store.filter_sql import logic, text
from tracejudge.store.filter_sql.dialects import Column, Condition, Spelled
from tracejudge.store.metadata import value_text


class _AnyNode(Spelled):
    """Whether any node of the JSON text {0}, on the way down the path {1}, satisfies {2}.

    `rest` is what remains of the path, each key followed by a dot: '' at its end, NULL beyond.
    A list passes the path on to each item, less an index that names the item. `level` bounds
    the work, since each level parses its text again.
    """

    inherit_cache = True
    type = sa.Boolean()
    sqlite = r"""EXISTS (
        WITH RECURSIVE walk(rest, value, type, level) AS (
            SELECT {1}, replace(replace({0}, '\\', '\u005c'), '\u0000', '\ufffd'), 'object', 0
            UNION ALL
            SELECT CASE WHEN instr(rest, child.key || '.') = 1
                        THEN substr(rest, length(child.key) + 2)
                        WHEN walk.type = 'array' THEN rest END,
                   child.value, child.type, level + 1
            FROM walk, json_each(
                CASE WHEN walk.type IN ('object', 'array') AND json_valid(walk.value)
                     THEN walk.value END) AS child
            WHERE level < 30 AND (walk.type = 'array' OR coalesce(rest, '') = ''
                                  OR instr(rest, child.key || '.') = 1))
        SELECT 1 FROM (
            SELECT rest, type NOT IN ('object', 'array') AS is_leaf, type = 'null' AS is_null,
                   CASE WHEN type = 'text' THEN value
                        WHEN type IN ('true', 'false') THEN type END AS text,
                   CASE WHEN type IN ('integer', 'real') THEN value END AS number
            FROM walk) AS node
        WHERE {2})"""
    postgresql = r"""EXISTS (
        WITH RECURSIVE walk(rest, value, level) AS (
            SELECT {1}::text,
                   replace(replace({0}, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb, 0
            UNION ALL
            SELECT CASE WHEN starts_with(rest, child.key || '.')
                        THEN substr(rest, length(child.key) + 2)
                        WHEN jsonb_typeof(walk.value) = 'array' THEN rest END,
                   child.value, level + 1
            FROM walk, LATERAL (
                SELECT key, value FROM jsonb_each(
                    CASE WHEN jsonb_typeof(walk.value) = 'object' THEN walk.value END)
                WHERE coalesce(rest, '') = '' OR starts_with(rest, key || '.')
                UNION ALL
                SELECT (ordinality - 1)::text, value FROM jsonb_array_elements(
                    CASE WHEN jsonb_typeof(walk.value) = 'array' THEN walk.value END)
                    WITH ORDINALITY) AS child
            WHERE level < 30)
        SELECT 1 FROM (
            SELECT rest, type NOT IN ('object', 'array') AS is_leaf, type = 'null' AS is_null,
                   CASE WHEN type IN ('string', 'boolean') THEN value #>> '{{}}' END
                       COLLATE "C" AS text,
                   CASE WHEN type = 'number' THEN value::numeric END AS number
            FROM walk, jsonb_typeof(value) AS type) AS node
        WHERE {2})"""


class _Exact(Spelled):
    """The number that {0} spells. As a float, a 19-digit id would equal its neighbours."""

    inherit_cache = True
    sqlite = "CAST({0} AS NUMERIC)"
    postgresql = "CAST({0} AS NUMERIC)"


_REST: Column = sa.literal_column("node.rest", sa.Text)
_TEXT: Column = sa.literal_column("node.text", sa.Text)
_NUMBER: Column = sa.literal_column("node.number")
_IS_LEAF: Column = sa.literal_column("node.is_leaf", sa.Boolean)
_IS_NULL: Column = sa.literal_column("node.is_null", sa.Boolean)


def mentions(document: Column, pieces: Sequence[str]) -> Condition:
    """One of the document's strings holds the pieces, in any case. Keys do not count."""
    found = _AnyNode(document, sa.null(), text.contains(_TEXT, pieces))
    return sa.and_(_might_hold(document, pieces), found)


def has_entry(document: Column, clause: Filter) -> Condition:
    """The document has a value that the clause's key leads to and its details describe."""
    terms = clause.terms if isinstance(clause, And) else (clause,)
    details = [term for term in terms if not is_key(term)]
    keys = [test for term in terms if is_key(term) for test in comparisons(term)]
    wanted = [logic.combine(detail, _value_test) for detail in details]
    if details and not all(_is_presence(detail) for detail in details):
        wanted.append(_IS_LEAF)
    hints = [_might_hold(document, pieces) for term in details if (pieces := _needed_text(term))]
    if not keys:
        return sa.and_(*hints, _AnyNode(document, sa.null(), sa.and_(*wanted)))
    # A search looks at everything under the key, and any other test at the key's own value.
    is_search = details and all(isinstance(d, Compare) and d.operator == "search" for d in details)
    wanted.append(sa.func.coalesce(_REST, "") == "" if is_search else _REST == "")
    paths = [value_text(path) + "." for key in keys for path in logic.values_of(key)]
    found = [_AnyNode(document, path, sa.and_(*wanted)) for path in paths]
    return sa.and_(document.is_not(None), *hints, sa.or_(sa.false(), *found))


def _is_presence(detail: Filter) -> bool:
    return isinstance(detail, Compare) and detail.operator == "exists"


def _value_test(test: Compare) -> Condition:
    if test.operator == "exists":
        return sa.not_(_IS_NULL)
    if test.operator in ("eq", "in"):
        values = logic.values_of(test)
        same_text = logic.one_of(_TEXT, [value_text(value) for value in values])
        numbers = [_Exact(str(n)) for value in values if (n := number_in(value)) is not None]
        condition = sa.or_(same_text, _NUMBER.in_(numbers)) if numbers else same_text
        return sa.func.coalesce(condition, sa.false(), type_=sa.Boolean)
    if type(test.value) in (int, float):
        in_order = logic.ORDER[test.operator](_NUMBER, _Exact(str(test.value)))
        return sa.and_(_NUMBER.is_not(None), in_order)
    return logic.compare(_TEXT, Compare(test.operator, test.field, value_text(test.value)))


def _needed_text(detail: Filter) -> list[str]:
    """A pattern that the JSON text must hold if it has such a value, or none."""
    match detail:
        case Compare("like" | "search"):
            return text.pattern_of(detail)
        case Compare("eq", _, str() | int() as value):
            # Fractions and large numbers have several spellings, such as 0.50 and 5e-1.
            if number_in(value) is None or re.fullmatch(r"[1-9][0-9]{0,14}", str(value)):
                return text.pattern_of(detail)
    return []


def _might_hold(document: Column, pieces: Sequence[str]) -> Condition:
    """A test of the raw text, which spares most documents from being parsed."""
    escaped = [part for piece in pieces for part in dumps(piece[:200])[1:-1].split("\ufffd")]
    return sa.and_(document.is_not(None), text.contains(document, escaped))
