"""The application that serves the pages."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from tracejudge.rules.workspace import Workspace
from tracejudge.web import (
    alerts,
    api_reference,
    automations,
    browsing,
    charts,
    connections,
    datasets,
    deliveries,
    errors,
    evaluators,
    imports,
    learning,
    projects,
    review,
    sdk_links,
    settings,
    sign_in,
)
from tracejudge.web.gate import STATIC_PATH, Gate

_AREAS = (
    sign_in,
    projects,
    datasets,
    settings,
    browsing,
    charts,
    evaluators,
    learning,
    automations,
    alerts,
    deliveries,
    review,
    connections,
    imports,
    api_reference,
)


def create_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.add_middleware(Gate, sign_ins=workspace.sign_ins)
    errors.install(app)
    app.mount(STATIC_PATH, StaticFiles(directory=Path(__file__).with_name("static")))
    for area in _AREAS:
        app.include_router(area.router)
    return app


def in_front_of(api: FastAPI, workspace: Workspace) -> ASGIApp:
    """One application: the pages under /ui, and `api` for everything else."""
    pages = create_app(workspace)
    pages.state.api_document = api.openapi

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        respond: ASGIApp = api
        if scope["path"] in ("/", "/ui", "/ui/"):
            respond = RedirectResponse(sign_in.HOME, 303)
        elif scope["path"] == "/docs":
            respond = RedirectResponse(api_reference.PATH, 303)
        elif scope["path"] == "/favicon.ico":
            respond = Response(status_code=204)
        elif scope["path"].startswith("/ui/"):
            respond = pages
        elif scope["path"].startswith("/o/"):
            page = sdk_links.page_for(scope["path"], scope["query_string"].decode("latin-1"))
            respond = RedirectResponse(page or sign_in.HOME, 303)
        await respond(scope, receive, send)

    return dispatch
