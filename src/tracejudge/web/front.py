"""One address for the pages and the API."""

import asyncio
from functools import cache

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tracejudge.rules.workspace import Workspace
from tracejudge.web import api_reference, sdk_links, sign_in


def in_front_of(api: FastAPI, workspace: Workspace) -> ASGIApp:
    """The pages under /ui, and `api` for everything else."""

    def build_pages() -> FastAPI:
        from tracejudge.web.app import create_app

        pages = create_app(workspace)
        pages.state.api_document = api.openapi
        return pages

    # Built for their first visitor, so that a restart takes traces sooner.
    @cache
    def pages() -> asyncio.Task[FastAPI]:
        return asyncio.create_task(asyncio.to_thread(build_pages))

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        respond: ASGIApp = api
        if scope["path"] in ("/", "/ui", "/ui/"):
            respond = RedirectResponse(sign_in.HOME, 303)
        elif scope["path"] == "/docs":
            respond = RedirectResponse(api_reference.PATH, 303)
        elif scope["path"] == "/favicon.ico":
            respond = Response(status_code=204)
        elif scope["path"].startswith("/ui/"):
            respond = await asyncio.shield(pages())
        elif scope["path"].startswith("/o/"):
            page = sdk_links.page_for(scope["path"], scope["query_string"].decode("latin-1"))
            respond = RedirectResponse(page or sign_in.HOME, 303)
        await respond(scope, receive, send)

    return dispatch
