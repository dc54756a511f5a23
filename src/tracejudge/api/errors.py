"""Errors as HTTP replies: a status that the SDKs act on rightly, and one readable `detail`."""

import re
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracejudge.domain import errors
from tracejudge.domain.validation import describe
from tracejudge.ingest.otlp import otlp_failure

OTLP_PATHS = ("/v1/traces", "/api/v1/otel/v1/traces")

# Here the SDKs take a 404 to mean that there is no such prompt, and return None or False.
_PROMPT_HUB = re.compile(r"/api/v1/(repos|platform/hub/repos)/")
_WORD = re.compile(r"[a-z_-]+")


def install(app: FastAPI) -> None:
    for kind in (errors.UserError, RequestValidationError, ValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _reply)
    app.add_exception_handler(HTTPException, _reply)


async def _reply(request: Request, error: Exception) -> Response:
    status, detail = errors.http_status(error), str(error)
    if isinstance(error, RequestValidationError | ValidationError):
        detail = describe(error.errors())
        # Such as /feedback/tokens, which /feedback/{id} has taken.
        in_path = (each["input"] for each in error.errors() if each["loc"][:1] == ("path",))
        if any(_WORD.fullmatch(str(given)) for given in in_path):
            detail = f"{_not_supported(request)} If you meant an id: {detail}"
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        if detail in ("Not Found", "Method Not Allowed"):
            status = 501 if _PROMPT_HUB.match(request.url.path) else 404
            detail = _not_supported(request)
    headers = {501: {"X-Should-Retry": "false"}, 503: {"Retry-After": "1"}}.get(status)
    return response(request, status, detail, headers)


def response(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """In the shape that the caller's protocol gives an error."""
    if request.scope["path"] in OTLP_PATHS:
        content, media_type = otlp_failure(message, request.headers.get("content-type", ""))
        return Response(content, 400 if status == 422 else status, headers, media_type)
    typesafes = {"error_type": "authentication_error", "message": message}
    return JSONResponse({"detail": typesafes if status == 401 else message}, status, headers)


def _not_supported(request: Request) -> str:
    return f"tracejudge does not support {request.method} {request.url.path}."
