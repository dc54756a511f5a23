"""Request bodies: bounded, and decompressed."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any

import zstandard
from fastapi import Request

from tracejudge.domain.errors import Invalid, TooLarge

MIB = 1024 * 1024
DEFAULT_LIMIT = 32 * MIB


async def read_body(request: Request, limit: int = DEFAULT_LIMIT) -> bytes:
    """`limit` applies both before and after decompression."""
    return decompress(await receive(request, limit), encoding_of(request), limit)


def encoding_of(request: Request) -> str:
    return request.headers.get("content-encoding", "").strip().lower()


async def receive(request: Request, limit: int) -> bytes:
    """The body as it was sent."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _over(limit)
    received = io.BytesIO()
    async for chunk in request.stream():
        if received.tell() + received.write(chunk) > limit:
            raise _over(limit)
    return received.getvalue()


def decompress(received: bytes, encoding: str, limit: int) -> bytes:
    if encoding in ("", "identity"):
        return received
    read, body = reader_of(received, encoding, limit), io.BytesIO()
    while piece := read(MIB):
        body.write(piece)
    return body.getvalue()


def reader_of(received: bytes, encoding: str, limit: int) -> Callable[[int], bytes]:
    """Decompresses as it is read."""
    stream: Any = io.BytesIO(received)
    match encoding:
        case "zstd":
            stream = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        case "gzip":
            stream = gzip.GzipFile(fileobj=stream)
        case _:
            raise Invalid(f"Content-Encoding {encoding!r} is not supported. Use zstd or gzip.")

    def read(count: int) -> bytes:
        try:
            piece: bytes = stream.read(count)
        except (zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
            raise Invalid(f"The body is not valid {encoding}: {error}") from None
        if stream.tell() > limit:
            raise _over(limit)
        return piece

    return read


def _over(limit: int) -> TooLarge:
    return TooLarge(f"The request's body is over the limit of {limit // MIB} MiB.")
