"""CSV as people save it: any usual separator, a title above the header, empty and ragged rows."""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO

from tracejudge.domain.errors import Invalid, TooLarge

LONGEST_ROW = 32 * 2**20
"""In characters."""
HEADER_WITHIN = 20
"""In lines: a title or a note may stand above it."""

NOT_UTF_8 = 'This is not UTF-8 text. Save the file as UTF-8 ("CSV UTF-8" in Excel).'

_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    line: int
    columns: list[str]
    """As they are written."""
    separator: str


def lines_of(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_ROW + 1):
        if len(line) > LONGEST_ROW:
            raise TooLarge(f"A line is longer than {LONGEST_ROW:,} characters.")
        yield line


def find_header(head: Sequence[str], score: Callable[[list[str]], int]) -> Header | None:
    """The first of the readings of these lines that scores best, unless all score nothing."""
    readings = (
        Header(number, _cells(line, separator), separator)
        for number, line in enumerate(head, 1)
        for separator in _SEPARATORS
    )
    best = max(readings, key=lambda reading: score(reading.columns), default=None)
    return best if best and score(best.columns) else None


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def rows_under(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str] | Invalid]]:
    """Each row's line and cells. `lines` are those that follow the header."""
    csv.field_size_limit(LONGEST_ROW)
    source = _Lines(lines, header.line + 1)
    reader = csv.reader(source, delimiter=header.separator, skipinitialspace=True, strict=True)
    names = [column.lower() for column in header.columns]
    is_lost = False
    while True:
        number = source.begin_row()
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            # An open quote swallows the rows below it, so they are read again.
            is_lost, swallowed = True, source.take_back()
            extent = f" It runs on to line {number + swallowed}." if swallowed else ""
            yield number, Invalid(f"The row has a stray or unclosed quote: {error}.{extent}")
            continue
        if not any(cells) or cells == ["```"] or _repeats(names, cells):
            continue
        if is_lost and len(cells) != len(names):
            yield number, Invalid("This seems to be more of the broken row above it.")
        else:
            is_lost = False
            yield number, cells


def _repeats(names: list[str], cells: list[str]) -> bool:
    """Files that were joined have a header each, and perhaps a byte-order mark."""
    first = cells[0].lstrip("\ufeff").strip('"').lower()
    return first == names[0] and [cell.lower() for cell in cells[1:]] == names[1:]


class _Lines(Iterator[str]):
    """Counts lines, and can take back those of the row that is being read."""

    def __init__(self, lines: Iterable[str], first_number: int) -> None:
        self._lines = iter(lines)
        self._number = first_number
        self._row: list[str] = []
        self._returned: deque[str] = deque()
        self._returned_until = 0

    def __next__(self) -> str:
        self._row.append(self._returned.popleft() if self._returned else next(self._lines))
        return self._row[-1]

    def begin_row(self) -> int:
        self._number += len(self._row)
        self._row.clear()
        return self._number

    def take_back(self) -> int:
        """All but the row's first, and none twice. Returns how many others stay with the row."""
        staying = self._row[: max(1, self._returned_until - self._number)]
        self._returned.extend(self._row[len(staying) :])
        self._returned_until = max(self._returned_until, self._number + len(self._row))
        self._row = staying
        return len(staying) - 1
