"""Errors as a page for a browser, or as JSON for our scripts to show at a form's fields."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracejudge.domain import errors
from tracejudge.domain.validation import describe
from tracejudge.web.pages import is_from_script, render

_TITLES = {
    401: "Signed out",
    403: "Not allowed",
    404: "Not found",
    413: "Too large",
    429: "Too many tries",
    500: "Something went wrong",
    503: "Busy",
}


class FieldErrors(errors.Invalid):
    """Messages by the name of the form field that each is about."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(" ".join(fields.values()))
        self.fields = fields


@contextmanager
def at_field(name: str) -> Iterator[None]:
    """Show a mistake that is found in this block at the field `name`."""
    try:
        yield
    except (errors.Invalid, errors.Conflict) as error:
        raise FieldErrors({name: str(error)}) from None


def install(app: FastAPI) -> None:
    mistakes = (errors.UserError, RequestValidationError, ValidationError, HTTPException)
    for kind in (*mistakes, ClientDisconnect):
        app.add_exception_handler(kind, reply)
    app.add_exception_handler(Exception, _apologise)


async def reply(request: Request, error: Exception) -> Response:
    status, message, fields = errors.http_status(error), str(error), {}
    match error:
        case FieldErrors():
            fields = error.fields
        case RequestValidationError() | ValidationError():
            message = describe(error.errors())
            fields = {
                ".".join(map(str, each["loc"])): describe([{**each, "loc": ()}])
                for each in error.errors()
            }
        case HTTPException(detail="Not Found" | "Method Not Allowed"):
            status, message = 404, "There is no page at this address."
        case HTTPException():
            status, message = error.status_code, error.detail
    response: Response = JSONResponse({"message": message, "fields": fields}, status)
    if not is_from_script(request):
        title = _TITLES.get(status, "That did not work")
        response = render(
            request, "error.html", status=status, title=title, message=message, code=status
        )
    if isinstance(error, errors.TooOften):
        response.headers["Retry-After"] = str(error.seconds)
    return response


async def _apologise(request: Request, _: Exception) -> Response:
    """Starlette raises the error again afterwards, so it reaches the log."""
    message = "This is a fault in tracejudge. The server's log has the details."
    return await reply(request, HTTPException(500, message))
