"""What every request for a page passes first, so that no route can forget any of it."""

import hmac
from urllib.parse import parse_qsl, urlencode

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracejudge.access.sign_ins import SignIns
from tracejudge.domain.errors import Invalid, TooLarge, UserError
from tracejudge.web import cookies, errors
from tracejudge.web.pages import POLICY, is_from_script

SIGN_IN_PATH = "/ui/sign-in"
STATIC_PATH = "/ui/static"
MAX_BODY_MIB = 2
MAX_FIELDS = 10_000
FILE_TYPE = "application/octet-stream"
"""A file is left for its route to read, with `read_body` and a limit of its own."""

_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """Finds who is signed in, bounds the body, checks the CSRF token and adds the headers."""

    def __init__(self, app: ASGIApp, sign_ins: SignIns) -> None:
        self._app = app
        self._sign_ins = sign_ins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["auth"] = None
        if scope["path"].startswith(f"{STATIC_PATH}/"):
            await self._app(scope, receive, _with_headers(send, "no-cache"))
            return
        request, respond = Request(scope, receive), self._app
        try:
            if session := cookies.session_of(request):
                scope["auth"] = await self._sign_ins.identify(session)
            if not request.auth and scope["path"] != SIGN_IN_PATH:
                respond = _to_sign_in(request)
            elif request.headers.get("content-type") == FILE_TYPE:
                request.state.form = FormData()
                _check_csrf(request)
            elif request.method not in ("GET", "HEAD"):
                body = await read_body(request, "form", MAX_BODY_MIB)
                request.state.form = _form_in(request, body)
                _check_csrf(request)
                receive = _replaying(body, receive)
        except (UserError, HTTPException, ClientDisconnect) as error:
            respond = await errors.reply(request, error)
        await respond(scope, receive, _with_headers(send, "no-store"))


def _to_sign_in(request: Request) -> Response:
    if request.method != "GET" or is_from_script(request):
        raise HTTPException(401, "You are signed out. Reload the page to sign in again.")
    wanted = request.scope["raw_path"].decode() + (f"?{q}" if (q := request.url.query) else "")
    return RedirectResponse(f"{SIGN_IN_PATH}?{urlencode({'next': wanted})}", 303)


async def read_body(request: Request, noun: str, most_mib: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_mib * 2**20:
            raise TooLarge(f"The {noun} is over the limit of {most_mib} MiB.")
    return bytes(body)


def _form_in(request: Request, body: bytes) -> FormData:
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return FormData()
    text = body.decode(errors="replace")
    try:
        return FormData([*parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FIELDS)])
    except ValueError:
        raise Invalid(f"The form has more than {MAX_FIELDS:,} fields.") from None


def _check_csrf(request: Request) -> None:
    session = cookies.session_of(request)
    given = request.headers.get("x-csrf-token") or request.state.form.get("csrf", "")
    # Another port or subdomain can plant a cookie, and so know its token.
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    expected = cookies.csrf_token(session)
    if is_foreign or not session or not hmac.compare_digest(given.encode(), expected.encode()):
        raise HTTPException(403, "This page is out of date. Reload it and try again.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _with_headers(send: Send, caching: str) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in (_HEADERS | {"Cache-Control": caching}).items():
                headers.setdefault(name, value)
        await send(message)

    return send_with_headers
