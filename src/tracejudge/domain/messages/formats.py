"""One message of any library as OpenAI Chat messages."""

from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages.parts import (
    CALLS,
    RESULTS,
    THOUGHTS,
    Message,
    ToolCall,
    are_parts,
    first_string,
    from_content,
    listed,
    tool_call,
)

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_BODY_KEYS = frozenset({"content", "contents", "parts", "tool_calls", "function_call", "refusal"})


def convert(item: Json, default_role: str | None = None) -> list[Message]:
    """The messages that `item` stands for: none if it is no message, several if it holds results.

    With a `default_role`, the item is known to be a message, so any role or none is accepted.
    """
    if type(item) is not dict:
        return _from_shorthand(item, default_role)
    named, text = item.get("role"), item.get("content")
    if len(item) == 2 and type(named) is type(text) is str and named in ROLES:
        return [{"role": ROLES[named], "content": text}]  # most of any resent history
    kind = first_string(item, "type")
    if kind == "constructor" and type(item.get("kwargs")) is dict:
        path = item.get("id")
        kind = as_text(path[-1]) if type(path) is list and path else ""
        item = item["kwargs"]
    elif kind in CALLS or kind in RESULTS:  # items of OpenAI's Responses API
        return from_content("assistant", [item])
    elif kind in ROLES and type(item.get("data")) is dict:
        item = item["data"]

    if kind in THOUGHTS or _BODY_KEYS.isdisjoint(item):
        return []
    named = first_string(item, "role").lower()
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
    content = content_of(item)
    if role == "tool" and type(content) in (dict, list) and not are_parts(content):
        content = as_text(content)
    messages = from_content(role, content)
    message = messages[-1]
    if calls := _calls_beside_content(item):
        # LangChain repeats here the calls that Anthropic put in the content.
        message["tool_calls"] = calls
    if call_id := first_string(item, "tool_call_id"):
        message["tool_call_id"] = call_id
    if name := first_string(item, "name"):
        message["name"] = name
    return messages


def _calls_beside_content(item: JsonObject) -> list[ToolCall]:
    calls = item.get("tool_calls") or item.get("function_call")
    if not calls and type(more := item.get("additional_kwargs")) is dict:
        calls = more.get("tool_calls") or more.get("function_call")
    return [tool_call(call) for call in listed(calls) if type(call) is dict]


def content_of(item: JsonObject) -> Json:
    for key in ("content", "parts", "contents", "refusal"):
        if (content := item.get(key)) is not None and content != "":
            return content
    return None
