"""The OpenAPI document. FastAPI writes it, from a twin of each route that declares everything."""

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
from tracejudge.api.errors import OTLP_PATHS
from tracejudge.api.gate import KEYLESS_PATHS, PROBE_PATHS
from tracejudge.api.replies import Error, TypedError
from tracejudge.api.replies.ingest import OtlpStatus
from tracejudge.api.route import Route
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
    twins = [_twin(route, taken) for route in routes if isinstance(route, Route)]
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


def _twin(route: Route, taken: Counter[str]) -> APIRoute:
    described = route.described
    summary = route.summary or route.name.removesuffix("_v2").replace("_", " ").capitalize()
    summary += " (v2)" * route.path.startswith("/api/v2/")
    id = "_".join(re.findall(r"\w+", summary.lower().replace("'", "")))
    taken[id] += 1
    status = route.status_code or 200
    extra = _security(route)
    if described.takes:
        extra["requestBody"] = {"required": True, "content": _content(described.takes)}
    return APIRoute(
        route.path,
        _taking(described.body, route.endpoint) if described.body else route.endpoint,
        methods=route.methods,
        dependencies=route.dependencies,
        tags=route.tags,
        summary=summary,
        description=route.description,
        operation_id=id if taken[id] == 1 else f"{id}_{taken[id]}",
        status_code=status,
        response_description=HTTPStatus(status).phrase,
        response_model=None,
        response_class=Response,
        responses={status: _success(route)} | _errors(route),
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


def _success(route: Route) -> JsonObject:
    shape = {} if route.reply_shape in (None, Response) else {"model": route.reply_shape}
    return shape | ({"content": _content(route.described.gives)} if route.described.gives else {})


def _errors(route: Route) -> dict[int | str, JsonObject]:
    if route.path in KEYLESS_PATHS & PROBE_PATHS:
        return {code: {"model": shape} for code, shape in route.described.errors.items()}
    if route.path in OTLP_PATHS:
        codes = (400, 401, 403, 413, 429, 503)
        return {code: {"description": _ERRORS[code], "model": OtlpStatus} for code in codes}
    usual = (401, 403, 404, 413, 422, 429, 503) + (409,) * (route.methods != {"GET"})
    shapes = {code: _naming(TypedError if code == 401 else Error) for code in usual}
    shapes |= {code: {"model": shape} for code, shape in route.described.errors.items()}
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
