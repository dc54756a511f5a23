"""From a file's bytes to a checked manifest, or to everything that is wrong with it."""

import uuid
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.spelling import did_you_mean
from tracejudge.manifests import headers, templates
from tracejudge.manifests.entries import EvaluatorEntry, Manifest
from tracejudge.manifests.problems import MOST_PROBLEMS, BadManifest, Path, Problem
from tracejudge.manifests.reading import Node, read

_EXPECTED = {
    "string_type": "text. Put it in quotes if it has a colon or starts with a bracket",
    "list_type": "a list",
    **dict.fromkeys(("dict_type", "model_type"), "a mapping of `key: value`"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number, such as 0.25"),
    **dict.fromkeys(("int_type", "int_parsing"), "a whole number"),
}
# What LangSmith's API and System One call the same things.
_OTHER_NAMES = {
    "criteria": "`yes` and `no`, `options` or `levels`",
    "display_name": "`name`",
    "enabled": "`paused`",
    "group_by": "`threads: true`",
    "is_enabled": "`paused`",
    "model": "`judge`",
    "prompt": "`state`",
    "session_id": "`project`, with the project's name",
    "template_format": "`state_format`",
    "variable_mapping": "`variables`",
}


@dataclass(frozen=True)
class Source:
    manifest: Manifest
    document: Node
    """For placing the problems that only the server's state shows."""
    _seed: uuid.UUID = field(default_factory=uuid.uuid4)

    def new_id(self, name: str) -> str:
        """For something that the file creates. It is the same in each plan of this reading."""
        return str(uuid.uuid5(self._seed, name))


def load(content: bytes, variables: Collection[str] = ()) -> Source:
    """Raises BadManifest."""
    document, problems = read(content)
    try:
        manifest = Manifest.model_validate(_with_templates(document, problems))
    except ValidationError as error:
        found = error.errors(include_url=False)[:MOST_PROBLEMS]
        raise BadManifest([*problems, *(_explain(document, each) for each in found)]) from None
    for path, message in _repeats(manifest):
        problems.append(document.problem(path, message))
    problems += headers.unfilled(document, variables)
    if problems:
        raise BadManifest(problems)
    return Source(manifest, document)


def json_schema() -> JsonObject:
    schema = Manifest.model_json_schema()
    evaluator = schema["$defs"][EvaluatorEntry.__name__]
    evaluator["properties"]["template"]["enum"] = [each.name for each in templates.catalogue()]
    del evaluator["required"]
    evaluator["anyOf"] = [{"required": ["questions"]}, {"required": ["template"]}]
    schema["$defs"]["AlertEntry"]["required"].remove("aggregation")  # each attribute has a default
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _with_templates(document: Node, problems: list[Problem]) -> Any:
    match document.value:
        case {"evaluators": dict(written)}:
            evaluators = {}
        case _:
            return document.value
    for label, entry in written.items():
        try:
            has_template = isinstance(entry, dict) and isinstance(entry.get("template"), str)
            evaluators[label] = templates.overridden(entry) if has_template else entry
        except templates.UnknownTemplate as error:
            problems.append(document.problem(("evaluators", label, "template"), str(error)))
    return document.value | {"evaluators": evaluators}


def _explain(document: Node, error: ErrorDetails) -> Problem:
    """The offending value is left out: it may be a secret."""
    path, kind = error["loc"], error["type"]
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    subject = "The file" if key is None else "`mask`" if path[2:3] == ("mask",) else f"`{key[:99]}`"
    if path and isinstance(path[-1], int):
        subject = f"This item of {subject}"
    if kind == "extra_forbidden":
        message = f"{subject} is not a known key. {_suggestion(path)}"
    elif kind == "missing":
        message = f"{subject} is missing."
    elif kind == "value_error":
        message = error["msg"].removeprefix("Value error, ")
    elif path[-1:] == ("[key]",):
        message = "A name cannot be blank."
    elif error["input"] is None:
        message = f"{subject} has no value."
    elif kind in _EXPECTED:
        message = f"{subject} must be {_EXPECTED[kind]}."
    elif kind == "literal_error":
        expected = error["ctx"]["expected"]
        hint = did_you_mean(str(error["input"]), expected.split("'")[1::2])
        message = f"{subject} must be {expected}. {hint}"
    else:
        message = f"{subject} {error['msg'].split(' ', 1)[1].replace(' after validation', '')}."
    at_key = kind == "extra_forbidden" or path[-1:] == ("[key]",)
    return document.problem(path, message.strip(), at_key=at_key)


def _suggestion(path: Path) -> str:
    key, known = str(path[-1]), list(_model_at(path[:-1]).model_fields)
    if key in _OTHER_NAMES and _OTHER_NAMES[key].split("`")[1] in known:
        return f"Use {_OTHER_NAMES[key]}."
    return did_you_mean(key, known) or f"The keys here are {', '.join(known)}."


def _model_at(path: Path) -> type[BaseModel]:
    """The model whose keys stand at `path`."""
    found: Any = Manifest
    for step in path:
        is_model = get_origin(found) is None
        found = found.model_fields[step].annotation if is_model else get_args(found)[-1]
        while get_origin(found) not in (None, list, dict):  # optional or annotated
            found = get_args(found)[0]
    model: type[BaseModel] = found
    return model


def _repeats(manifest: Manifest) -> Iterator[tuple[Path, str]]:
    """Names may repeat, as they can on a server, but only where ids show that this is meant."""
    evaluators = (manifest.evaluators or {}).items()
    for path in _repeated((("evaluators", key), e.name or key, e.id) for key, e in evaluators):
        yield path, "An evaluator above has the same name or id."
    for section in ("rules", "destinations", "queues", "automations", "alerts"):
        entries = enumerate(getattr(manifest, section) or ())
        for path in _repeated(
            (((section, index), (entry.name, entry.place), entry.id) for index, entry in entries),
            may_repeat=section in ("rules", "automations"),
        ):
            yield path, "An entry above has the same name or id. Give this one its own `name`."


def _repeated(
    entries: Iterable[tuple[Path, Hashable, str | None]], may_repeat: bool = True
) -> Iterator[Path]:
    ids: set[str] = set()
    first_ids: dict[Hashable, str | None] = {}
    for path, name, id in entries:
        if id in ids or (name in first_ids and not (may_repeat and id and first_ids[name])):
            yield path
        first_ids.setdefault(name, id)
        if id:
            ids.add(id)
