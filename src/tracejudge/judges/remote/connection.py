"""One call to an endpoint: its key, its share of concurrency, and what each status means."""

import asyncio
import re
from dataclasses import replace

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.judges.keys import host_allowed
from tracejudge.judges.protocol import (
    Denied,
    JudgeError,
    NotReady,
    RateLimited,
    Refused,
    SecretLookup,
    Unavailable,
)
from tracejudge.judges.remote.endpoints import Endpoint
from tracejudge.outbound.client import AddressRefused, CallFailed, Client, Reply

_LONGEST_QUOTE = 300
_SHORTEST_SECRET = 6  # blanking a header value such as "1" would only garble the message
# TypeSafe's words; OpenAI's, vLLM's and llama.cpp's; and Ollama's.
_TOO_LONG = re.compile(
    rb"max_tokens_exceeded|context[ _](length|size|window)|never truncated|context tokens",
    re.IGNORECASE,
)
_OVER_BATCH = b"increase the physical batch size"  # llama.cpp says it with a 500


class TooLong(Refused):
    """The request is over the endpoint's token or size limit; a shorter one may pass."""


class Connection:
    def __init__(self, endpoint: Endpoint, client: Client, secrets: SecretLookup) -> None:
        self.endpoint = endpoint
        self.is_tracejudge = False
        """Whether its last reply said so. Only then is it sent fields of our own."""
        self.refused_fields: set[str] = set()
        """Optional ones that it does not know, and is no longer sent."""
        self._client = client
        self._secrets = secrets
        self._slots = asyncio.Semaphore(endpoint.info.capacity)
        self._who = f"{endpoint.info.name} at {endpoint.info.host}"

    async def post(self, request: JsonObject, *, fresh: bool = False) -> JsonObject:
        """Make one attempt, and return the reply's JSON object or raise a JudgeError."""
        endpoint = self.endpoint
        key = await self._key()
        headers = {name.lower(): value for name, value in endpoint.headers}
        headers["content-type"] = "application/json"
        if fresh:
            headers["cache-control"] = "no-cache"
        if key:
            header = endpoint.service.key_header.lower()
            headers[header] = f"Bearer {key}" if header == "authorization" else key
        try:
            async with self._slots:
                reply = await self._client.post(
                    endpoint.url,
                    jsontext.dumps(request).encode(),
                    headers=headers,
                    seconds=endpoint.timeout_seconds,
                )
        except AddressRefused as error:
            raise Refused(f"{self._who} cannot be called: {error}.") from None
        except CallFailed as error:
            raise Unavailable(f"{self._who} is unavailable: {error}.") from None
        if not 200 <= reply.status < 300:
            raise self._error(reply, key)
        if not isinstance(body := _parsed(reply.body), dict):
            raise self.garbled("is not a JSON object")
        match body:
            case {"error": {"code": int(status)}}:  # OpenRouter's, once a provider has begun
                raise self._error(replace(reply, status=status), key)
        return body

    def garbled(self, fault: str) -> Unavailable:
        return Unavailable(f"The reply from {self._who} {fault}.")

    async def _key(self) -> str | None:
        service = self.endpoint.service
        name = service.secret_name
        key = await self._secrets(name, self.endpoint.url) if name else None
        if not key and service.needs_key:
            raise NotReady(f"{self._who} needs a key. {self._how_to_tie_a_key()}")
        if key and not (key.isascii() and key.isprintable()):
            raise NotReady(f"The secret {name} is not one line of ASCII text. Set it again.")
        return key

    def _how_to_tie_a_key(self) -> str:
        name, host = self.endpoint.service.secret_name, self.endpoint.info.host
        if not host_allowed(self.endpoint.url, [str(host)]):
            host = f"http://{host}"  # a public host gets a key in the clear only if tied so
        first = "" if name else "Give the endpoint a secret_name, such as MY_KEY. "
        name = name or "MY_KEY"
        return (
            f"{first}Save the workspace secret {name} with {host} among its hosts, or set {name} "
            f"in the environment (with TRACEJUDGE_SECRET_HOSTS={name}={host} if that is not the "
            "key's usual host)."
        )

    def _error(self, reply: Reply, key: str | None) -> JudgeError:
        status, service = reply.status, self.endpoint.service
        message = f"{self._who} answered {status}{self._quote(reply, key)}."
        if status == 403 and _is_about_the_text(_parsed(reply.body)):
            return Refused(message)
        if status in (401, 403) and not key:
            return Denied(f"{message} No key was sent. {self._how_to_tie_a_key()}")
        if status in (401, 402, 403) or (status == 429 and b"insufficient_quota" in reply.body):
            advice = f"Check the secret {service.secret_name} and its account." if key else ""
            return Denied(" ".join(filter(None, (message, advice, service.denial_hint))))
        if status == 424:  # another tracejudge, whose own judge is not ready
            return NotReady(message)
        if status in (429, 529) or (status == 503 and reply.retry_after is not None):
            return RateLimited(message, reply.retry_after)
        if status == 408 or (status >= 500 and status != 501):
            return TooLong(message) if _OVER_BATCH in reply.body else Unavailable(message)
        if status == 413 or _TOO_LONG.search(reply.body):
            return TooLong(message)
        if status < 400:
            return Refused(f"{message} Redirects are not followed: give the final URL.")
        return Refused(f"{message} {service.denial_hint}".strip())

    def _quote(self, reply: Reply, key: str | None) -> str:
        """The server's own words, which may repeat the key or a header back at us."""
        words = _message_in(_parsed(reply.body)) or reply.body.decode(errors="replace")
        for secret in (key, *(value.split(" ")[-1] for _, value in self.endpoint.headers)):
            if secret and (secret is key or len(secret) >= _SHORTEST_SECRET):
                words = words.replace(secret, "[secret]")
        words = " ".join(words[:_LONGEST_QUOTE].replace("\0", "").split()).rstrip(".")
        return f": {words}" if words else ""


def _parsed(body: bytes) -> Json:
    try:
        return jsontext.loads(body)
    except Invalid:
        return None


def _is_about_the_text(body: Json) -> bool:
    """OpenRouter's moderation and guardrails refuse one state with the status of a bad key."""
    match body:
        case {"error": {"metadata": {"flagged_input": _} | {"patterns": _}}}:
            return True
    return False


def _message_in(body: Json) -> str | None:
    """The sentence in any of the providers' error shapes."""
    while isinstance(body, dict):
        fields = ("error", "message", "detail", "error_type")
        body = next((body[field] for field in fields if body.get(field)), None)
    if body is None:
        return None
    return jsontext.as_text(body)
