"""Saving the rest of a batch that one huge run has taken past the limit of a request.

The body is read again as it is decompressed, and never held whole. Each piece that is too large
is left out for a mark, and whatever then holds a mark is rejected.
"""

import io
import re
import secrets
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeAlias

import msgspec

from tracejudge.domain.batches import Batch, Rejection
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.ingest.multipart import delimiter_in
from tracejudge.ingest.values import check_count

MAX_PIECE_BYTES = 20 * 2**20
_STEP = 2**20
_MARK = secrets.token_hex(16).encode()
_REASON = (
    f"This record holds a value of over {MAX_PIECE_BYTES >> 20} MiB, and its request was too large "
    "with it. Send less in one run."
)

Read: TypeAlias = Callable[[int], bytes]
"""Gives as many bytes as it is asked for, until the end."""
Keep: TypeAlias = Callable[[bytes], bytes]

_IN_STRING = rb'(?:[^"\\]++|\\.)*+'
_rest_of_string = re.compile(_IN_STRING, re.DOTALL).match
_whole_strings = re.compile(rb'(?:[^"]++|"%s")*+' % _IN_STRING, re.DOTALL).match

_WAY_TO_SPANS = (0x0A, 0x12, 0x12)  # the tags of resource_spans, scope_spans and spans
_SPAN_IDS = re.compile(rb"\x0a\x10.{16}\x12\x08.{8}", re.DOTALL)
_SPAN_NAME = 0x2A
_NOT_OTLP = "The body is not an OTLP trace request."


def thinned(read: Read, content_type: str, limit: int, *, is_otlp: bool) -> bytes:
    """Raises `TooLarge` if what is left is still over `limit`."""
    size = 0

    def keep(piece: bytes) -> bytes:
        nonlocal size
        if (size := size + len(piece)) > limit:
            raise TooLarge(f"The request's body is over the limit of {limit >> 20} MiB.")
        return piece

    if "multipart" in content_type.lower():
        return b"".join(map(keep, _multipart(read, b"\r\n" + delimiter_in(content_type))))
    if is_otlp and "json" not in content_type.lower():
        return _protobuf(read, keep)
    return b"".join(map(keep, _json(read)))


def reject_marked(batch: Batch) -> Batch:
    def is_whole(name: str, content: bytes) -> bool:
        if _MARK in content:
            batch.rejections.append(Rejection(name, _REASON))
        return _MARK not in content

    encode = msgspec.json.encode
    batch.runs = [run for run in batch.runs if is_whole(f"run {run.id}", encode(run))]
    batch.feedback = [e for e in batch.feedback if is_whole(f"feedback.{e.id}", encode(e))]
    batch.attachments = [
        item
        for item in batch.attachments
        if is_whole(f"attachment.{item.run_id}.{item.name}", item.content)
    ]
    return batch


def _multipart(read: Read, delimiter: bytes) -> Iterator[bytes]:
    part, is_cut = bytearray(), False
    while piece := read(_STEP):
        searched = max(0, len(part) - len(delimiter))
        part += piece
        if (first := part.find(delimiter, searched)) >= 0:
            last = part.rfind(delimiter, first)
            yield bytes(part[first if is_cut else 0 : last])
            part, is_cut = part[last:], False
        elif is_cut or len(part) > MAX_PIECE_BYTES:
            if not is_cut:
                yield bytes(part[:_STEP].partition(b"\r\n\r\n")[0]) + b"\r\n\r\n" + _MARK
            part, is_cut = part[-len(delimiter) :], True
    yield bytes(part)


def _json(read: Read) -> Iterator[bytes]:
    string: io.BytesIO | None = None  # the one that the last piece ended in
    unread, length = b"", 0
    while piece := read(_STEP):
        text, unread = unread + piece, b""
        while text:
            if string is None:
                end = _end(_whole_strings(text))
                yield text[:end]
                if end < len(text):
                    string, length = io.BytesIO(), 0
                text = text[end + 1 :]
                continue
            end = _end(_rest_of_string(text))
            if (length := length + end) <= MAX_PIECE_BYTES:
                string.write(text[:end])
            if text[end : end + 1] != b'"':
                unread = text[end:]  # half of an escape
                break
            yield b'"%s"' % (string.getvalue() if length <= MAX_PIECE_BYTES else _MARK)
            string, text = None, text[end + 1 :]


def _end(found: re.Match[bytes] | None) -> int:
    return found.end() if found else 0


def _protobuf(read: Read, keep: Keep) -> bytes:
    fields = count(1)

    def message(read: Read, way: tuple[int, ...]) -> bytes:
        """Those on the way to spans have only fields with a length."""
        kept = io.BytesIO()
        while tag := read(1):
            check_count(next(fields), "spans")
            if tag[0] & 0x87 != 2:
                raise Invalid(_NOT_OTLP)
            field = _limited(read, length := _read_varint(read))
            if length <= MAX_PIECE_BYTES:
                content = keep(field(length))
            elif tag[0] != way[0]:
                raise TooLarge(f"A resource or a scope is over {MAX_PIECE_BYTES >> 20} MiB.")
            else:
                content = message(field, way[1:]) if way[1:] else _marked_span(field)
            kept.writelines((tag, _varint(len(content)), content))
        return kept.getvalue()

    return message(read, _WAY_TO_SPANS)


def _marked_span(read: Read) -> bytes:
    ids = _SPAN_IDS.match(read(_STEP))
    while read(_STEP):
        pass
    return (ids[0] if ids else b"") + bytes([_SPAN_NAME, len(_MARK)]) + _MARK


def _limited(read: Read, length: int) -> Read:
    def read_within(wanted: int) -> bytes:
        nonlocal length
        piece = read(min(wanted, length))
        length -= len(piece)
        return piece

    return read_within


def _read_varint(read: Read) -> int:
    number = 0
    for shift in range(0, 64, 7):
        if not (byte := read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise Invalid(_NOT_OTLP)


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
