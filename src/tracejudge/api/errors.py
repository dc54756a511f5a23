"""Errors as HTTP replies: a status that the SDKs act on rightly, and one readable `detail`."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracejudge.domain import errors
from tracejudge.domain.validation import describe


def install(app: FastAPI) -> None:
    for kind in (errors.UserError, RequestValidationError, ValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _reply)
    app.add_exception_handler(HTTPException, _reply)


async def _reply(request: Request, error: Exception) -> JSONResponse:
    status, detail = errors.http_status(error), str(error)
    if isinstance(error, RequestValidationError | ValidationError):
        detail = describe(error.errors())
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        if detail in ("Not Found", "Method Not Allowed"):
            status, detail = (
                404,
                f"tracejudge does not support {request.method} {request.url.path}.",
            )
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"detail": detail}, status, headers)
