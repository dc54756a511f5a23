"""Settings, of the workspace and of each project."""

from fastapi import APIRouter, Request, Response

from tracejudge.access.keys import Role
from tracejudge.web.pages import redirect
from tracejudge.web.settings import endpoints, keys, project, retention, secrets

router = APIRouter()
for part in (keys, secrets, endpoints, retention, project):
    router.include_router(part.router)


@router.get("/ui/settings")
async def open_settings(request: Request) -> Response:
    is_admin = request.auth.role == Role.ADMIN
    return redirect(request, keys.PATH if is_admin else endpoints.PATH)
