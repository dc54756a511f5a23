"""How every route takes its body, gives its reply, and describes both for the OpenAPI document."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from tracejudge.api.bodies import read_body
from tracejudge.domain.jsontext import Json
from tracejudge.ingest.values import parse

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_encode = msgspec.json.Encoder(enc_hook=partial(BaseModel.model_dump, exclude_unset=True)).encode


def reply(content: Any, status: int = 200) -> Response:
    """As JSON. FastAPI's own encoder is slow on large runs."""
    return Response(_encode(content), status, media_type="application/json")


@dataclass(frozen=True)
class Described:
    """A decorator, for what a route's signature cannot say."""

    body: Any = None
    """The shape of a JSON body that the route reads itself."""
    takes: Mapping[str, str] = field(default_factory=dict)
    """Other media types of the body, and what each holds."""
    gives: Mapping[str, str] = field(default_factory=dict)
    """The same for the reply."""
    errors: Mapping[int, Any] = field(default_factory=dict)
    """Shapes of errors that are not the usual ones, by status."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["described"] = self
        return endpoint


class Route(APIRoute):
    """Its function returns a Response, or else anything that `reply` can encode."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.described: Described = getattr(endpoint, "described", Described())
        self.reply_shape = options["response_model"] or inspect.get_annotations(endpoint)["return"]

        @wraps(endpoint)
        async def replying(**arguments: Any) -> Response:
            result, status = await endpoint(**arguments), self.status_code or 200
            if result is None:
                return Response(status_code=status)
            return result if isinstance(result, Response) else reply(result, status)

        # Given the shape, FastAPI would build it as the server starts, and check each reply.
        options["response_model"] = None
        super().__init__(path, replying, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """A declared body is bounded and decompressed, and parsed as ingest would."""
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
