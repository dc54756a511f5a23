"""The application that serves the pages."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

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
