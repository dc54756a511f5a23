"""Expressions that each database spells in its own way."""

from string import Formatter
from typing import Any, ClassVar, TypeAlias

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Column: TypeAlias = sa.ColumnElement[Any]
Condition: TypeAlias = sa.ColumnElement[bool]


class Spelled(FunctionElement[Any]):
    """Subclasses give a template per database, in which {0}, {1}... stand for the arguments."""

    inherit_cache = True
    sqlite: ClassVar[str]
    postgresql: ClassVar[str]


@compiles(Spelled)
def _spell(element: Spelled, compiler: SQLCompiler, **options: Any) -> str:
    arguments = list(element.clauses)
    template = getattr(element, compiler.dialect.name)
    sql = "".join(
        literal + (compiler.process(arguments[int(index)], **options) if index else "")
        for literal, index, _, _ in Formatter().parse(template)
    )
    return f"({sql})"
