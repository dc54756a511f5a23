"""Provider secrets. A value goes in, and never comes back out."""

from typing import NamedTuple

from fastapi import Request, Response

from tracejudge.access.secrets import Secret
from tracejudge.judges.keys import AZURE_KEY, USUAL_HOSTS, environment_secrets, operator_hosts
from tracejudge.web.errors import FieldErrors
from tracejudge.web.pages import redirect, render
from tracejudge.web.routing import ADMINS, EDITORS, TheForm, TheWorkspace, new_router

PATH = "/ui/settings/secrets"
PROVIDERS_SECRETS = (*USUAL_HOSTS, AZURE_KEY)

router = new_router()


class Row(NamedTuple):
    name: str
    stored: Secret | None
    is_in_environment: bool
    usual_hosts: tuple[str, ...]


@router.get("/settings/secrets", dependencies=EDITORS)
async def list_secrets(request: Request, workspace: TheWorkspace) -> Response:
    stored = await workspace.secrets.all()
    rows = [
        Row(name, stored.get(name), await _is_in_environment(name), operator_hosts(name))
        for name in dict.fromkeys([*stored, *PROVIDERS_SECRETS])
    ]
    return render(request, "settings/secrets.html", rows=rows)


@router.post("/settings/secrets", dependencies=ADMINS)
async def save_secret(request: Request, workspace: TheWorkspace, form: TheForm) -> Response:
    name, hosts = form.get("name", "").strip(), form.get("hosts", "").replace(",", " ").split()
    if "is_new" in form and name in await workspace.secrets.all():
        raise FieldErrors({"name": f"{name} is stored already. Use Replace in its row."})
    await workspace.save_secret(name, form.get("value", ""), hosts)
    return redirect(request, PATH, "Secret saved")


@router.post("/settings/secrets/{name}/delete", dependencies=ADMINS)
async def delete_secret(request: Request, workspace: TheWorkspace, name: str) -> Response:
    await workspace.secrets.delete(name)
    return redirect(request, PATH, "Secret deleted")


async def _is_in_environment(name: str) -> bool:
    urls = [host if "://" in host else f"https://{host}" for host in operator_hosts(name)]
    return bool(urls and await environment_secrets(name, urls[0]))
