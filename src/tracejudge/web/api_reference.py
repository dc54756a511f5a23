"""The OpenAPI document as pages: one for each area, with every field spelt out."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse

from tracejudge.domain.errors import NotFound
from tracejudge.domain.jsontext import JsonObject
from tracejudge.web.pages import render
from tracejudge.web.routing import new_router

PATH = "/ui/api"

_LIMITS = {
    "minimum": "from {}",
    "exclusiveMinimum": "over {}",
    "maximum": "to {}",
    "exclusiveMaximum": "under {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
}

router = new_router()


@dataclass(frozen=True)
class Schemas:
    """JSON Schemas in words. The template asks for each level of an object in turn."""

    by_name: dict[str, JsonObject]

    def resolved(self, schema: JsonObject) -> JsonObject:
        return self.by_name[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def type_of(self, schema: JsonObject) -> str:
        schema = self.resolved(schema)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return " or ".join(dict.fromkeys(map(self.type_of, options)))
        if isinstance(kinds := schema.get("type"), list):
            return " or ".join(kinds)
        if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
            return " or ".join(map(json.dumps, values))
        if parts := schema.get("prefixItems"):
            return f"[{', '.join(map(self.type_of, parts))}]"
        if inner := schema.get("items"):
            return f"list of {_grouped(self.type_of(inner))}"
        if isinstance(inner := schema.get("additionalProperties"), dict) and inner:
            return f"map of {_grouped(self.type_of(inner))}"
        limits = [
            text.format(_plain(schema[key])) for key, text in _LIMITS.items() if key in schema
        ]
        return " ".join([schema.get("format") or schema.get("type", "anything"), *limits])

    def objects_in(self, schema: JsonObject) -> Iterator[JsonObject]:
        schema = self.resolved(schema)
        if schema.get("properties"):
            yield schema
            return
        options = schema.get("anyOf") or schema.get("oneOf") or ()
        for inner in (*options, schema.get("items"), schema.get("additionalProperties")):
            if isinstance(inner, dict):
                yield from self.objects_in(inner)


def _grouped(words: str) -> str:
    return f"({words})" if " or " in words else words


def _plain(number: float) -> str:
    return f"{number:,.10g}"


def _code_spans(text: str) -> list[str]:
    """Every second piece was between backticks."""
    return re.split("`([^`]+)`", text)


def _document(request: Request) -> JsonObject:
    document: JsonObject = request.app.state.api_document()
    return document


TheDocument = Annotated[JsonObject, Depends(_document)]


@router.get("/api/openapi.json")
def download_document(document: TheDocument) -> Response:
    return JSONResponse(document)


@router.get("/api")
def show_reference(request: Request, document: TheDocument, area: str = "") -> Response:
    areas = defaultdict(list)
    for path, by_method in document["paths"].items():
        for method, operation in by_method.items():
            areas[operation["tags"][0]].append(operation | {"method": method.upper(), "path": path})
    if area and area not in areas:
        raise NotFound("The API has no such area.")
    return render(
        request,
        "api/area.html" if area else "api/index.html",
        info=document["info"],
        areas=areas,
        area=area,
        schemas=Schemas(document["components"]["schemas"]),
        code_spans=_code_spans,
    )
