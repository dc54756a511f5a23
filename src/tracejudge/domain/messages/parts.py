"""A message's content, which may be a list of parts, as plain text and tool calls."""

from typing import NotRequired, TypedDict

from tracejudge.domain.jsontext import Json, JsonObject, as_text


class Function(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: str
    function: Function


class Message(TypedDict):
    role: str
    """`system`, `user`, `assistant` or `tool`, unless the application has roles of its own."""
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    name: NotRequired[str]


_TEXTS = frozenset({"text", "input_text", "output_text", "refusal"})
CALLS = frozenset(
    {"tool_call", "tool-call", "tool_use", "toolUse", "server_tool_use"}
    | {"function_call", "functionCall", "custom_tool_call", "server_tool_call"}
)
RESULTS = frozenset(
    {"tool_call_response", "tool-result", "tool_result", "toolResult", "function_response"}
    | {"functionResponse", "function_call_output", "custom_tool_call_output"}
    | {"server_tool_call_response", "server_tool_result"}
)
THOUGHTS = frozenset(
    {"reasoning", "thinking", "redacted_thinking", "reasoning_content", "reasoningContent"}
    | {"compaction"}
)
_MEDIA = {
    **dict.fromkeys(("image", "image_url", "image-url", "input_image"), "image"),
    **dict.fromkeys(("audio", "audio-url", "input_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "video-url"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "blob", "uri", "binary", "media"), "file"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
}
_LEFT_OUT = THOUGHTS.union(_MEDIA)
_KINDS = _TEXTS | CALLS | RESULTS | _LEFT_OUT
_CALL_IDS = ("tool_use_id", "tool_call_id", "call_id", "toolCallId", "toolUseId", "id")
_ASIDES = frozenset({"thought", "thought_signature", "thoughtSignature", "video_metadata"})


def from_content(role: str, content: Json) -> list[Message]:
    """At least one message. Tool results become messages of their own, ahead of any text."""
    if type(content) is str:
        return [{"role": role, "content": content}]
    texts: list[str] = []
    calls: list[ToolCall] = []
    messages: list[Message] = []
    for part in listed(content):
        kind = _kind(part)
        if kind in CALLS:
            calls.append(tool_call(_body(part, kind)))
        elif kind in RESULTS:
            if calls:  # an agent's whole turn, or a tool that the provider ran
                messages.append({"role": role, "content": "", "tool_calls": calls})
                calls = []
            messages.append(_result(_body(part, kind)))
        elif text := _part_text(part):
            texts.append(text)
    if texts or calls or not messages:
        messages.append({"role": role, "content": "\n".join(texts)})
    if calls:
        messages[-1]["tool_calls"] = calls
    return messages


def tool_call(call: JsonObject) -> ToolCall:
    function = call["function"] if type(call.get("function")) is dict else call
    arguments = _first(function, "arguments", "args", "input", "tool.args", "server_tool_call")
    return {
        "id": first_string(call, "call_id", "id", "toolCallId", "toolUseId"),
        "type": "function",
        "function": {
            "name": first_string(function, "name", "toolName", "tool.name"),
            "arguments": "{}" if arguments is None else as_text(arguments),
        },
    }


def _result(result: JsonObject) -> Message:
    content = _first(result, "content", "response", "result", "output", "server_tool_call_response")
    texts = map(_part_text, content) if are_parts(content) else [as_text(content)]
    message: Message = {"role": "tool", "content": "" if content is None else "\n".join(texts)}
    if call_id := first_string(result, *_CALL_IDS):
        message["tool_call_id"] = call_id
    if name := first_string(result, "name", "toolName"):
        message["name"] = name
    return message


def _part_text(part: Json) -> str:
    """A model's private reasoning is left out, and media becomes a word such as [image]."""
    kind = _kind(part)
    if kind in _TEXTS:
        return first_string(part, "text", "content", "refusal")
    if kind in THOUGHTS or kind == "cachePoint" or part is None:
        return ""
    if kind not in _MEDIA:
        return as_text(part)
    file = _body(part, kind)
    medium = first_string(file, "modality", "mime_type", "mimeType", "media_type", "mediaType")
    medium = medium.partition("/")[0]
    return f"[{medium if medium in ('image', 'audio', 'video') else _MEDIA[kind]}]"


def _kind(part: Json) -> str:
    """A part's `type`. Gemini and Bedrock have none, and name it by the one field they set."""
    if type(part) is not dict:
        return ""
    if type(kind := part.get("type")) is str:
        return kind
    if part.get("thought") is True:
        return "thinking"
    fields = [key for key, value in part.items() if value is not None and key not in _ASIDES]
    return fields[0] if len(fields) == 1 and _can_hold(fields[0], part[fields[0]]) else ""


def _body(part: JsonObject, kind: str) -> JsonObject:
    """Some libraries put a part's fields under the name of its kind. A server tool's are beside."""
    inner = part.get(kind)
    return inner if type(inner) is dict and not kind.startswith("server_") else part


def _can_hold(kind: str, value: Json) -> bool:
    return type(value) is (str if kind in _TEXTS else dict)


def are_parts(content: Json) -> bool:
    """Whether this is a message's content, as opposed to a list of the application's data."""
    return type(content) is list and bool(content) and _KINDS.issuperset(map(_kind, content))


def has_left_out_parts(content: Json) -> bool:
    """Whether it has media or reasoning, which `from_content` does not keep."""
    return type(content) is list and not _LEFT_OUT.isdisjoint(map(_kind, content))


def listed(value: Json) -> list[Json]:
    return value if type(value) is list else [] if value is None else [value]


def _first(mapping: JsonObject, *keys: str) -> Json:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def first_string(mapping: JsonObject, *keys: str) -> str:
    for key in keys:
        if type(value := mapping.get(key)) is str:
            return value
    return ""
