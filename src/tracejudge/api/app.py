"""The HTTP application."""

import asyncio
import threading
import warnings
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request

from tracejudge.api import (
    access,
    alerts,
    connections,
    datasets,
    deliveries,
    errors,
    evaluations,
    examples,
    experiments,
    feedback,
    imports,
    ingest,
    learning,
    manifests,
    monitoring,
    projects,
    reports,
    retention,
    review,
    rules,
    runs,
    systemone,
    threads,
)
from tracejudge.api.gate import Gate
from tracejudge.api.routing import new_router
from tracejudge.domain.jsontext import JsonObject
from tracejudge.rules.workspace import Workspace

# `rules` comes before `runs`, whose /runs/{run_id} would take /runs/rules.
_ROUTES = (
    ingest, feedback, rules, evaluations, runs, threads, projects, access, datasets, examples,
    experiments, retention, deliveries, alerts, review, learning, reports, connections, imports,
    manifests, monitoring,
)  # fmt: skip
_router = new_router("server", prefix="")


class _Api(FastAPI):
    _building = threading.Lock()

    def openapi(self) -> dict[str, Any]:
        """The first call takes a second or two, so call it in a thread."""
        from tracejudge.api.openapi import document_of

        with self._building:
            self.openapi_schema = self.openapi_schema or document_of(self)
        return self.openapi_schema


def create_app(workspace: Workspace) -> FastAPI:
    # FastAPI silences this itself, except for a model whose building was deferred.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value 'body'")
    # The stock documentation pages load their scripts from a CDN. Ours is among the web pages.
    app = _Api(title="tracejudge", version=version("tracejudge"), openapi_url=None)
    app.state.workspace = workspace
    app.state.intake = ingest.Intake()
    app.add_middleware(Gate, keys=workspace.keys)
    errors.install(app)

    for module in _ROUTES:
        app.include_router(module.router)
    app.include_router(systemone.router(workspace.judges))
    app.include_router(_router)
    return app


@_router.get("/openapi.json", summary="Read the OpenAPI document")
async def read_document(request: Request) -> JsonObject:
    app: FastAPI = request.app
    return await asyncio.to_thread(app.openapi)
