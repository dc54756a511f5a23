"""A span's inputs and outputs, with a model's messages under `messages` in OpenAI's format."""

import msgspec

from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages import Message, main_text, messages_in
from tracejudge.domain.messages.formats import content_of, convert
from tracejudge.domain.messages.parts import from_content, has_left_out_parts, listed
from tracejudge.ingest.otlp.attributes import decoded
from tracejudge.ingest.otlp.conversation import asked_and_answered, expanded, parts_or_text
from tracejudge.ingest.otlp.spans import Span


class Side(msgspec.Struct, frozen=True):
    """Who speaks, and the fields that hold what went in or what came out."""

    role: str
    value: str
    json: str
    """Here even a plain string is written as JSON."""
    mime_type: str
    messages: str


_INPUT = Side("user", "input", "input_json", "input_mime_type", "input_messages")
_OUTPUT = Side("assistant", "output", "output_json", "output_mime_type", "output_messages")


def inputs_and_outputs(
    span: Span, fields: JsonObject, run_type: str
) -> tuple[JsonObject, JsonObject]:
    """What these would leave out or overwrite is put back among the span's attributes."""
    rest = span.attributes
    asked, answered = asked_and_answered(span, fields)
    if "output_tool_calls" in fields:
        answered = [{"content": fields.get("output"), "tool_calls": fields["output_tool_calls"]}]
    inputs = _read(_INPUT, fields, rest, asked, run_type)
    outputs = _read(_OUTPUT, fields, rest, answered, run_type)
    if "gen_ai.system_instructions" in rest and (messages := listed(inputs.get("messages"))):
        system = from_content("system", parts_or_text(rest.pop("gen_ai.system_instructions")))
        if messages[:1] != system:
            inputs["messages"] = system + messages
    if "documents" in fields:
        outputs["documents"] = [_document(each) for each in listed(decoded(fields["documents"]))]
    return inputs, outputs


def _read(
    side: Side, fields: JsonObject, rest: JsonObject, items: list[Json], run_type: str
) -> JsonObject:
    value = _value(side, fields, rest)
    content = value if type(value) is dict else {} if value is None else {side.value: value}
    if whole := fields.get(side.messages):
        if items:
            rest[f"{side.value}.messages"] = items
        items = listed(decoded(whole))
    messages: list[Message] = []
    for item in items:
        messages += convert(expanded(item, is_verbatim=side is _OUTPUT), side.role)
        if type(item) is dict and has_left_out_parts(content_of(item)):
            rest[f"{side.value}.messages"] = items

    if not messages and value and run_type == "llm":
        messages = _implied_messages(side, value)
    elif not messages and type(value) is list and run_type == "chain":
        messages = messages_in(value)
    if not messages:
        if items:
            rest[f"{side.value}.messages"] = items
        return content
    if value is None or value == messages:
        return {"messages": messages}
    if content.get("messages", messages) != messages:
        rest[f"{side.value}.messages"] = content["messages"]
    return content | {"messages": messages}


def _value(side: Side, fields: JsonObject, rest: JsonObject) -> Json:
    if side.value in fields:
        value, mime_type = fields[side.value], fields.get(side.mime_type)
        if side.json in fields:
            rest[f"{side.value}.json"] = fields[side.json]
    elif side.json in fields:
        value, mime_type = fields[side.json], "application/json"
    else:
        return None
    if mime_type == "application/json":
        return decoded(value, ("{", "[", '"'))
    return value if mime_type == "text/plain" else decoded(value)


def _implied_messages(side: Side, value: Json) -> list[Message]:
    """What a model was given is the user's message, and what it gave back is the assistant's."""
    if messages := messages_in(value):
        return messages
    if side is _INPUT:
        return from_content(side.role, text) if (text := main_text(value)) else []
    if type(value) is list and all(type(call) is dict and "tool.name" in call for call in value):
        return convert({"tool_calls": value}, side.role)
    # A structured reply is the message as a whole.
    text = main_text(value) if type(value) is dict and len(value) == 1 else None
    return from_content(side.role, text or as_text(value))


def _document(document: Json) -> Json:
    """In LangChain's shape, which LangSmith gives a retriever's outputs."""
    if type(document) is dict:
        document.setdefault("page_content", document.pop("content", ""))
        document["metadata"] = decoded(document.get("metadata", {}))
    return document
