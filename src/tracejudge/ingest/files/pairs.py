"""A row with an input and an output, as a trace of one run."""

import re
from collections.abc import Collection

from tracejudge.domain import jsontext
from tracejudge.domain.errors import Invalid
from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages import messages_in
from tracejudge.domain.runs import RunWrite
from tracejudge.ingest.files import identities
from tracejudge.ingest.files.records import structure_in
from tracejudge.ingest.files.times import Times
from tracejudge.ingest.values import as_name, as_object, as_tags

# In order of preference: beside `output`, an `answer` is the reference and not the reply.
INPUTS = (
    *("input", "inputs", "user_input", "user_message", "user_query", "user_prompt", "question"),
    *("prompt", "query", "instruction", "request", "message", "text", "user"),
)
OUTPUTS = (
    *("output", "outputs", "actual_output", "model_output", "model_response", "response"),
    *("completion", "reply", "assistant_message", "assistant_response", "bot_response", "answer"),
    *("assistant", "bot"),
)
_ALSO_SENT = ("instruction", "system", "system_prompt", "context", "contexts")
_PART = re.compile(r"(input|output)s?[._](?!(?:tokens?|cost|price|length|id|s3)(?:_|$))(.+)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?", re.ASCII)


def is_pair(names: Collection[str]) -> bool:
    """With one side alone, the other is probably there under a name that is not known here."""
    asked = _columns(names, INPUTS)
    # Unless it faces its opposite, `user` says who asked.
    if "user" in asked:
        return "assistant" in names or "bot" in names
    return bool(asked) and (bool(_columns(names, OUTPUTS)) or "error" in names)


def _columns(names: Collection[str], usual: tuple[str, ...]) -> dict[str, str]:
    """The columns of one side, each with its key in the run. LangSmith writes `input_question`."""
    parts = (found for name in names if (found := _PART.fullmatch(name)))
    columns = {found[0]: found[2] for found in parts if found[1] == usual[0]}
    whole = next((name for name in usual if name in names), None)
    if whole in usual[:2]:
        return {whole or "": usual[0]} | columns
    return columns or ({whole: whole} if whole else {})


def read_pair(
    fields: JsonObject, times: Times, repeats: identities.Repeats, *, is_flat: bool
) -> RunWrite:
    start, end = times.take(fields)
    inputs, outputs = take_sides(fields, is_flat=is_flat)
    if not inputs and not outputs:
        raise Invalid("The row has neither an input nor an output.")
    fields = {
        name: _number_in(value) if is_flat and not name.endswith("id") else value
        for name, value in fields.items()
        if value not in (None, "")
    }
    content = identities.digest(inputs, outputs, fields, start, end)
    id = identities.run_id(identities.digest(content.hex(), repeats.number(content)))
    start = start or end or times.stand_in()
    return RunWrite(
        id=id,
        posted=True,
        trace_id=id,
        name=as_name(fields.pop("name", None)) or "row",
        run_type=(as_name(fields.pop("run_type", None)) or "chain").lower(),
        start_time=start,
        end_time=end or start,
        error=_error(fields.pop("error", None)),
        tags=take_tags(fields),
        inputs=inputs,
        outputs=outputs or None,
        metadata=as_metadata(fields),
    )


def take_sides(fields: JsonObject, *, is_flat: bool) -> tuple[JsonObject, JsonObject]:
    """Remove a row's inputs and outputs from its fields."""
    asking = _columns(fields, INPUTS) | {name: name for name in _ALSO_SENT if name in fields}
    inputs = _take_side(fields, asking, is_flat)
    return inputs, _take_side(fields, _columns(fields, OUTPUTS), is_flat)


def _take_side(fields: JsonObject, columns: dict[str, str], is_flat: bool) -> JsonObject:
    side: JsonObject = {}
    for column, key in columns.items():
        value = structure_in(fields.pop(column)) if is_flat else fields.pop(column)
        if key in ("input", "output") and type(value) is dict:
            side |= value
        elif type(value) is list and "messages" not in side and messages_in(value):
            side["messages"] = value
        elif value not in (None, ""):
            side[key] = value
    return side


def _number_in(cell: Json) -> Json:
    """So that filters can compare it. A number that would be written otherwise stays text."""
    is_number = type(cell) is str and _PLAIN_NUMBER.fullmatch(cell)
    return jsontext.loads(cell) if is_number else cell


def _error(value: Json) -> str | None:
    says_none = as_text(value).lower() in ("null", "none", "false", "no", "0", "nan", "n/a", "-")
    return None if says_none else as_text(value)


def take_tags(fields: JsonObject) -> list[str] | None:
    tags = structure_in(fields.pop("tags", None))
    return as_tags([tag.strip() for tag in tags.split(",")] if type(tags) is str else tags)


def as_metadata(fields: JsonObject) -> JsonObject:
    """Whatever else a row has, so that filters can find it."""
    own = as_object(structure_in(fields.pop("metadata", None)) or None, "metadata")
    return {name: value for name, value in fields.items() if value not in (None, "")} | (own or {})
