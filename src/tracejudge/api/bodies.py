"""Request bodies: bounded, and decompressed."""

import gzip
import io
import zlib
from collections.abc import Callable, Coroutine
from typing import Any

import zstandard
from fastapi import Request, Response
from fastapi.routing import APIRoute

from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import Json
from tracejudge.ingest.values import parse

MIB = 1024 * 1024
DEFAULT_LIMIT = 32 * MIB


async def read_body(request: Request, limit: int = DEFAULT_LIMIT) -> bytes:
    """`limit` applies both before and after decompression."""
    too_large = TooLarge(f"The request's body is over the limit of {limit // MIB} MiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = io.BytesIO()
    async for chunk in request.stream():
        if received.tell() + received.write(chunk) > limit:
            raise too_large
    received.seek(0)
    body = _decompress(received, request.headers.get("content-encoding", ""), limit + 1)
    if len(body) > limit:
        raise too_large
    return body


def _decompress(received: io.BytesIO, encoding: str, most: int) -> bytes:
    reader: Any
    match encoding.strip().lower():
        case "" | "identity":
            return received.getvalue()
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(received, read_across_frames=True)
        case "gzip":
            reader = gzip.GzipFile(fileobj=received)
        case _:
            raise Invalid(f"Content-Encoding {encoding!r} is not supported. Use zstd or gzip.")
    body = io.BytesIO()
    try:
        while body.tell() < most and (piece := reader.read(MIB)):
            body.write(piece)
    except (zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
        raise Invalid(f"The body is not valid {encoding}: {error}") from None
    return body.getvalue()


class BoundedRoute(APIRoute):
    """Has FastAPI read a declared body through `read_body`, and parse it as ingest would."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handle_bounded(request: Request) -> Response:
            body = await read_body(request)
            return await handle(_ReadRequest(request, body))

        return handle_bounded


class _ReadRequest(Request):
    def __init__(self, original: Request, body: bytes) -> None:
        super().__init__(original.scope, original.receive)
        self._content = body
        self._value = parse(body) if body else None

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Json:
        return self._value
