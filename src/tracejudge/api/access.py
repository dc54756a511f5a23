"""API keys, provider secrets and saved endpoints. No reply holds a secret, but for a new key's."""

from dataclasses import asdict

from fastapi import Response
from pydantic import BaseModel

from tracejudge.access.keys import Role
from tracejudge.api.routing import (
    ADMINS,
    EDITORS,
    READERS,
    TheWorkspace,
    new_router,
    reply,
    time_out,
)
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.keys import operator_hosts
from tracejudge.judges.remote.presets import PRESETS

router = new_router("access")


class NewKey(BaseModel):
    name: str
    role: Role


class SecretHost(BaseModel):
    host_pattern: str


class NewSecret(BaseModel):
    value: str
    configs: list[SecretHost] | None = None
    """The hosts that it may be sent to, besides its provider's usual one."""


class NewEndpoint(JudgeSpec):
    preset: str | None = None
    """Fills in whatever is not given."""

    def to_spec(self) -> JudgeSpec:
        if self.preset and self.preset not in PRESETS:
            raise Invalid(f"The presets are {', '.join(PRESETS)}.")
        defaults = PRESETS[self.preset].model_dump() if self.preset else {}
        return JudgeSpec(**defaults | self.model_dump(exclude={"preset"}, exclude_unset=True))


@router.get("/v1/keys", dependencies=ADMINS)
async def list_keys(workspace: TheWorkspace) -> Response:
    keys = await workspace.keys.all()
    return reply([asdict(key) | {"created_at": time_out(key.created_at)} for key in keys])


@router.post("/v1/keys", dependencies=ADMINS)
async def create_key(workspace: TheWorkspace, body: NewKey) -> Response:
    """The key is shown this once."""
    token = await workspace.keys.create(body.name, body.role)
    key = await workspace.keys.identify(token)
    return reply({"id": key and key.id, "name": body.name, "role": body.role, "key": token})


@router.delete("/v1/keys/{key_id}", dependencies=ADMINS)
async def revoke_key(workspace: TheWorkspace, key_id: str) -> Response:
    await workspace.keys.revoke(key_id)
    return reply({})


@router.get("/v2/workspaces/current/secrets", dependencies=EDITORS)
async def list_secrets(workspace: TheWorkspace) -> Response:
    items = [
        {
            "key": name,
            "configs": [
                {"host_pattern": host, "source": "DEFAULT"} for host in operator_hosts(name)
            ]
            + [{"host_pattern": host, "source": "CUSTOM"} for host in secret.hosts],
        }
        for name, secret in (await workspace.secrets.all()).items()
    ]
    return reply({"items": items, "next_cursor": None})


@router.put("/v1/workspaces/current/secrets/{name}", dependencies=ADMINS)
async def save_secret(workspace: TheWorkspace, name: str, body: NewSecret) -> Response:
    await workspace.save_secret(
        name, body.value, [host.host_pattern for host in body.configs or ()]
    )
    return reply({"key": name})


@router.delete("/v1/workspaces/current/secrets/{name}", dependencies=ADMINS)
async def delete_secret(workspace: TheWorkspace, name: str) -> Response:
    await workspace.secrets.delete(name)
    return reply({})


@router.get("/v1/judges", dependencies=READERS)
async def list_judges(workspace: TheWorkspace) -> Response:
    """Every judge that can be chosen by name, with its limits and where it sends states."""
    return reply(await workspace.judges.catalogue())


@router.get("/v1/endpoints", dependencies=READERS)
async def list_endpoints(workspace: TheWorkspace) -> Response:
    saved = await workspace.endpoints.get()
    return reply([_endpoint(name, spec) for name, spec in saved.items()])


@router.put("/v1/endpoints/{name}", dependencies=ADMINS)
async def save_endpoint(workspace: TheWorkspace, name: str, body: NewEndpoint) -> Response:
    spec = body.to_spec()
    await workspace.save_endpoint(name, spec)
    info = workspace.judges.check_endpoint(name, spec)
    return reply(_endpoint(name, spec) | {"notices": info.notices})


@router.delete("/v1/endpoints/{name}", dependencies=ADMINS)
async def delete_endpoint(workspace: TheWorkspace, name: str) -> Response:
    await workspace.delete_endpoint(name)
    return reply({})


def _endpoint(name: str, spec: JudgeSpec) -> JsonObject:
    settings = spec.model_dump(exclude={"headers"}, exclude_none=True)
    return {"name": name, **settings, "header_names": list(spec.headers)}
