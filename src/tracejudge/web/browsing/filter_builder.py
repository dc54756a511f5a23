"""What the filter builder asks of the server, which alone reads and writes filters."""

from typing import Annotated

from fastapi import Query
from pydantic import TypeAdapter

from tracejudge.domain.jsontext import JsonObject
from tracejudge.store.browsing import suggestions
from tracejudge.store.tracing import projects
from tracejudge.web.browsing import conditions
from tracejudge.web.browsing.conditions import Condition, Subject
from tracejudge.web.routing import TheDatabase, new_router

router = new_router()

_CONDITIONS = TypeAdapter(list[Condition])


@router.get("/filters/fields")
async def list_fields(database: TheDatabase, of: Subject, project_id: str = "") -> JsonObject:
    """Each with the values that the project's latest runs have, by key."""
    seen: suggestions.Seen = {}
    if project_id:
        project = await database.read(projects.get, project_id)
        seen = await database.read(suggestions.recent_values, project.pk)
    seen |= {"status": {"": ["success", "error", "pending"]}, "is_root": {"": ["true", "false"]}}
    return {
        name: field._asdict() | {"seen": list(seen.get(name, {}).items())}
        for name, field in conditions.FIELDS[of].items()
    }


@router.get("/filters/conditions")
async def read_conditions(of: Subject, text: str = "") -> list[Condition]:
    return conditions.read(text, of)


@router.get("/filters/text")
async def write_text(of: Subject, rows: Annotated[str, Query(alias="conditions")]) -> str:
    return conditions.write(_CONDITIONS.validate_json(rows), of)
