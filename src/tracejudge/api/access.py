"""API keys, provider secrets and saved endpoints. No reply holds a secret, but for a new key's."""

from collections.abc import Sequence

from pydantic import BaseModel

from tracejudge.access.keys import Role
from tracejudge.api.replies import Empty, Page
from tracejudge.api.replies import access as replies
from tracejudge.api.routing import ADMINS, EDITORS, READERS, TheWorkspace, new_router
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.keys import operator_hosts
from tracejudge.judges.protocol import JudgeInfo
from tracejudge.judges.remote.presets import spec_from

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


@router.get("/v1/keys", dependencies=ADMINS)
async def list_keys(workspace: TheWorkspace) -> list[replies.ApiKey]:
    return [replies.ApiKey.of(key) for key in await workspace.keys.all()]


@router.post("/v1/keys", dependencies=ADMINS)
async def create_key(workspace: TheWorkspace, body: NewKey) -> replies.CreatedKey:
    """The key is shown this once."""
    token = await workspace.keys.create(body.name, body.role)
    return replies.CreatedKey.of(await workspace.keys.identify(token), key=token)


@router.delete("/v1/keys/{key_id}", dependencies=ADMINS)
async def revoke_key(workspace: TheWorkspace, key_id: str) -> Empty:
    await workspace.keys.revoke(key_id)
    return Empty()


@router.get("/v2/workspaces/current/secrets", dependencies=EDITORS)
async def list_secrets(workspace: TheWorkspace) -> Page[replies.Secret]:
    saved = await workspace.secrets.all()
    items = [_secret(name, secret.hosts) for name, secret in saved.items()]
    return Page(items=items, next_cursor=None)


@router.put("/v1/workspaces/current/secrets/{name}", dependencies=ADMINS)
async def save_secret(workspace: TheWorkspace, name: str, body: NewSecret) -> replies.SecretName:
    await workspace.save_secret(
        name, body.value, [host.host_pattern for host in body.configs or ()]
    )
    return replies.SecretName(key=name)


@router.delete("/v1/workspaces/current/secrets/{name}", dependencies=ADMINS)
async def delete_secret(workspace: TheWorkspace, name: str) -> Empty:
    await workspace.secrets.delete(name)
    return Empty()


@router.get("/v1/judges", dependencies=READERS)
async def list_judges(workspace: TheWorkspace) -> list[JudgeInfo]:
    """Every judge that can be chosen by name, with its limits and where it sends states."""
    return await workspace.judges.catalogue()


@router.get("/v1/endpoints", dependencies=READERS)
async def list_endpoints(workspace: TheWorkspace) -> list[replies.Endpoint]:
    saved = await workspace.endpoints.get()
    return [_endpoint(name, spec) for name, spec in saved.items()]


@router.put("/v1/endpoints/{name}", dependencies=ADMINS)
async def save_endpoint(workspace: TheWorkspace, name: str, body: NewEndpoint) -> replies.Endpoint:
    spec = spec_from(body.preset, **body.model_dump(exclude={"preset"}, exclude_unset=True))
    await workspace.save_endpoint(name, spec)
    info = workspace.judges.check_endpoint(name, spec)
    return _endpoint(name, spec, notices=info.notices)


@router.delete("/v1/endpoints/{name}", dependencies=ADMINS)
async def delete_endpoint(workspace: TheWorkspace, name: str) -> Empty:
    await workspace.delete_endpoint(name)
    return Empty()


def _secret(name: str, hosts: Sequence[str]) -> replies.Secret:
    usual = [replies.TiedHost(host_pattern=host, source="DEFAULT") for host in operator_hosts(name)]
    own = [replies.TiedHost(host_pattern=host, source="CUSTOM") for host in hosts]
    return replies.Secret(key=name, configs=usual + own)


def _endpoint(name: str, spec: JudgeSpec, **more: object) -> replies.Endpoint:
    settings = spec.model_dump(exclude={"headers"}, exclude_none=True)
    return replies.Endpoint.of(name=name, header_names=list(spec.headers), **settings, **more)
