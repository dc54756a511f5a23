"""A span's inputs and outputs, with a model's messages under `messages` in OpenAI's format."""

from typing import NamedTuple

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.messages import Message, messages_in
from tracejudge.domain.messages.formats import convert, from_content
from tracejudge.ingest.otlp.attributes import Attributes, decoded
from tracejudge.ingest.otlp.spans import Event


class Side(NamedTuple):
    """Where the conventions put what went in, or what came out. Earlier attributes win."""

    name: str
    role: str
    mime_type: str
    values: tuple[str, ...]
    messages: tuple[str, ...]
    flattened_messages: tuple[str, ...]


_INPUT = Side(
    name="input",
    role="user",
    mime_type="input.mime_type",
    values=(
        *("input.value", "gen_ai.prompt", "traceloop.entity.input"),
        *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments"),
        *("gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.llm_request"),
        *("ai.prompt", "ai.toolCall.args", "prompt"),
    ),
    messages=("gen_ai.input.messages", "llm.input_messages", "ai.prompt.messages"),
    flattened_messages=("llm.input_messages", "gen_ai.prompt"),
)
_OUTPUT = Side(
    name="output",
    role="assistant",
    mime_type="output.mime_type",
    values=(
        *("output.value", "gen_ai.completion", "traceloop.entity.output"),
        *("gen_ai.tool.call.result", "gen_ai.output", "tool_response"),
        *("gcp.vertex.agent.tool_response", "gcp.vertex.agent.llm_response"),
        *("ai.response.text", "ai.response.object", "ai.toolCall.result", "final_result"),
    ),
    messages=("gen_ai.output.messages", "llm.output_messages"),
    flattened_messages=("llm.output_messages", "gen_ai.completion"),
)


def inputs_and_outputs(
    attributes: Attributes, events: list[Event], run_type: str
) -> tuple[JsonObject, JsonObject]:
    inputs = _read(_INPUT, attributes, run_type)
    outputs = _read(_OUTPUT, attributes, run_type)
    return inputs, outputs


def _read(side: Side, attributes: Attributes, run_type: str) -> JsonObject:
    value = attributes.take(*side.values)
    if attributes.take(side.mime_type) != "text/plain":
        value = decoded(value)
    content = value if type(value) is dict else {} if value is None else {side.name: value}
    messages = _messages(side, attributes)
    if not messages and run_type == "llm":
        messages = from_content(side.role, value) if type(value) is str else messages_in(value)
    if messages:
        content["messages"] = messages
    return content


def _messages(side: Side, attributes: Attributes) -> list[Message]:
    items = decoded(attributes.take(*side.messages))
    for prefix in side.flattened_messages:
        items = items or _unwrapped(attributes.take_list(prefix))
    if not items:
        return []
    items = items if type(items) is list else [items]
    return [message for item in items for message in convert(item, side.role)]


def _unwrapped(value: Json) -> Json:
    """OpenInference wraps each item of a list in an object that names its kind."""
    if type(value) is list:
        return [_unwrapped(item) for item in value]
    if type(value) is not dict:
        return value
    for wrapper in ("message", "message_content", "tool_call", "document"):
        if type(value.get(wrapper)) is dict:
            value = value[wrapper]
    return {key: _unwrapped(field) for key, field in value.items()}
