"""The calls that are made to LangSmith, paced and retried, and their faults in plain words."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

from tracejudge.connectors.pacing import Kind, Paces
from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text, dumps
from tracejudge.ingest import values
from tracejudge.outbound.client import AddressRefused, CallFailed, Client, Reply, ReplyTooLarge

if TYPE_CHECKING:
    from langsmith import AsyncLangsmith
    from langsmith.types import RunSelectField

REPLY_LIMIT = 64 * 2**20
RUN_PAGE = 1000
FEEDBACK_PAGE = 100
ATTEMPTS = 3
SECONDS = 60
_PASSING = {408, 425, 429}
_ADVICE = {
    401: "The key is wrong or has expired.",
    403: "The key may not do this. One that covers several workspaces needs the workspace's id.",
}

_Call: TypeAlias = Callable[[], Awaitable[Reply]]
Send: TypeAlias = Callable[..., Awaitable[Reply]]
"""Takes a URL, a body and a `method`. Only our own headers go with them."""


class FarError(Invalid):
    """Its message quotes neither the key nor the address."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(FarError):
    """The same call may work later."""


class Oversized(FarError):
    """Fewer records may fit."""


class Page(NamedTuple):
    items: list[JsonObject]
    next: str | None


class Far:
    def __init__(self, sdk: "AsyncLangsmith", send: Send, paces: Paces) -> None:
        self._sdk = sdk
        self._send = send
        self._feedback_url = f"{str(sdk.base_url).rstrip('/')}/api/v1/feedback"
        self._paces = paces

    @classmethod
    async def at(
        cls, client: Client, paces: Paces, url: str, key: str, workspace_id: str | None
    ) -> "Far":
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.transport")
        headers = {"X-API-Key": key} | dict.fromkeys(("Content-Type", "Accept"), "application/json")
        if workspace_id:
            headers["X-Tenant-Id"] = workspace_id
        send = partial(client.post, headers=headers, seconds=SECONDS)
        return cls(module.new_sdk(send, url, key, workspace_id), send, paces)

    async def projects(self, **which: Any) -> list[JsonObject]:
        sessions = self._sdk.sessions.with_raw_response
        return (await self._query("other", sessions.list_v2, **which)).items

    async def rules(self, project_id: str) -> list[JsonObject]:
        rules = self._sdk.evaluators.with_raw_response
        found: list[JsonObject] = []
        query: dict[str, Any] = {"project_id": project_id}
        while True:
            page = await self._query("other", rules.list_v2, **query)
            found += page.items
            if page.next in (None, query.get("cursor")):
                return found
            query["cursor"] = page.next

    async def runs(
        self,
        project_id: str,
        start: Micros,
        end: Micros,
        selects: "Sequence[RunSelectField]",
        page: str | None = None,
        **narrowing: Any,
    ) -> Page:
        """Of those that began from `start` until before `end`."""
        query: dict[str, Any] = {
            "project_ids": [project_id],
            "min_start_time": clock.to_datetime(start),
            "max_start_time": clock.to_datetime(end),
            "selects": list(selects),
            "page_size": RUN_PAGE,
            **({"cursor": page} if page else {}),
            **narrowing,
        }
        return await self._query("query", self._sdk.runs.with_raw_response.query_v2, **query)

    # The generated client has no feedback resource, and the classic one takes no transport.

    async def feedback(self, project_id: str, page: str | None = None, **which: Any) -> Page:
        offset = int(page or 0)
        query = {"session": project_id, "limit": FEEDBACK_PAGE, "offset": offset, **which}
        body = await self._call("other", self._on_feedback("GET", f"?{urlencode(query)}"))
        items = _objects(_json(body))
        return Page(items, str(offset + len(items)) if len(items) >= FEEDBACK_PAGE else None)

    async def one_feedback(self, id: str) -> JsonObject | None:
        body = await self._call("other", self._on_feedback("GET", f"/{id}"), but=404)
        return None if body is None else _objects([_json(body)])[0]

    async def create_feedback(self, entry: JsonObject) -> None:
        """One attempt. A conflict means that an earlier one arrived."""
        call = self._on_feedback("POST", body=dumps(entry).encode())
        if (body := await self._call("write", call, but=409, attempts=1)) is not None:
            _json(body)  # a gateway's page of HTML is no success

    async def delete_feedback(self, id: str) -> None:
        await self._call("other", self._on_feedback("DELETE", f"/{id}"), but=404)

    def _on_feedback(self, method: str, rest: str = "", body: bytes = b"") -> _Call:
        return partial(self._send, self._feedback_url + rest, body, method=method)

    async def _query(self, kind: Kind, method: Callable[..., Awaitable[Any]], **query: Any) -> Page:
        """One page, from a method of the SDK's."""
        from langsmith import APIConnectionError, APIStatusError

        async def call() -> Reply:
            try:
                response = (await method(**query)).http_response
            except APIConnectionError as error:
                raise error.__cause__ or error from None
            except APIStatusError as error:
                response = error.response
            reply: Reply = response.extensions["reply"]
            return reply

        return _page(await self._call(kind, call))

    async def _call(
        self,
        kind: Kind,
        call: _Call,
        *,
        but: int | None = None,
        attempts: int = ATTEMPTS,
    ) -> bytes | None:
        """The reply's body, or None if its status is `but`."""
        for _ in range(attempts - 1):
            with suppress(Unavailable):
                return await self._attempt(kind, call, but)
        return await self._attempt(kind, call, but)

    async def _attempt(self, kind: Kind, call: _Call, but: int | None) -> bytes | None:
        if not await self._paces.turn(kind):
            raise Unavailable("LangSmith has asked for a pause, as it does past a rate limit.")
        try:
            reply = await call()
        except CallFailed as error:
            raise _no_reply(error) from None
        if 200 <= reply.status < 300:
            return reply.body
        if reply.status == but:
            return None
        if reply.status == 429 or reply.retry_after:
            self._paces.hold(kind, 10 if reply.retry_after is None else reply.retry_after)
        raise self._refusal(reply)

    def _refusal(self, reply: Reply) -> FarError:
        said = ""
        with suppress(Invalid, LookupError, TypeError):
            said = as_text(values.parse(reply.body)["detail"])
        said = said.replace(self._sdk.api_key or "", "…")[:200]
        if 300 <= reply.status < 400:
            said = "It is a redirect, and those are not followed. Give the final address."
        message = f"LangSmith answered {reply.status}. {_ADVICE.get(reply.status, said)}".strip()
        is_passing = reply.status in _PASSING or reply.status >= 500
        return (Unavailable if is_passing else FarError)(message, reply.status)


def _no_reply(cause: CallFailed) -> FarError:
    kind = {AddressRefused: FarError, ReplyTooLarge: Oversized}.get(type(cause), Unavailable)
    return kind(f"LangSmith did not answer: {cause}.")


def _unexpected() -> FarError:
    return Unavailable("The reply is not from LangSmith's API. Check the address.")


def _json(body: bytes | None) -> Json:
    try:
        return values.parse(body or b"")
    except Invalid:
        raise _unexpected() from None


def _objects(items: Json) -> list[JsonObject]:
    if type(items) is not list or not all(type(item) is dict for item in items):
        raise _unexpected()
    return items


def _page(body: bytes | None) -> Page:
    match _json(body):
        case {"items": items} as page:
            return Page(_objects(items or []), page.get("next_cursor") or None)
    raise _unexpected()
