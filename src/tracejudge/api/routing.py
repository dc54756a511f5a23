"""What routes are built from: who may call them, and what they are given."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import AfterValidator, WithJsonSchema

from tracejudge.access.keys import Role
from tracejudge.api.route import Route
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import JsonObject
from tracejudge.ingest.values import parse
from tracejudge.rules.workspace import Workspace
from tracejudge.store.database import Database

TENANT_ID = "00000000-0000-4000-8000-000000000001"
"""LangSmith's clients insist on a workspace id. There is one workspace."""

MAX_PAGE = 1000


@dataclass(frozen=True)
class RoleCheck:
    roles: tuple[Role, ...]

    async def __call__(self, request: Request) -> None:
        if request.auth.role not in self.roles:
            allowed = " or ".join(self.roles)
            raise HTTPException(403, f"This needs the role {allowed}, not {request.auth.role}.")


def _one_of(*roles: Role) -> Any:
    return [Depends(RoleCheck(roles))]


ADMINS = _one_of(Role.ADMIN)
EDITORS = _one_of(Role.ADMIN, Role.MEMBER)
READERS = _one_of(Role.ADMIN, Role.MEMBER, Role.REVIEWER)
SENDERS = _one_of(Role.ADMIN, Role.MEMBER, Role.INGEST)
ANY_KEY = _one_of(*Role)


def refusing(*parameters: str) -> Any:
    """For those of LangSmith's that would give wrong results if they were ignored."""

    async def check(request: Request) -> None:
        for name in parameters:
            if request.query_params.get(name):
                raise Invalid(f"tracejudge does not support `{name}` here.")

    return [Depends(check)]


def new_router(tag: str, prefix: str = "/api") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route)


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _database(request: Request) -> Database:
    return (await _workspace(request)).database


def _canonical_uuid(text: str) -> str:
    return str(UUID(text))


TheWorkspace = Annotated[Workspace, Depends(_workspace)]
TheDatabase = Annotated[Database, Depends(_database)]
Id = Annotated[
    str, AfterValidator(_canonical_uuid), WithJsonSchema({"type": "string", "format": "uuid"})
]
Ids = Annotated[list[Id], Query(default_factory=list, max_length=MAX_PAGE)]
Words = Annotated[list[str], Query(default_factory=list, max_length=MAX_PAGE)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


A_FILE = {"application/octet-stream": "The file."}


def download(content: bytes) -> Response:
    # Whatever type the sender claimed, a browser must never run it.
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def time_out(moment: clock.Micros | None) -> datetime | None:
    return None if moment is None else clock.to_datetime(moment)


def time_in(moment: datetime | None) -> clock.Micros | None:
    return None if moment is None else clock.from_datetime(moment)


def metadata_in(text: str | None) -> JsonObject:
    if not isinstance(wanted := parse(text.encode()) if text else {}, dict):
        raise Invalid("`metadata` must be a JSON object.")
    return wanted
