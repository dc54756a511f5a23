"""What kind of file this is, by its first bytes and lines, and the records in it."""

import gzip
import io
import itertools
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

import msgspec

from tracejudge.domain.errors import Invalid
from tracejudge.ingest import tables, values
from tracejudge.ingest.files import pairs, transcripts
from tracejudge.ingest.files.json_records import JsonRecords
from tracejudge.ingest.files.records import BadRow, Record, field_name
from tracejudge.ingest.tables import NOT_UTF_8

_STARTS_JSON = re.compile(r'[\s\x1e]*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
_UNDECODED = re.compile("[\udc80-\udcff]")
_HEAD_LINE = 2**16
_RUN_COLUMNS = frozenset({"run_type", "trace_id", "dotted_order", "parent_run_id"})
_PARQUET_ROWS = 200


def records_in(file: io.BufferedReader) -> Iterator[Record | BadRow]:
    try:
        if file.peek(2).startswith(b"\x1f\x8b"):
            file = io.BufferedReader(gzip.GzipFile(fileobj=file, mode="rb"))
        yield from _unpacked_records(file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Invalid(f"The gzip file is damaged or cut short: {error}.") from None


def _unpacked_records(file: io.BufferedReader) -> Iterator[Record | BadRow]:
    magic = file.peek(4)
    if magic.startswith(b"PAR1"):
        return _parquet_records(file)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Invalid('This is a workbook or a zip archive. Save it as "CSV UTF-8", or unpack it.')
    # A byte that is not UTF-8 is kept for the moment, so that only its row is refused.
    return _text_records(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape"))


def _text_records(file: TextIO) -> Iterator[Record | BadRow]:
    head: list[str] = []
    while len(head) < tables.HEADER_WITHIN and (line := file.readline(_HEAD_LINE)):
        if _STARTS_JSON.match(line) and not _has_columns(head):
            # A title is passed over. What is left of a row that was cut is still reported.
            above = "".join(text if "}" in text else "\n" for text in head)
            return iter(JsonRecords(above + line, file))
        head.append(line if line.endswith("\n") else line + file.readline(tables.LONGEST_ROW))
    if header := tables.find_header(head, _score):
        return _csv_records(header, itertools.chain(head[header.line :], tables.lines_of(file)))
    start = "".join(head).strip()[:100]
    if "\0" in start or _UNDECODED.search(start):
        raise Invalid(NOT_UTF_8)
    if not start:
        raise Invalid("The file is empty.")
    raise Invalid(
        "Found neither JSON nor a CSV header with `input` and `output` columns. The file begins "
        f"{values.shown(start)}."
    )


def _has_columns(head: list[str]) -> bool:
    """Under a header, a line that looks like JSON is part of a cell."""
    header = tables.find_header(head, _score)
    return header is not None and len(header.columns) > 1


def _score(columns: list[str]) -> int:
    """How much these look like a header, and not like a title that has one of its words."""
    names = dict.fromkeys(map(field_name, columns))
    signs = (
        not _RUN_COLUMNS.isdisjoint(names),
        any(name in names for name in transcripts.LISTS),
        2 * pairs.is_pair(names),
        2 * transcripts.is_message(names),
    )
    return sum(signs)


def _csv_records(header: tables.Header, lines: Iterator[str]) -> Iterator[Record | BadRow]:
    if _UNDECODED.search("".join(header.columns)):
        raise Invalid(NOT_UTF_8)
    names = [field_name(column) for column in header.columns]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Invalid(f"The header has more than one `{twice[0]}` column.")
    width = max(position for position, name in enumerate(names, 1) if name)
    for line, cells in tables.rows_under(header, lines):
        if isinstance(cells, Invalid):
            yield BadRow(line, str(cells))
        elif not (text := "".join(cells)).isascii() and _UNDECODED.search(text):
            yield BadRow(line, NOT_UTF_8)
        elif any(cells[width:]):
            advice = "Put quotes around text that holds the separator."
            yield BadRow(line, f"The row has {len(cells)} cells under {width} columns. {advice}")
        elif len(cells) == 1 < width:
            if not text.startswith("#"):
                yield BadRow(line, f"The row has one cell under {width} columns.")
        else:
            row = itertools.zip_longest(header.columns, cells[:width])
            fields = {column: cell or None for column, cell in row if column}
            yield Record(line, fields, len(text), is_flat=True)


def _parquet_records(file: io.BufferedReader) -> Iterator[Record]:
    """A row's number stands for its line."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise Invalid(
            "This is Parquet, which the server reads once it has the `parquet` extra: "
            "pip install 'tracejudge[parquet]'."
        ) from None
    # Its index is at its end.
    with tempfile.TemporaryFile() as whole:
        shutil.copyfileobj(file, whole)
        try:
            table = parquet.ParquetFile(whole, buffer_size=2**20, pre_buffer=False)
            pieces = table.iter_batches(_PARQUET_ROWS, use_threads=False)
            rows = (row for piece in pieces for row in piece.to_pylist(maps_as_pydicts="lossy"))
            for number, row in enumerate(rows, 1):
                text = msgspec.json.encode(row, enc_hook=str)
                yield Record(number, values.parse(text), len(text), is_flat=True)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise Invalid(f"The Parquet file cannot be read: {error}") from None
