"""Errors as HTTP replies: a status that the SDKs act on rightly, and one readable `detail`."""

import re

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracejudge.domain import errors
from tracejudge.domain.validation import describe

# Here the SDKs take a 404 to mean that there is no such prompt, and return None or False.
_PROMPT_HUB = re.compile(r"/api/v1/(repos|platform/hub/repos)/")
_WORD = re.compile(r"[a-z_-]+")


def install(app: FastAPI) -> None:
    for kind in (errors.UserError, RequestValidationError, ValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _reply)
    app.add_exception_handler(HTTPException, _reply)


async def _reply(request: Request, error: Exception) -> JSONResponse:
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
    return JSONResponse({"detail": detail}, status, headers)


def _not_supported(request: Request) -> str:
    return f"tracejudge does not support {request.method} {request.url.path}."
