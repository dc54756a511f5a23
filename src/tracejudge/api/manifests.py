"""The workspace's set-up as a YAML file, and the templates that one can start from.

The file's models take a while to build, so each route imports them when it is first called.
"""

import asyncio
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from fastapi import Header, Request, Response

from tracejudge.access.keys import Role
from tracejudge.api.bodies import read_body
from tracejudge.api.replies import manifests as replies
from tracejudge.api.route import Described, reply
from tracejudge.api.routing import EDITORS, READERS, TheWorkspace, new_router
from tracejudge.domain.jsontext import JsonObject
from tracejudge.manifests.problems import BadManifest
from tracejudge.manifests.report import Applied

router = new_router("manifests")

_YAML = {"application/yaml": "A manifest. GET /api/v1/manifest/schema describes it."}


@router.post("/v1/manifest", dependencies=EDITORS, response_model=Applied)
@Described(takes=_YAML, errors={422: replies.ManifestError})
async def apply_manifest(
    request: Request,
    workspace: TheWorkspace,
    dry_run: bool = False,
    prune: bool = False,
    x_variables: Annotated[str, Header(description="Form-encoded, for `${NAME}` in secrets.")] = "",
) -> Response:
    """The body is the file. A 422 lists its `problems`, each with a line and a column."""
    from tracejudge.manifests import applying, reading

    content = await read_body(request, reading.MAX_BYTES)
    variables = dict(parse_qsl(x_variables, keep_blank_values=True))
    try:
        report = await applying.apply(
            workspace,
            content,
            variables,
            dry_run=dry_run,
            prune=prune,
            is_admin=request.auth.role == Role.ADMIN,
        )
    except BadManifest as error:
        return reply({"detail": str(error), "problems": error.problems}, 422)
    return reply(report)


@router.get("/v1/manifest", dependencies=READERS, response_model=JsonObject)
@Described(gives=_YAML)
async def export_manifest(
    request: Request, workspace: TheWorkspace, format: Literal["yaml", "json"] = "yaml"
) -> Response:
    from tracejudge.manifests import exporting, writing

    is_editor = request.auth.role != Role.REVIEWER
    sections = await workspace.database.read(exporting.export, workspace, is_editor=is_editor)
    if format == "json":
        return reply(sections)
    text = await asyncio.to_thread(writing.to_file, sections)
    return Response(text, media_type="application/yaml")


@router.get("/v1/manifest/schema", dependencies=READERS, summary="Read the manifest's JSON Schema")
async def read_schema() -> JsonObject:
    from tracejudge.manifests import loading

    return loading.json_schema()


@router.get("/v1/evaluator-templates", dependencies=READERS, response_model=list[replies.Template])
async def list_templates() -> Response:
    from tracejudge.manifests import templates

    return reply([template.to_json() for template in templates.catalogue()])
