"""Making and changing connections. The far side is asked before anything is saved."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator
from sqlalchemy import Connection

from tracejudge.connectors import copying, keys
from tracejudge.connectors.far import REPLY_LIMIT, Far
from tracejudge.connectors.pacing import AttachSettings, Paces
from tracejudge.domain import clock
from tracejudge.domain.connections import HOSTED_URL, Link, Options
from tracejudge.domain.errors import Conflict, Invalid, UserError
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.spelling import did_you_mean
from tracejudge.domain.sweeps import Sweep
from tracejudge.ingest.values import as_uuid
from tracejudge.outbound.client import Client
from tracejudge.outbound.guard import check_url
from tracejudge.rules.workspace import Workspace
from tracejudge.store.connections import connections
from tracejudge.store.tracing import projects

LONGEST_HISTORY = 400 * clock.DAY
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_API_PATH = re.compile(r"((?<!/)/api(/v[12])?)?/*$")
_WEB_APP = re.compile(r"^(https://(?:\w+\.)?)(?<!api\.)(smith\.langchain\.com)([/?].*)?$")


class Change(Options):
    """Only what is given changes."""

    url: str = HOSTED_URL
    api_key: SecretStr | None = None
    """It is needed again whenever `url` changes."""
    workspace_id: UUID | None = None
    """For a key that covers several workspaces."""
    since: datetime | None = None
    """Traces are followed from this time on. It can be moved back, and by default is now."""

    @field_validator("url")
    @classmethod
    def _is_a_server(cls, url: str) -> str:
        """People give the address that their SDK has, or the one in their browser."""
        url = _WEB_APP.sub(r"\1api.\2", url.strip())
        check_url(url)
        if "?" in url or "#" in url:
            raise Invalid("Give the server's address without a query.")
        return _API_PATH.sub("", url, count=1)

    @field_validator("api_key")
    @classmethod
    def _is_a_key(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise Invalid("A key is one line of ASCII text.")
        return SecretStr(text) if text else None

    @field_validator("since")
    @classmethod
    def _is_within_reach(cls, since: datetime | None) -> datetime | None:
        if since and not 0 <= clock.now() - clock.from_datetime(since) <= LONGEST_HISTORY:
            raise Invalid("Give a time in the last 400 days.")
        return since

    def options_over(self, current: Options) -> Options:
        said = self.model_fields_set & Options.model_fields.keys()
        return current.model_copy(update=self.model_dump(include=said))


class NewConnection(Change):
    far_project: str = Field(min_length=1)
    """Its name or id on LangSmith."""
    project: str | None = None
    """The name of the project here, which is made if need be. By default, the same."""


class _Address(BaseModel):
    model_config = ConfigDict(frozen=True)

    url: str
    key: SecretStr
    workspace_id: str | None

    @classmethod
    def of(cls, workspace: Workspace, change: Change, link: Link | None = None) -> Self:
        said = change.model_fields_set
        check_key_given(change, link)
        workspace_id = change.workspace_id and str(change.workspace_id)
        return cls(
            url=link.url if link and "url" not in said else change.url,
            key=change.api_key or workspace.vault.unseal(link.sealed_key if link else ""),
            workspace_id=link.workspace_id if link and "workspace_id" not in said else workspace_id,
        )

    @asynccontextmanager
    async def far(self) -> AsyncIterator[Far]:
        client, paces = Client(REPLY_LIMIT), Paces(AttachSettings().rate)
        try:
            key = self.key.get_secret_value()
            yield await Far.at(client, paces, self.url, key, self.workspace_id)
        finally:
            await client.close()

    def fields(self, workspace: Workspace, far_project: JsonObject) -> dict[str, Any]:
        return {
            "account": f"{self.url} {far_project.get('tenant_id')}",
            "url": self.url,
            "workspace_id": self.workspace_id,
            "sealed_key": workspace.vault.seal(self.key.get_secret_value()),
            "far_project_id": as_uuid(far_project["id"], "id"),
            "far_project_name": str(far_project.get("name")),
        }


def check_key_given(change: Change, link: Link | None) -> None:
    """A saved key never follows to another address."""
    if not change.api_key and not link:
        raise Invalid("Give LangSmith's API key, as `api_key`.")
    if not change.api_key and link and "url" in change.model_fields_set and change.url != link.url:
        raise Invalid("The address has changed, so give the key again.")


async def attach(workspace: Workspace, new: NewConnection) -> Link:
    address = _Address.of(workspace, new)
    async with address.far() as far:
        fields = address.fields(workspace, await _find_project(far, new.far_project.strip()))
    fields["since"] = clock.from_datetime(new.since) if new.since else clock.now()
    name = (new.project or "").strip() or fields["far_project_name"]
    options = Options(paused=True) if new.write_back else new.options_over(Options())

    def save(connection: Connection) -> Link:
        if projects.search(connection, ids=[fields["far_project_id"]]):
            raise Invalid("That project is on this very server.")
        project = next(iter(projects.search(connection, name=name)), None)
        project = project or projects.create(connection, name)
        return connections.create(connection, project, options=options, **fields)

    link = await workspace.database.write(save)
    if not new.write_back:
        return link
    try:
        return await update(workspace, link, Change(**new.options_over(Options()).model_dump()))
    except UserError:
        await workspace.database.write(connections.delete, link.id)
        raise


async def update(workspace: Workspace, link: Link, change: Change) -> Link:
    """With no change, it only tries again whatever has failed."""
    options = change.options_over(link.options)
    fields: dict[str, Any] = {"options": options}
    if change.since:
        if (since := clock.from_datetime(change.since)) > link.since:
            raise Invalid("`since` can only be moved back.")
        fields |= {"since": since, "run_sweep": link.run_sweep.sent_back(link.since, since)}
        fields["feedback_sweep"] = Sweep.starting_at(since)
    given = change.model_dump(mode="json", include={"url", "workspace_id"}, exclude_unset=True)
    is_moved = change.api_key or any(getattr(link, name) != said for name, said in given.items())
    had_keys = link.options.write_back and link.options.prefix == options.prefix
    has_new_keys = options.write_back and not had_keys
    if is_moved or has_new_keys:
        address = _Address.of(workspace, change, link)
        async with address.far() as far:
            fields |= address.fields(workspace, await _find_project(far, link.far_project_id))
            if has_new_keys:
                await _check_keys(workspace, far, replace(link, options=options))
    return await workspace.database.write(connections.update, link, **fields)


async def copy_rules(
    workspace: Workspace, link: Link, model: str | None = None, *, dry_run: bool = False
) -> list[copying.Copy]:
    async with _Address.of(workspace, Change(), link).far() as far:
        found = await far.rules(link.far_project_id)
    return await copying.copy_all(workspace, link, found, model, dry_run=dry_run)


async def _check_keys(workspace: Workspace, far: Far, link: Link) -> None:
    questions = await workspace.database.read(keys.questions_of, link)
    if reasons := await keys.taken(far, link, questions):
        raise Conflict(next(iter(reasons.values())))


async def _find_project(far: Far, name_or_id: str) -> JsonObject:
    found = await far.projects(id=[name_or_id.lower()]) if _UUID.fullmatch(name_or_id) else []
    for project in found or await far.projects(name=name_or_id):
        if (id := project.get("id")) and (
            id == name_or_id.lower() or project.get("name") == name_or_id
        ):
            return project
    hint = did_you_mean(name_or_id, [str(project.get("name")) for project in await far.projects()])
    raise Invalid(f"This key sees no project '{name_or_id}' on LangSmith. {hint}".strip())
