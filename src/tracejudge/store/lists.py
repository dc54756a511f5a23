"""A list as one parameter, for the statements that run with every batch.

`column.in_(values)` has a parameter for each value. So each length is a new statement to expand
and to prepare, which costs more than running it.
"""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tracejudge.domain.jsontext import dumps


def is_among(column: sa.ColumnElement[Any], parameter: str) -> sa.ColumnElement[bool]:
    """The statement takes any collection of ids or whole numbers under this parameter's name."""
    return _Among(column, sa.bindparam(parameter, type_=_List())).as_comparison(1, 2)


class _List(sa.TypeDecorator[Iterable[str | int]]):
    impl = sa.types.NullType
    cache_ok = True

    def process_bind_param(self, value: Iterable[str | int] | None, dialect: sa.Dialect) -> object:
        values = list(value or ())
        return dumps(values) if dialect.name == "sqlite" else values


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _spell(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in among.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"
