"""The document is FastAPI's, of a twin of each route that declares all that the route does."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, iter_route_contexts
from pydantic.json_schema import models_json_schema

from tracejudge.access.keys import Role
from tracejudge.api.gate import KEYLESS_PATHS, PROBE_PATHS
from tracejudge.api.reference.operations import Operation, operation_of
from tracejudge.api.reference.shapes import Error, TypedError
from tracejudge.api.routing import RoleCheck
from tracejudge.domain.jsontext import JsonObject

_DESCRIPTION = (
    "Send an API key as `x-api-key` or as a bearer token. The `/api` and `/api/v1` that begin a "
    "path may be left out, as LangSmith's SDKs do. A body may be compressed with gzip or zstd. "
    "LangSmith's word for a project is `session`."
)
_REF = "#/components/schemas/{model}"
_SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
_ERRORS = {
    400: "It could not be done as asked.",
    401: "The key is missing, wrong or revoked.",
    403: "The key's role does not allow this.",
    404: "Something that the request names does not exist.",
    409: "A name or id is taken, or the thing is in use.",
    413: "The request is past a limit of size or complexity.",
    415: "Only text is judged.",
    422: "The request makes no sense. `detail` says why.",
    424: "The judge lacks its key or its model.",
    429: "Too many wrong keys, or the judge is busy. Send it again after `Retry-After`.",
    502: "The judge is down.",
    503: "The server is overloaded. Send it again after `Retry-After`.",
}


def document_of(app: FastAPI) -> JsonObject:
    taken: Counter[str] = Counter()
    routes = (context.original_route for context in iter_route_contexts(app.routes))
    twins = [_twin(route, taken) for route in routes if isinstance(route, APIRoute)]
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=_DESCRIPTION,
        routes=twins,
        separate_input_output_schemas=False,
    )
    _, errors = models_json_schema(
        [(Error, "validation"), (TypedError, "validation")], ref_template=_REF
    )
    document["components"]["schemas"] |= errors["$defs"]
    document["components"]["securitySchemes"] = _SCHEMES
    return document


def _twin(route: APIRoute, taken: Counter[str]) -> APIRoute:
    name = route.name.removesuffix("_v2")
    is_v2 = route.path.startswith("/api/v2/")
    names = (f"{name}_v2", name) if is_v2 else (name,)
    operation = operation_of(route.endpoint.__module__, *names)
    summary = (operation.summary or name.replace("_", " ").capitalize()) + " (v2)" * is_v2
    id = "_".join(re.findall(r"\w+", summary.lower().replace("'", "")))
    taken[id] += 1
    status = operation.status or route.status_code or 200
    extra = _security(route)
    if operation.takes:
        extra["requestBody"] = {"required": True, "content": _content(operation.takes)}
    return APIRoute(
        route.path,
        _taking(operation.body, route.endpoint) if operation.body else route.endpoint,
        methods=route.methods,
        dependencies=route.dependencies,
        tags=route.tags or ["server"],
        summary=summary,
        description=route.description,
        operation_id=id if taken[id] == 1 else f"{id}_{taken[id]}",
        status_code=status,
        response_description=HTTPStatus(status).phrase,
        response_model=None,
        response_class=Response,
        responses={status: _success(operation)} | _errors(route, operation),
        openapi_extra=extra,
    )


def _taking(shape: Any, endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """A stand-in whose `body` has this shape."""
    kept = [p for p in inspect.signature(endpoint).parameters.values() if p.name != "body"]
    body = inspect.Parameter("body", inspect.Parameter.KEYWORD_ONLY, annotation=shape)

    def stand_in() -> None: ...

    stand_in.__dict__["__signature__"] = inspect.Signature([*kept, body])
    return stand_in


def _security(route: APIRoute) -> JsonObject:
    if route.path in KEYLESS_PATHS:
        return {"security": []}
    checks = [d.dependency for d in route.dependencies if isinstance(d.dependency, RoleCheck)]
    roles = [role for role in Role if all(role in check.roles for check in checks)]
    return {"security": [{scheme: []} for scheme in _SCHEMES], "x-roles": roles}


def _success(operation: Operation) -> JsonObject:
    shape = {} if operation.reply is None else {"model": operation.reply}
    return shape | ({"content": _content(operation.gives)} if operation.gives else {})


def _errors(route: APIRoute, operation: Operation) -> dict[int | str, JsonObject]:
    if route.path in KEYLESS_PATHS & PROBE_PATHS:
        return {code: {"model": shape} for code, shape in operation.errors.items()}
    usual = (401, 403, 404, 413, 422, 429, 503) + (409,) * (route.methods != {"GET"})
    shapes = {code: _naming(TypedError if code == 401 else Error) for code in usual}
    shapes |= {code: {"model": shape} for code, shape in operation.errors.items()}
    return {code: {"description": _ERRORS[code]} | shapes[code] for code in sorted(shapes)}


def _naming(shape: type) -> JsonObject:
    """Given the model itself, FastAPI would work out its schema again for every route."""
    return {
        "content": {"application/json": {"schema": {"$ref": _REF.format(model=shape.__name__)}}}
    }


def _content(descriptions: Mapping[str, str]) -> JsonObject:
    content = {}
    for media_type, description in descriptions.items():
        schema: JsonObject = {"type": "string", "format": "binary"}
        if media_type.startswith("multipart/"):
            schema = {"type": "object", "additionalProperties": schema}
        elif media_type.endswith("yaml"):
            schema = {"type": "object"}
        content[media_type] = {"schema": schema | {"description": description}}
    return content
