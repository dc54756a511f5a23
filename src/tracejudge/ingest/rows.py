"""Files of states to judge, as JSON Lines or CSV, read one row at a time."""

import csv
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.questions import Content
from tracejudge.ingest import values

LONGEST_ROW = 32 * 2**20
"""In characters."""

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # lines: a title or a note may stand above it
_NO_ROW = re.compile(r"\s*($|#|//|```)")
_STARTS_JSON = re.compile(r"\s*(\{|\[\s*(\{|$))")


@dataclass(frozen=True, slots=True)
class Row:
    id: Json
    """As the file gives it, or the row's number from 1 if it gives none."""
    state: Content
    label: Json = None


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
        return file.read(LONGEST_ROW)


def _opened_rows(path: str | os.PathLike[str]) -> Iterator[Row | BadRow]:
    with _opened(path) as file:
        yield from _read_rows(file)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    named = os.fspath(path) != "-"
    try:
        with open(path if named else 0, encoding="utf-8-sig", newline="", closefd=named) as file:
            yield file
    except OSError as error:
        raise Invalid(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(
            f'{os.fspath(path)} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).'
        ) from None


def _read_rows(file: TextIO) -> Iterator[Row | BadRow]:
    lines = _lines(file)
    head = list(itertools.islice(lines, _HEADER_WITHIN))
    headers: list[tuple[int, list[str], str]] = []
    for skipped, line in enumerate(head):
        if not headers and _STARTS_JSON.match(line):
            if line.strip() == "{" or line.lstrip().startswith("["):
                raise Invalid("This looks like one JSON document. Write one object on each line.")
            # A title is passed over. What is left of a row that was cut is still reported.
            above = [text if "}" in text else "" for text in head[:skipped]]
            return _json_rows(itertools.chain(above, head[skipped:], lines))
        for separator in _SEPARATORS:
            if "state" in (columns := _columns(line, separator)):
                headers.append((skipped + 1, columns, separator))
    if headers:
        # A title such as "Tickets by city, state" can pass for a header, but has no `id`.
        header = max(headers, key=lambda found: "id" in found[1])
        return _csv_rows(itertools.chain(head, lines), *header)
    if any(line.strip() for line in head):
        raise Invalid(
            "Found neither JSON Lines nor a CSV header with a `state` column. The file begins "
            f"{values.shown(''.join(head)[:100])}."
        )
    return iter(())


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_ROW + 1):
        if len(line) > LONGEST_ROW:
            raise TooLarge(f"A line is longer than {LONGEST_ROW:,} characters.")
        yield line


def _json_rows(lines: Iterable[str]) -> Iterator[Row | BadRow]:
    filled = ((number, line) for number, line in enumerate(lines, 1) if not _NO_ROW.match(line))
    for position, (number, line) in enumerate(filled, 1):
        try:
            fields = values.parse(line.encode())
        except Invalid as error:
            yield BadRow(position, f"Line {number}: {error}")
            continue
        if isinstance(fields, dict):
            yield row_from(fields, position, f"Line {number}")
        else:
            yield BadRow(position, f"Line {number} is not a JSON object.")


def _columns(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
    return [_name(cell) for cell in cells]


def _csv_rows(
    lines: Iterable[str], header_line: int, columns: list[str], separator: str
) -> Iterator[Row | BadRow]:
    if twice := [name for name in ("id", "state", "label") if columns.count(name) > 1]:
        raise Invalid(f"The header has more than one `{twice[0]}` column.")
    csv.field_size_limit(LONGEST_ROW)
    body = itertools.islice(lines, header_line, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    position, number = 0, header_line + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            is_header = [_name(cell) for cell in cells] == columns
            if any(cells) and not is_header and cells != ["```"]:
                position += 1
                yield _csv_row(columns, cells, position, number)
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        # Past a stray quote there is no telling where the next row starts.
        raise Invalid(f"The row at line {number} has a stray or unclosed quote: {error}.") from None


def _csv_row(columns: list[str], cells: list[str], position: int, number: int) -> Row | BadRow:
    fields: JsonObject = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    row = row_from({"state": "", **fields}, position, f"Line {number}")
    if any(cells[len(columns) :]):
        return BadRow(
            row.id,
            f"Line {number} has {len(cells)} cells under {len(columns)} columns. Put quotes "
            "around a state that holds the separator.",
        )
    return row


def row_from(fields: JsonObject, position: int, place: str) -> Row | BadRow:
    fields = {_name(key): value for key, value in fields.items()}
    row_id = position if fields.get("id") is None else fields["id"]
    if (state := fields.get("state")) is None:
        return BadRow(row_id, f"{place} has no `state`.")
    if isinstance(state, int | float):
        state = json.dumps(state)
    return Row(row_id, state, fields.get("label"))


def _name(key: str) -> str:
    return key.strip().lower()
