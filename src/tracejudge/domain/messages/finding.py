"""Where libraries put the messages, or the one text that matters, in a request or a reply."""

from tracejudge.domain.jsontext import Json, JsonObject
from tracejudge.domain.messages.formats import convert
from tracejudge.domain.messages.parts import Message, from_content

_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_REPLY_KEYS = ("choices", "generations", "candidates")
_WRAPPER_KEYS = (
    *("output", "outputs", "input", "inputs", "message", "response", "result", "content"),
    *("prompt", "request", "state", "update", "kwargs", "args"),
)
# An answer comes before a question because chains often repeat their inputs in their outputs.
_TEXT_KEYS = (
    *("output", "outputs", "answer", "response", "reply", "result", "completion", "final_output"),
    *("output_text", "generation", "input", "inputs", "question", "query", "user_input"),
    *("user_message", "message", "prompt", "text", "content", "kwargs", "args"),
)


def messages_in(value: Json) -> list[Message]:
    """The chat messages in a run's inputs or outputs, in OpenAI's format, or [] if it has none.

    Of several alternative replies, the first is taken.
    """
    if type(value) is list:
        return _from_list(value, None)
    if type(value) is not dict:
        return []
    if messages := convert(value) or _from_request(value) or _from_reply(value):
        return messages
    for key in _WRAPPER_KEYS:
        if key in value and (messages := messages_in(value[key])):
            return messages
    return []


def _from_list(items: Json, default_role: str | None) -> list[Message]:
    if (messages := convert(items, default_role)) or type(items) is not list:
        return messages
    for item in items:
        messages += _from_list(item, default_role)
    return messages


def _from_request(request: JsonObject) -> list[Message]:
    if "messages" in request:
        messages = _from_list(request["messages"], "user")
    elif "model" in request or _is_gemini_content(request.get("contents")):
        messages = _from_list(request.get("input") or request.get("contents"), "user")
    else:
        messages = _from_list(request.get("input"), None)
    if not messages or messages[0]["role"] == "system":
        return messages
    return (_system_prompt(request) or _system_prompt(request.get("config"))) + messages


def _is_gemini_content(contents: Json) -> bool:
    return type(contents) is list and all(type(c) is dict and "parts" in c for c in contents)


def _system_prompt(holder: Json) -> list[Message]:
    if type(holder) is dict:
        for key in _SYSTEM_KEYS:
            if prompt := holder.get(key):
                parts = prompt.get("parts", prompt) if type(prompt) is dict else prompt
                return from_content("system", parts)
    return []


def _from_reply(reply: JsonObject) -> list[Message]:
    for key in _REPLY_KEYS:
        choice = reply.get(key)
        while type(choice) is list and choice:
            choice = choice[0]
        if type(choice) is not dict:
            continue
        for field in ("message", "delta", "content"):
            if type(choice.get(field)) is dict and (found := convert(choice[field], "assistant")):
                return found
        # A quiz has choices with a text too, but they have no reason to finish.
        if "text" in choice and (key == "generations" or "finish_reason" in choice):
            return from_content("assistant", choice["text"])
    return []


def main_text(value: Json) -> str | None:
    """The text of plain inputs or outputs, such as {"question": "..."}.

    It is found under a usual name, or else is the only text there is. None if that is unclear.
    """
    if type(value) is str:
        return value if value.strip() else None
    if type(value) is list:
        return main_text(value[0]) if len(value) == 1 else None
    if type(value) is not dict:
        return None
    for key in _TEXT_KEYS:
        if key in value and (text := main_text(value[key])):
            return text
    others = [
        field
        for key, field in value.items()
        if key not in _TEXT_KEYS and key not in ("id", "model") and not key.endswith("_id")
    ]
    texts = [field for field in others if type(field) is str]
    return main_text(texts or (others if len(value) == 1 else None))
