"""The calls that are made to LangSmith, paced and retried, and their faults in plain words."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tracejudge.connectors.pacing import Kind, Paces
from tracejudge.domain import clock
from tracejudge.domain.clock import Micros
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.ingest import values
from tracejudge.outbound.client import AddressRefused, CallFailed, Client, Reply, ReplyTooLarge

if TYPE_CHECKING:
    from langsmith import AsyncLangsmith
    from langsmith.types import RunSelectField

REPLY_LIMIT = 64 * 2**20
RUN_PAGE = 1000
FEEDBACK_PAGE = 100
ATTEMPTS = 3
_FEEDBACK = "/api/v1/feedback"
_PASSING = {408, 425, 429}
_ADVICE = {
    401: "The key is wrong or has expired.",
    403: "The key may not do this. One that covers several workspaces needs the workspace's id.",
}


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
    def __init__(self, sdk: "AsyncLangsmith", paces: Paces) -> None:
        self._sdk = sdk
        self._paces = paces

    @classmethod
    async def at(
        cls, client: Client, paces: Paces, url: str, key: str, workspace_id: str | None
    ) -> "Far":
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.transport")
        return cls(module.new_sdk(client, url, key, workspace_id), paces)

    async def projects(self, **which: Any) -> list[JsonObject]:
        sessions = self._sdk.sessions.with_raw_response
        return _page(await self._call("other", lambda: sessions.list_v2(**which))).items

    async def rules(self, project_id: str) -> list[JsonObject]:
        rules = self._sdk.evaluators.with_raw_response
        found: list[JsonObject] = []
        query: dict[str, Any] = {"project_id": project_id}
        while True:
            page = _page(await self._call("other", lambda: rules.list_v2(**query)))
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
        """Of those that began from `start` until before `end`, the latest first."""
        query: dict[str, Any] = {
            "project_ids": [project_id],
            "min_start_time": clock.to_datetime(start),
            "max_start_time": clock.to_datetime(end),
            "selects": list(selects),
            "page_size": RUN_PAGE,
            **({"cursor": page} if page else {}),
            **narrowing,
        }
        runs = self._sdk.runs.with_raw_response
        return _page(await self._call("query", lambda: runs.query_v2(**query)))

    # The generated client has no feedback resource, and the classic one takes no transport.

    async def feedback(self, project_id: str, page: str | None = None, **which: Any) -> Page:
        offset = int(page or 0)
        query = {"session": project_id, "limit": FEEDBACK_PAGE, "offset": offset, **which}
        body = await self._call(
            "other", lambda: self._sdk.get(_FEEDBACK, cast_to=bytes, options={"params": query})
        )
        items = _objects(_json(body))
        return Page(items, str(offset + len(items)) if len(items) >= FEEDBACK_PAGE else None)

    async def one_feedback(self, id: str) -> JsonObject | None:
        url = f"{_FEEDBACK}/{id}"
        body = await self._call("other", lambda: self._sdk.get(url, cast_to=bytes), but=404)
        return None if body is None else _objects([_json(body)])[0]

    async def create_feedback(self, entry: JsonObject) -> None:
        """One attempt. A conflict means that an earlier one arrived."""
        call = partial(self._sdk.post, _FEEDBACK, body=entry, cast_to=bytes)
        if (body := await self._call("write", call, but=409, attempts=1)) is not None:
            _json(body)  # a gateway's page of HTML is no success

    async def delete_feedback(self, id: str) -> None:
        url = f"{_FEEDBACK}/{id}"
        await self._call("other", lambda: self._sdk.delete(url, cast_to=bytes), but=404)

    async def _call(
        self,
        kind: Kind,
        call: Callable[[], Awaitable[Any]],
        *,
        but: int | None = None,
        attempts: int = ATTEMPTS,
    ) -> bytes | None:
        """The reply's body, or None if its status is `but`."""
        for _ in range(attempts - 1):
            with suppress(Unavailable):
                return await self._attempt(kind, call, but)
        return await self._attempt(kind, call, but)

    async def _attempt(
        self, kind: Kind, call: Callable[[], Awaitable[Any]], but: int | None
    ) -> bytes | None:
        from langsmith import APIConnectionError, APIStatusError

        if not await self._paces.turn(kind):
            raise Unavailable("LangSmith has asked for a pause, as it does past a rate limit.")
        try:
            result = await call()
            return result if isinstance(result, bytes) else bytes(await result.read())
        except APIConnectionError as error:
            raise _no_reply(error.__cause__ or error) from None
        except APIStatusError as error:
            reply: Reply = error.response.extensions["reply"]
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


def _no_reply(cause: BaseException) -> BaseException:
    if not isinstance(cause, CallFailed):
        return cause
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
