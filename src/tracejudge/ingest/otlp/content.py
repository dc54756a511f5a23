"""A span's inputs and outputs, with a model's messages under `messages` in OpenAI's format."""

from typing import NamedTuple

from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages import Message, main_text, messages_in
from tracejudge.domain.messages.formats import content_of, convert
from tracejudge.domain.messages.parts import from_content, has_left_out_parts, listed
from tracejudge.ingest.otlp.attributes import Attributes, decoded
from tracejudge.ingest.otlp.conversation import asked_and_answered, expanded, parts_or_text
from tracejudge.ingest.otlp.spans import Event


class Side(NamedTuple):
    """Where the conventions put what went in, or what came out. Earlier attributes win."""

    name: str
    role: str
    mime_type: str
    json_values: tuple[str, ...]
    """These hold even a plain string as JSON."""
    values: tuple[str, ...]
    messages: tuple[str, ...]
    flattened_messages: tuple[str, ...]


_INPUT = Side(
    name="input",
    role="user",
    mime_type="input.mime_type",
    json_values=("traceloop.entity.input", "ai.toolCall.args"),
    values=(
        *("input.value", "gen_ai.prompt", "gen_ai.retrieval.query.text"),
        *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments"),
        *("gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.llm_request", "ai.prompt", "prompt"),
    ),
    messages=("gen_ai.input.messages", "llm.input_messages", "ai.prompt.messages"),
    flattened_messages=("llm.input_messages", "gen_ai.prompt"),
)
_OUTPUT = Side(
    name="output",
    role="assistant",
    mime_type="output.mime_type",
    json_values=("traceloop.entity.output", "ai.toolCall.result"),
    values=(
        *("output.value", "gen_ai.completion", "gen_ai.tool.call.result", "gen_ai.output"),
        *("tool_response", "gcp.vertex.agent.tool_response", "gcp.vertex.agent.llm_response"),
        *("ai.response.text", "ai.response.object", "final_result"),
    ),
    messages=("gen_ai.output.messages", "llm.output_messages"),
    flattened_messages=("llm.output_messages", "gen_ai.completion"),
)


def inputs_and_outputs(
    attributes: Attributes, events: list[Event], run_type: str
) -> tuple[JsonObject, JsonObject]:
    asked, answered = asked_and_answered(attributes, events)
    inputs = _read(_INPUT, attributes, asked, run_type)
    outputs = _read(_OUTPUT, attributes, answered, run_type)
    if (messages := inputs.get("messages")) and "gen_ai.system_instructions" in attributes.rest:
        instructions = parts_or_text(attributes.take("gen_ai.system_instructions"))
        system = from_content("system", instructions)
        if (messages := listed(messages))[:1] != system:
            inputs["messages"] = system + messages
    if documents := _documents(attributes):
        outputs["documents"] = documents
    return inputs, outputs


def _read(side: Side, attributes: Attributes, items: list[Json], run_type: str) -> JsonObject:
    items = _listed_messages(side, attributes) or items
    value = _value(side, attributes)
    content = value if type(value) is dict else {} if value is None else {side.name: value}
    messages = [message for item in items for message in convert(item, side.role)]
    if not messages and value and run_type == "llm":
        messages = _implied_messages(side, value)
    elif not messages and type(value) is list and run_type == "chain":
        messages = messages_in(value)
    if not messages:
        return content

    # What the plain messages would overwrite or leave out stays with the other attributes.
    if content.get("messages", messages) != messages:
        attributes.rest[f"{side.name}.messages"] = content["messages"]
    elif any(type(item) is dict and has_left_out_parts(content_of(item)) for item in items):
        attributes.rest[f"{side.name}.messages"] = items
    return ({} if value == messages else content) | {"messages": messages}


def _value(side: Side, attributes: Attributes) -> Json:
    mime_type = attributes.take(side.mime_type)
    if (value := attributes.take(*side.values)) is None:
        value, mime_type = attributes.take(*side.json_values), "application/json"
    if value is None or mime_type == "text/plain":
        return value
    return decoded(value, ("{", "[", '"')) if mime_type == "application/json" else decoded(value)


def _listed_messages(side: Side, attributes: Attributes) -> list[Json]:
    if whole := attributes.take(*side.messages):
        return listed(decoded(whole))
    if attributes.groups:
        for prefix in side.flattened_messages:
            if items := attributes.take_list(prefix):
                return [expanded(item) for item in items]
    if side is _OUTPUT and (calls := attributes.take("ai.response.toolCalls")):
        return [{"content": attributes.rest.get("ai.response.text"), "tool_calls": decoded(calls)}]
    return []


def _implied_messages(side: Side, value: Json) -> list[Message]:
    """What a model was given is the user's message, and what it gave back is the assistant's."""
    if messages := messages_in(value):
        return messages
    if type(value) is list and all(type(call) is dict and "tool.name" in call for call in value):
        return convert({"tool_calls": value}, side.role)
    if side is _INPUT:
        return from_content(side.role, text) if (text := main_text(value)) else []
    # A structured reply is the message as a whole.
    text = main_text(value) if type(value) is dict and len(value) == 1 else None
    return from_content(side.role, text or as_text(value))


def _documents(attributes: Attributes) -> list[Json]:
    documents = attributes.take_list("retrieval.documents") or listed(
        decoded(attributes.take("gen_ai.retrieval.documents"))
    )
    for document in documents:
        if type(document) is dict:
            document.setdefault("page_content", document.pop("content", ""))
            document["metadata"] = decoded(document.get("metadata", {}))
    return documents
