"""API keys."""

from fastapi import Request, Response
from pydantic import BaseModel

from tracejudge.access.keys import Role
from tracejudge.web.errors import at_field
from tracejudge.web.pages import is_from_script, redirect, render
from tracejudge.web.routing import ADMINS, TheForm, TheWorkspace, filled_in, new_router

PATH = "/ui/settings/keys"

router = new_router()


class NewKey(BaseModel):
    name: str = ""
    role: Role


@router.get("/settings/keys", dependencies=ADMINS)
async def list_keys(request: Request, workspace: TheWorkspace) -> Response:
    return render(request, "settings/keys.html", keys=await workspace.keys.all(), new_key=None)


@router.post("/settings/keys", dependencies=ADMINS)
async def create_key(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    """The key is in this reply and no other."""
    asked = filled_in(NewKey, form)
    with at_field("name"):
        token = await workspace.keys.create(asked.name, asked.role)
    template = "settings/key_table.html" if is_from_script(request) else "settings/keys.html"
    return render(request, template, keys=await workspace.keys.all(), new_key=token)


@router.post("/settings/keys/{key_id}/revoke", dependencies=ADMINS)
async def revoke_key(request: Request, workspace: TheWorkspace, key_id: str) -> Response:
    await workspace.keys.revoke(key_id)
    return redirect(request, PATH, "Key revoked")
