"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI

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
from tracejudge.rules.workspace import Workspace


def create_app(workspace: Workspace) -> FastAPI:
    # The stock documentation pages load their scripts from a CDN.
    app = FastAPI(title="tracejudge", version=version("tracejudge"), docs_url=None, redoc_url=None)
    app.state.workspace = workspace
    app.state.intake = ingest.Intake()
    app.add_middleware(Gate, keys=workspace.keys)
    errors.install(app)

    # `rules` comes before `runs`, whose /runs/{run_id} would take /runs/rules.
    for routes in (ingest, feedback, rules, evaluations, runs, threads, projects, access):
        app.include_router(routes.router)
    for routes in (datasets, examples, experiments, retention):
        app.include_router(routes.router)
    for routes in (deliveries, alerts, review, learning, reports, connections, imports):
        app.include_router(routes.router)
    app.include_router(systemone.router(workspace.judges))
    app.include_router(manifests.router)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app
