"""One message of any library as OpenAI Chat messages with plain-text content."""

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


ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_BODY_KEYS = frozenset({"content", "contents", "parts", "tool_calls", "function_call", "refusal"})
_CALLS = frozenset(
    {"tool_call", "tool-call", "tool_use", "server_tool_use", "function_call", "custom_tool_call"}
)
_RESULTS = frozenset(
    {
        "tool_call_response",
        "tool-result",
        "tool_result",
        "function_call_output",
        "custom_tool_call_output",
    }
)
_THOUGHTS = frozenset({"reasoning", "thinking", "redacted_thinking", "reasoning_content"})
# Gemini and Bedrock name a part's kind by its only key.
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_FILE_KEYS = ("inline_data", "inlineData", "file_data", "fileData")
_MEDIA = ("image", "audio", "video", "document", "file")


def convert(item: Json, default_role: str | None = None) -> list[Message]:
    """The messages that `item` stands for: none if it is no message, several if it holds results.

    With a `default_role`, the item is known to be a message, so any role or none is accepted.
    """
    if type(item) is not dict:
        return _from_shorthand(item, default_role)
    kind = _string(item, "type")
    if kind == "constructor" and type(item.get("kwargs")) is dict:
        path = item.get("id")
        kind = as_text(path[-1]) if type(path) is list and path else ""
        item = item["kwargs"]
    elif kind in _CALLS or kind in _RESULTS:  # items of OpenAI's Responses API
        return from_content("assistant", [item])
    elif kind in ROLES and type(item.get("data")) is dict:
        item = item["data"]

    if _BODY_KEYS.isdisjoint(item):
        return []
    named = _string(item, "role").lower()
    role = (
        ROLES.get(named)
        or ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower())
        or (default_role and (named or default_role))
    )
    return _from_fields(role, item) if role else []


def _from_shorthand(item: Json, default_role: str | None) -> list[Message]:
    """LangChain takes "hello" and ("user", "hello") for messages."""
    match item:
        case str() if default_role:
            return from_content(default_role, item)
        case [str(role), str() | list() as content] if default_role and role in ROLES:
            return from_content(ROLES[role], content)
    return []


def _from_fields(role: str, item: JsonObject) -> list[Message]:
    messages = from_content(role, _first(item, "content", "parts", "contents", "refusal"))
    message = messages[-1]
    if calls := _calls_beside_content(item):
        # LangChain repeats here the calls that Anthropic put in the content.
        message["tool_calls"] = calls
    if call_id := _string(item, "tool_call_id"):
        message["tool_call_id"] = call_id
    if name := _string(item, "name"):
        message["name"] = name
    return messages


def _calls_beside_content(item: JsonObject) -> list[ToolCall]:
    calls = item.get("tool_calls") or item.get("function_call")
    if not calls and type(more := item.get("additional_kwargs")) is dict:
        calls = more.get("tool_calls") or more.get("function_call")
    return [_call(call) for call in _listed(calls) if type(call) is dict]


def from_content(role: str, content: Json) -> list[Message]:
    """At least one message. Tool results become messages of their own, ahead of any text."""
    if type(content) is str:
        return [{"role": role, "content": content}]
    texts: list[str] = []
    calls: list[ToolCall] = []
    messages: list[Message] = []
    for part in _listed(content):
        if call := _tagged(part, _CALLS, _CALL_KEYS):
            calls.append(_call(call))
        elif result := _tagged(part, _RESULTS, _RESULT_KEYS):
            messages.append(_result(result))
        elif text := _part_text(part):
            texts.append(text)
    if texts or calls or not messages:
        messages.append({"role": role, "content": "\n".join(texts)})
    if calls:
        messages[-1]["tool_calls"] = calls
    return messages


def _tagged(part: Json, kinds: frozenset[str], keys: tuple[str, ...]) -> JsonObject | None:
    if type(part) is not dict:
        return None
    if _string(part, "type") in kinds:
        return part
    inner = _first(part, *keys)
    return inner if type(inner) is dict else None


def _call(call: JsonObject) -> ToolCall:
    function = call["function"] if type(call.get("function")) is dict else call
    arguments = _first(function, "arguments", "args", "input")
    return {
        "id": _string(call, "call_id", "id", "toolCallId", "toolUseId"),
        "type": "function",
        "function": {
            "name": _string(function, "name", "toolName"),
            "arguments": "{}" if arguments is None else as_text(arguments),
        },
    }


def _result(result: JsonObject) -> Message:
    content = _first(result, "content", "response", "result", "output")
    message: Message = {
        "role": "tool",
        "content": "\n".join(filter(None, map(_part_text, _listed(content)))),
    }
    if call_id := _string(result, "tool_use_id", "call_id", "toolCallId", "toolUseId", "id"):
        message["tool_call_id"] = call_id
    if name := _string(result, "name", "toolName"):
        message["name"] = name
    return message


def _part_text(part: Json) -> str:
    """A model's private reasoning is left out, and media becomes a word such as [image]."""
    if type(part) is not dict:
        return "" if part is None else as_text(part)
    kind = _string(part, "type")
    if kind in _THOUGHTS or part.get("thought") is True or "reasoningContent" in part:
        return ""
    if kind.endswith(("text", "refusal")) or (not kind and type(part.get("text")) is str):
        return _string(part, "text", "content", "refusal", "value")
    if type(file := _first(part, *_FILE_KEYS)) is dict:
        kind = _string(file, "mime_type", "mimeType") + " file"
    elif kind in ("blob", "uri", "file", "binary"):
        kind = _string(part, "modality", "mime_type", "media_type", "mediaType") + " file"
    elif not kind and len(part) == 1 and type(_first(part, *_MEDIA)) is dict:
        kind = next(iter(part))
    return next((f"[{word}]" for word in _MEDIA if word in kind), None) or as_text(part)


def _listed(value: Json) -> list[Json]:
    return value if type(value) is list else [] if value is None else [value]


def _first(mapping: JsonObject, *keys: str) -> Json:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def _string(mapping: JsonObject, *keys: str) -> str:
    for key in keys:
        if type(value := mapping.get(key)) is str:
            return value
    return ""
