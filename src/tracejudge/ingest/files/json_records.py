"""The records in JSON Lines, or in one JSON document of any size, each with its line.

Arrays and envelopes such as {"post": [...]} are walked here, and `json` finds where each record
ends. An event parser would give no lines, and would stop for good at a NaN or a broken record.
"""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.ingest import values
from tracejudge.ingest.files.pairs import OUTPUTS
from tracejudge.ingest.files.records import BadRow, Holder, Record
from tracejudge.ingest.tables import LONGEST_ROW, NOT_UTF_8

_ENVELOPES = frozenset(
    {"post", "patch", "resourceSpans", "scopeSpans", "spans"}
    | {"runs", "traces", "data", "items", "rows", "records", "results", "examples"}
    | {"threads", "conversations"}
)
# An object with one of these is a record, whatever else it has.
_CONTENTS = frozenset({"messages", "input", "inputs", "run_type", "spanId", *OUTPUTS})
# These arrays need the field beside them, which may come later.
_COMPANIONS = {"scopeSpans": "resource", "spans": "scope"}
_MOST_HELD = 2**22
_MOST_LEVELS = 8
_PIECE = 2**18

_FIRST_KEY_OF_ENVELOPE = re.compile(r'\{\s*"(?:post|patch|resourceSpans|resource|scope)"')
_ENVELOPE_AHEAD = re.compile(rf'"(?:{"|".join(sorted(_ENVELOPES))})": ?\[\r?\n')
_GAP = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_NOTE = re.compile(r"#|//|```")
# Integers stay text here, since Python refuses to convert a very long one.
_scan = json.JSONDecoder(strict=False, parse_int=str).raw_decode

Found = Iterator[Record | BadRow]


class _Broken(Exception):
    """The text here is not JSON."""


class _Large(Exception):
    """The value here goes on past the text that may be held for it."""


