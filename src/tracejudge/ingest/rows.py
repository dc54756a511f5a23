"""Files of states to judge, as JSON Lines or CSV, read one row at a time."""

import itertools
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TextIO

from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Content
from tracejudge.ingest import tables, values

_NO_ROW = re.compile(r"\s*($|#|//|```)")
_STARTS_JSON = re.compile(r"\s*(\{|\[\s*(\{|$))")


@dataclass(frozen=True, slots=True)
class Row:
    id: Json
    """As the file gives it, or the row's number from 1 if it gives none."""
    state: Content
    label: Json = None
    others: JsonObject = field(default_factory=dict, compare=False)
    """Its other fields, under their names in lower case."""


@dataclass(frozen=True, slots=True)
class Record:
    """A row as its file has it, with the names in lower case and a CSV's empty cells left out."""

    position: int
    line: int
    fields: JsonObject


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row that cannot be read. It does not sink its file."""

    id: Json
    reason: str


def rows_in(path: str | os.PathLike[str]) -> Iterator[Row | BadRow]:
    """The rows of a file; `-` is standard input. One that is not of rows raises Invalid at once."""
    rows = _opened_rows(path)
    return itertools.chain(list(itertools.islice(rows, 1)), rows)


def read_text(path: str | os.PathLike[str]) -> str:
    with _opened(path) as file:
        return file.read(tables.LONGEST_ROW)


def _opened_rows(path: str | os.PathLike[str]) -> Iterator[Row | BadRow]:
    with _opened(path) as file:
        for record in records_in(file, blank="state"):
            if isinstance(record, BadRow):
                yield record
            else:
                yield row_from(record.fields, record.position, f"Line {record.line}")


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    named = os.fspath(path) != "-"
    try:
        with open(path if named else 0, encoding="utf-8-sig", newline="", closefd=named) as file:
            yield file
    except OSError as error:
        raise Invalid(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{os.fspath(path)}: {tables.NOT_UTF_8}") from None


def records_in(
    file: TextIO, needs: Sequence[str] = ("state",), blank: str | None = None
) -> Iterator[Record | BadRow]:
    """The rows of an open file. A CSV's header is the line that has any of the columns `needs`.

    An empty cell in the column `blank` is kept, as an empty text.
    """

    def score(columns: list[str]) -> int:
        # A title such as "Tickets by city, state" can pass for a header, but has no `id`.
        names = set(map(_name, columns))
        return 0 if names.isdisjoint(needs) else len(names & {"id", "label", *needs})

    lines = tables.lines_of(file)
    head = list(itertools.islice(lines, tables.HEADER_WITHIN))
    for skipped, line in enumerate(head):
        if _STARTS_JSON.match(line) and not tables.find_header(head[:skipped], score):
            if line.strip() == "{" or line.lstrip().startswith("["):
                raise Invalid("This looks like one JSON document. Write one object on each line.")
            # A title is passed over. What is left of a row that was cut is still reported.
            above = [text if "}" in text else "" for text in head[:skipped]]
            return _json_rows(itertools.chain(above, head[skipped:], lines))
    if header := tables.find_header(head, score):
        body = itertools.chain(head[header.line :], lines)
        return _csv_rows(header, body, {blank: ""} if blank else {})
    if any(line.strip() for line in head):
        wanted = " or ".join(f"`{name}`" for name in needs)
        raise Invalid(
            f"Found neither JSON Lines nor a CSV header with a {wanted} column. The file begins "
            f"{values.shown(''.join(head)[:100])}."
        )
    return iter(())


def _json_rows(lines: Iterable[str]) -> Iterator[Record | BadRow]:
    filled = ((number, line) for number, line in enumerate(lines, 1) if not _NO_ROW.match(line))
    for position, (number, line) in enumerate(filled, 1):
        try:
            fields = values.parse(line.encode())
        except Invalid as error:
            yield BadRow(position, f"Line {number}: {error}")
            continue
        if isinstance(fields, dict):
            yield Record(position, number, {_name(key): value for key, value in fields.items()})
        else:
            yield BadRow(position, f"Line {number} is not a JSON object.")


def _csv_rows(
    header: tables.Header, lines: Iterable[str], blanks: JsonObject
) -> Iterator[Record | BadRow]:
    columns = [_name(column) for column in header.columns]
    if twice := [name for name in ("id", "state", "label") if columns.count(name) > 1]:
        raise Invalid(f"The header has more than one `{twice[0]}` column.")
    for position, (number, cells) in enumerate(tables.rows_under(header, lines), 1):
        if isinstance(cells, Invalid):
            yield BadRow(position, f"Line {number}: {cells}")
        else:
            yield _csv_row(columns, cells, position, number, blanks)


def _csv_row(
    columns: list[str], cells: list[str], position: int, number: int, blanks: JsonObject
) -> Record | BadRow:
    fields = blanks | {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    if any(cells[len(columns) :]):
        return BadRow(
            fields.get("id", position),
            f"Line {number} has {len(cells)} cells under {len(columns)} columns. Put quotes "
            "around a state that holds the separator.",
        )
    return Record(position, number, fields)


def row_from(fields: JsonObject, position: int, place: str) -> Row | BadRow:
    fields = {_name(key): value for key, value in fields.items()}
    given_id, state, label = (fields.pop(name, None) for name in ("id", "state", "label"))
    row_id = position if given_id is None else given_id
    if state is None:
        return BadRow(row_id, f"{place} has no `state`.")
    if isinstance(state, int | float):
        state = json.dumps(state)
    return Row(row_id, state, label, fields)


def labels_in(fields: JsonObject, questions: Collection[str]) -> JsonObject:
    """A row's labels as they were typed, by question. A gap is no label.

    They are in a field named for the question, in `label.NAME`, or in an object under `label` or
    `labels`. With one question, `label` alone will do.
    """
    names = {_name(question): question for question in questions}
    given = {
        f"label.{name}": fields.get(name) for name in names.keys() - {"id", "state", "label"}
    } | {name: value for name, value in fields.items() if name.startswith("label.") and value != ""}
    for value in (fields.get("labels"), fields.get("label")):
        if isinstance(value, dict):
            given |= {f"label.{_name(name)}": item for name, item in value.items()}
        elif value not in (None, "") and len(names) == 1:
            given[f"label.{next(iter(names))}"] = value
        elif value not in (None, "") and not _filled(given, names):
            raise Invalid(
                "There are several questions, so a label must say which it answers: give a "
                f"column or field for each, such as `{next(iter(questions))}`."
            )
    return _filled(given, names)


def _filled(given: JsonObject, names: dict[str, str]) -> JsonObject:
    found = {question: given.get(f"label.{name}") for name, question in names.items()}
    return {question: value for question, value in found.items() if value not in (None, "")}


def _name(key: str) -> str:
    return key.strip().lower()
