"""What pages' routes are built from: who may use them, and what they are given."""

from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import BaseModel
from starlette.datastructures import ImmutableMultiDict

from tracejudge.access.keys import Role
from tracejudge.domain.datasets import Dataset
from tracejudge.domain.projects import Project
from tracejudge.rules.workspace import Workspace
from tracejudge.store.database import Database
from tracejudge.store.datasets import datasets
from tracejudge.store.tracing import projects

Model = TypeVar("Model", bound=BaseModel)
Form = ImmutableMultiDict[str, str]


def _one_of(*roles: Role) -> Any:
    async def check(request: Request) -> None:
        if (role := request.auth.role) not in roles:
            raise HTTPException(403, f"This needs the role {' or '.join(roles)}. Yours is {role}.")

    return [Depends(check)]


# Whoever is signed in may read. Every route that changes something takes one of these.
ADMINS = _one_of(Role.ADMIN)
EDITORS = _one_of(Role.ADMIN, Role.MEMBER)
REVIEWERS = _one_of(Role.ADMIN, Role.MEMBER, Role.REVIEWER)


def new_router() -> APIRouter:
    return APIRouter(prefix="/ui")


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _database(request: Request) -> Database:
    return (await _workspace(request)).database


async def _form(request: Request) -> Form:
    form: Form = request.state.form
    return form


TheWorkspace = Annotated[Workspace, Depends(_workspace)]
TheDatabase = Annotated[Database, Depends(_database)]
TheForm = Annotated[Form, Depends(_form)]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]


async def _project(database: TheDatabase, project_id: str) -> Project:
    return await database.read(projects.get, project_id)


async def _dataset(database: TheDatabase, dataset_id: str) -> Dataset:
    return await database.read(datasets.get, dataset_id)


TheProject = Annotated[Project, Depends(_project)]
TheDataset = Annotated[Dataset, Depends(_dataset)]


def filled_in(model: type[Model], form: Form) -> Model:
    """The form as `model`. A field that is left blank takes its default."""
    given = {name: form.get(name, "").strip() for name in model.model_fields}
    return model.model_validate({name: text for name, text in given.items() if text})
