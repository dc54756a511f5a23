"""What an orchestrator and Prometheus ask of a process. A worker serves nothing else."""

from fastapi import APIRouter, FastAPI

from tracejudge.api import errors
from tracejudge.api.gate import Gate
from tracejudge.rules.workspace import Workspace

router = APIRouter()


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


def worker_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.add_middleware(Gate, keys=workspace.keys)
    errors.install(app)
    app.include_router(router)
    return app
