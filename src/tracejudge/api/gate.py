"""What every request passes first: its path is made canonical, and its key is checked."""

import re

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tracejudge.access.keys import Keys
from tracejudge.api import errors
from tracejudge.domain.errors import Overloaded, TooOften

ATTACHMENT_PATH = "/api/v1/attachment"
EXAMPLE_FILE_PATH = "/api/v1/example-attachment"

PROBE_PATHS = {"/healthz", "/readyz", "/metrics"}
_OWN_PATHS = {*PROBE_PATHS, "/v1/systemone", "/v1/models", "/v1/traces", "/openapi.json"}
# An attachment's link carries its own short-lived key, since the SDKs fetch it without theirs.
KEYLESS_PATHS = {"/healthz", "/readyz", ATTACHMENT_PATH, EXAMPLE_FILE_PATH}
# The SDKs join the endpoint setting to a route in several ways, some of which double a prefix.
_PREFIX = re.compile(r"(?:/api|/v1)*(/v2)?(?=/|$)")
_NO_STREAMS = "tracejudge does not support streamed replies. Use the plain query."


def canonical_path(path: str) -> str:
    if path in _OWN_PATHS or not (prefix := _PREFIX.match(path)):
        return path
    return f"/api{prefix[1] or '/v1'}{path[prefix.end() :]}".rstrip("/")


class Gate:
    """Refuses by default, before any body is read, so that no route can forget to."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] == "http":
            scope["path"] = canonical_path(scope["path"])
            if scope["path"] not in KEYLESS_PATHS:
                respond = await self._refusal(scope) or respond
        await respond(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        request = Request(scope)
        headers = request.headers
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        token = headers.get("x-api-key") or (bearer if scheme.lower() == "bearer" else "")
        token, peer = token.strip(), (scope["client"] or [""])[0]
        try:
            scope["auth"] = await self._keys.identify(token)
            self._keys.guesses.note_key(peer, token, is_right=bool(scope["auth"]))
        except TooOften as error:
            return errors.response(request, 429, str(error), {"Retry-After": str(error.seconds)})
        except Overloaded as error:
            return errors.response(request, 503, str(error), {"Retry-After": "1"})
        if scope["auth"]:
            # The SDKs would find no events in JSON, and take that for an empty result.
            wants_stream = headers.get("accept") == "text/event-stream"
            return errors.response(request, 406, _NO_STREAMS) if wants_stream else None
        message = "The API key is wrong or revoked." if token else "Send an API key as x-api-key."
        return errors.response(request, 401, message, {"WWW-Authenticate": "Bearer"})
