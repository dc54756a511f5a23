"""Pages that show only the start of each long text, and give the rest on request.

The same address with `passage=DIGEST` renders the page again, and replies with that text alone.
So any text in any template can be cut short, without a route that knows where it came from.
"""

import asyncio
from hashlib import blake2b
from typing import Any, NamedTuple

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from tracejudge.domain.errors import NotFound
from tracejudge.web.pages import render, url_with

LONGEST_WHOLE = 6000
SHOWN = 4000


class Passage(NamedTuple):
    shown: str
    length: int
    url: str | None = None
    """Of the whole text, if it is cut."""


async def render_clipped(request: Request, template: str, /, **values: Any) -> Response:
    """Gives the template `clip(text)`. It renders off the event loop, which ingest shares."""
    whole: dict[str, str] = {}

    def clip(text: str) -> Passage:
        if len(text) <= LONGEST_WHOLE:
            return Passage(text, len(text))
        digest = blake2b(text.encode(), digest_size=8).hexdigest()
        whole[digest] = text
        return Passage(text[:SHOWN], len(text), url_with(request, passage=digest))

    page = await asyncio.to_thread(render, request, template, clip=clip, **values)
    if not (wanted := request.query_params.get("passage")):
        return page
    if wanted not in whole:
        raise NotFound("That text has changed. Reload the page.")
    return PlainTextResponse(whole[wanted])
