"""Questions and rows, from a file or from Python's own values."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json
from tracejudge.domain.questions import Questions
from tracejudge.domain.validation import refuse_repeated_names
from tracejudge.ingest.rows import BadRow, Row, read_text, row_from, rows_in
from tracejudge.judges import wire

File: TypeAlias = str | os.PathLike[str]
GivenRows: TypeAlias = Iterable[Mapping[str, Any] | str] | File
GivenQuestions: TypeAlias = Mapping[str, Any] | File


def questions_of(questions: GivenQuestions) -> Questions:
    if not isinstance(questions, str | os.PathLike):
        return wire.read_questions(
            as_json(dict(questions)) if isinstance(questions, Mapping) else questions
        )
    text = read_text(questions)
    try:
        asked = wire.read_questions(jsontext.loads(text))
        refuse_repeated_names(text)
    except Invalid as error:
        raise Invalid(f"{os.fspath(questions)}: {error}") from None
    return asked


def rows_of(rows: GivenRows) -> Iterator[Row | BadRow]:
    if isinstance(rows, str | os.PathLike):
        return rows_in(rows)
    if isinstance(rows, Mapping) or hasattr(rows, "columns"):  # these iterate over their keys
        raise Invalid('Pass a list of rows; for a data frame, `frame.to_dict("records")`.')
    return (_python_row(row, position) for position, row in enumerate(rows, 1))


def _python_row(row: Mapping[str, Any] | str, position: int) -> Row | BadRow:
    given = row if isinstance(row, Mapping) else {"state": row}
    fields = {  # NaN is how a data frame writes a gap
        str(name): value
        for name, value in given.items()
        if not (isinstance(value, float) and math.isnan(value))
    }
    read = row_from(fields, position, f"Row {position}")
    try:
        return replace(read, state=as_json(read.state)) if isinstance(read, Row) else read
    except Invalid as error:
        return BadRow(read.id, f"Row {position}: {error}")


def as_json(value: Any) -> Json:
    """Python values may hold what JSON cannot, such as dates and lone surrogates."""
    try:
        return jsontext.loads(json.dumps(value, default=_as_text))
    except (TypeError, ValueError) as error:
        raise Invalid(f"This cannot be written as JSON: {error}.") from None


def _as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
