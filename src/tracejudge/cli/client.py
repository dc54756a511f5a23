"""How client commands reach a running server: at `TRACEJUDGE_URL`, with `TRACEJUDGE_API_KEY`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from tracejudge.domain.errors import UserError
from tracejudge.settings import Settings

CONNECT_SECONDS = 10
REPLY_SECONDS = 300

_CONNECTIONS: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}
_BAD_INPUT = {400, 409, 413, 422}


class NoService(UserError):
    """The server is down, is not tracejudge, or does not accept the key."""


class Rejected(UserError):
    """The server read the request, and found fault with it."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["detail"])
        self.reply = reply


class Client:
    """It follows no redirect and uses no proxy, so the key goes only where it was told to."""

    def __init__(self) -> None:
        settings = Settings()
        self.url = settings.url.strip().rstrip("/")
        self._key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise NoService("Set TRACEJUDGE_API_KEY to a key of the server.")

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """JSON in and out."""
        content = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        return json.loads(self.send(method, path, content, headers, **query))

    def send(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        **query: object,
    ) -> bytes:
        """The body of a successful reply."""
        target = f"{path}?{urlencode(query, doseq=True)}" if query else path
        connection, prefix = self._connect()
        with closing(connection):
            try:
                all_headers = {**(headers or {}), "x-api-key": self._key}
                connection.request(method, prefix + target, body, all_headers)
                reply = connection.getresponse()
                content = reply.read()
            except (OSError, HTTPException) as error:
                raise NoService(f"The server at {self.url} did not reply: {error!r}") from None
        if 200 <= reply.status < 300 and reply.headers.get_content_type() != "text/html":
            return content
        raise self._failure(reply.status, content)

    def _connect(self) -> tuple[HTTPConnection, str]:
        try:
            parts = urlsplit(self.url)
            if not parts.hostname or "@" in parts.netloc:
                raise ValueError(self.url)
            kind = _CONNECTIONS[parts.scheme]
            # `parts.port` refuses a number that the socket would wrap round to another port.
            port = kind.default_port if parts.port is None else parts.port
            connection = kind(parts.hostname, port, timeout=CONNECT_SECONDS)
            connection.connect()
        except (KeyError, ValueError, HTTPException):
            raise NoService("TRACEJUDGE_URL must look like http://127.0.0.1:8484.") from None
        except OSError as error:
            raise NoService(
                f"Cannot reach a server at {self.url} ({error.strerror or error}). Start one "
                "with `tracejudge serve`, or set TRACEJUDGE_URL."
            ) from None
        connection.sock.settimeout(REPLY_SECONDS)
        return connection, parts.path

    def _failure(self, status: int, content: bytes) -> UserError:
        try:
            reply = json.loads(content)
            detail = reply["detail"]
        except (ValueError, LookupError, TypeError):
            advice = "See the server's log." if status >= 500 else "Check TRACEJUDGE_URL."
            return NoService(f"{self.url} gave an unexpected reply, with status {status}. {advice}")
        if status in _BAD_INPUT:
            return Rejected(reply)
        if status == 401:
            detail = "The key in TRACEJUDGE_API_KEY is wrong or revoked."
        return NoService(f"The server at {self.url} refused: {detail}")
