"""One pooled HTTP client. It follows no redirect, keeps no cookie and bounds what it reads."""

import math
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tracejudge.outbound import guard

if TYPE_CHECKING:
    import aiohttp

REPLY_LIMIT = 16 * 2**20
SKIMMED = 4096


class CallFailed(Exception):
    """No whole reply came. The message names the cause, and never quotes a header or a URL."""


class AddressRefused(CallFailed):
    """The guard refused the host's address, and would again."""


class ReplyTooLarge(CallFailed):
    """The reply went past the client's limit."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def retry_after(self) -> float | None:
        """How many seconds the server asks us to wait, if it says."""
        try:
            if milliseconds := self.headers.get("retry-after-ms"):
                seconds = float(milliseconds) / 1000
            elif ":" in (hint := self.headers.get("retry-after", "")):
                seconds = parsedate_to_datetime(hint).timestamp() - time.time()
            else:
                seconds = float(hint)
        except (ValueError, OverflowError):
            return None
        return max(seconds, 0.0) if math.isfinite(seconds) else None


class Client:
    """Costs nothing until its first call. Callers bound their own concurrency."""

    def __init__(self, reply_limit: int = REPLY_LIMIT) -> None:
        self._reply_limit = reply_limit
        self._session: aiohttp.ClientSession | None = None

    async def post(
        self,
        url: str,
        body: bytes,
        *,
        headers: Mapping[str, str],
        seconds: float,
        skim: bool = False,
        method: str = "POST",
    ) -> Reply:
        """Make one attempt, of at most `seconds` in all. Any status is a reply.

        With `skim`, only the start of an error's body is read, and none of a success's.
        """
        import aiohttp
        from yarl import URL

        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=guarded_socket),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "tracejudge"},
            )
        try:
            async with self._session.request(
                method,
                URL(url, encoded=True),  # as it was given: a query may be signed
                data=body or None,
                headers=headers,
                allow_redirects=False,
                proxy=_proxy_for(url),
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as response:
                content = await (_skim(response) if skim else self._read(response))
                return Reply(response.status, response.headers, content)
        except TimeoutError:
            raise CallFailed(f"no reply came within {seconds:g} s") from None
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, _Guarded):
                raise AddressRefused(str(error.os_error)) from None
            is_refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if is_refused else error.os_error
            raise CallFailed(f"could not connect ({cause})") from None
        except aiohttp.ClientError as error:
            raise CallFailed(f"the connection broke ({type(error).__name__})") from None

    async def _read(self, response: "aiohttp.ClientResponse") -> bytes:
        body = bytearray()
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > self._reply_limit:
                raise ReplyTooLarge(f"the reply is larger than {self._reply_limit:,} bytes")
        return bytes(body)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None


async def _skim(response: "aiohttp.ClientResponse") -> bytes:
    return b"" if response.ok else await response.content.read(SKIMMED)


class _Guarded(OSError):
    """An OSError, so that the connector goes on to the host's other addresses."""


def guarded_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Check the very address about to be dialled, so that a DNS answer cannot change after it."""
    family, kind, protocol, _, (address, *_) = address_info
    if not guard.address_allowed(address):
        raise _Guarded(f"{address} is a link-local or cloud metadata address")
    return socket.socket(family, kind, protocol)


@lru_cache(maxsize=256)
def _proxy_for(url: str) -> str | None:
    """HTTPS_PROXY, subject to NO_PROXY. Plain HTTP goes direct, where the guard can see it."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if parts.scheme != "https" or proxy_bypass(parts.netloc):
        return None
    return getproxies().get("https")