class JsonRecords:
    def __init__(self, head: str, file: TextIO) -> None:
        """`head` is what has been read of `file` already."""
        self._file = file
        self._text = head
        self._at = 0
        self._line = 1
        self._indent: int | None = 0
        """Of the next value, if it is the first thing on its line."""
        self._end: int | None = None
        """Of the next value, if that is known."""
        self._has_ended = False

    def __iter__(self) -> Found:
        while self._peek():
            self._indent = self._indent or 0
            yield from self._item(())

    def _item(self, within: tuple[Holder, ...]) -> Found:
        """After a broken one that began a line, reading goes on with the next that does."""
        line, indent = self._line, self._indent
        is_block = self._text[self._at + 1 : self._at + 3].lstrip("\r").startswith("\n")
        try:
            yield from self._value(within)
        except _Broken as error:
            if indent is None:
                raise
            left = self._skip(indent, is_block)
            loss = f" The last {left:,} characters of the line were not read." * (left > _PIECE)
            yield BadRow(line, f"Not valid JSON: {error}.{loss}")

    def _value(self, within: tuple[Holder, ...]) -> Found:
        line, first = self._line, self._text[self._at]
        can_descend = len(within) < _MOST_LEVELS
        if first == "[" and can_descend:
            yield from self._array((*within, Holder("", {})))
            return
        if first == "{" and can_descend and self._is_envelope():
            yield from self._object(within)
            return
        text = self._take()
        try:
            yield Record(line, _parse(text), len(text), within)
        except Invalid as error:
            yield BadRow(line, str(error))

    def _is_envelope(self) -> bool:
        """Whether the next object may be one. Only walking a large or broken one will tell."""
        if _FIRST_KEY_OF_ENVELOPE.match(self._text, self._at):
            return True
        try:
            value, self._end = self._look(_PIECE)
        except _Large:
            return True
        except _Broken:
            return bool(_ENVELOPE_AHEAD.search(self._text, self._at, self._at + 1024))
        return _CONTENTS.isdisjoint(value) and not _ENVELOPES.isdisjoint(value)

    def _array(self, within: tuple[Holder, ...]) -> Found:
        self._advance(self._at + 1)
        while (first := self._peek()) != "]":
            if first in ("", "}"):
                raise _Broken("an array is not closed")
            yield from self._item(within)
        self._advance(self._at + 1)

    def _object(self, within: tuple[Holder, ...]) -> Found:
        line, size, is_envelope = self._line, 0, False
        fields: JsonObject = {}
        held: list[Record | BadRow] = []
        self._advance(self._at + 1)
        try:
            while self._peek() != "}":
                key = self._key()
                if key in _ENVELOPES and _CONTENTS.isdisjoint(fields) and self._peek() == "[":
                    is_envelope, room = True, 0
                    if key in _COMPANIONS and _COMPANIONS[key] not in fields:
                        room = _MOST_HELD
                    for found in self._array((*within, Holder(key, fields))):
                        held.append(found)
                        room -= found.size if isinstance(found, Record) else 1000
                        if room < 0:
                            yield from held
                            held.clear()
                    continue
                size += len(text := self._take())
                if size > LONGEST_ROW:
                    raise _too_long(line)
                fields[key] = _parse(text)
        except (_Broken, Invalid) as error:
            yield from held
            raise _Broken(str(error).removesuffix(".")) from None
        self._advance(self._at + 1)
        yield from held
        if not is_envelope or not _CONTENTS.isdisjoint(fields):
            yield Record(line, fields, size, within)

    def _key(self) -> str:
        if self._peek() != '"':
            raise _Broken("an object is not closed")
        key: str = _parse(self._take())
        if self._peek() != ":":
            raise _Broken(f"a colon is missing after {values.shown(key)}")
        self._advance(self._at + 1)
        self._peek()
        return key

    def _look(self, most: int) -> tuple[Json, int]:
        """The next value, roughly, and where it ends."""
        while True:
            try:
                value, end = _scan(self._text, self._at)
                if end < len(self._text) or self._has_ended:
                    return value, end
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if self._has_ended or not is_cut:
                    raise _Broken(self._described(error)) from None
            except RecursionError:
                raise _Broken("it is nested too deeply") from None
            if (held := len(self._text) - self._at) > most:
                raise _Large
            self._read(max(held, _PIECE))

    def _described(self, error: json.JSONDecodeError) -> str:
        what = error.msg.removesuffix(" at").removesuffix(" starting")
        near = self._text[error.pos : error.pos + 30].partition("\n")[0].encode(errors="replace")
        return (
            f"{what[0].lower()}{what[1:]} at {values.shown(near.decode()) if near else 'the end'}"
        )

    def _take(self) -> str:
        try:
            end = self._end or self._look(LONGEST_ROW)[1]
        except _Large:
            raise _too_long(self._line) from None
        text = self._text[self._at : end]
        self._advance(end)
        return text

    def _peek(self) -> str:
        """Move to the next thing that is not white space, a comma or a comment. "" at the end."""
        while True:
            if len(self._text) - self._at < 1024:
                self._read(_PIECE)
            gap = _GAP.match(self._text, self._at)
            assert gap
            indent, (_, has_break, margin) = self._indent, gap[0].rpartition("\n")
            self._advance(gap.end())
            if has_break or indent is not None:
                self._indent = len(margin) + (0 if has_break else indent or 0)
            if _NOTE.match(self._text, self._at):
                self._skip_line()
            elif len(self._text) - self._at >= 1024 or self._has_ended:
                return self._text[self._at : self._at + 1]

    def _skip(self, indent: int, is_block: bool) -> int:
        """Pass over the rest of a broken value. Returns how much was left of its line."""
        rest = self._skip_line()
        while is_block and (first := self._peek()):
            if (self._indent or 0) < indent or (self._indent == indent and first in "{["):
                break
            self._skip_line()
        return rest

    def _skip_line(self) -> int:
        skipped = 0
        while (end := self._text.find("\n", self._at)) < 0 and not self._has_ended:
            skipped += len(self._text) - self._at
            self._advance(len(self._text))
            self._read(_PIECE)
        end = len(self._text) if end < 0 else end
        skipped += end - self._at
        self._advance(end)
        return skipped

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at, self._indent, self._end = to, None, None

    def _read(self, size: int) -> None:
        if not self._has_ended:
            more = self._file.read(size)
            self._text, self._at, self._has_ended = self._text[self._at :] + more, 0, not more


def _parse(text: str) -> Json:
    try:
        return values.parse(text.encode())
    except UnicodeEncodeError:
        raise Invalid(NOT_UTF_8) from None


def _too_long(line: int) -> TooLarge:
    return TooLarge(f"The record at line {line} is longer than {LONGEST_ROW:,} characters.")
