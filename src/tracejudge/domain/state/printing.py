"""Values and messages as text for a judge to read."""

from collections.abc import Iterable

import msgspec

from tracejudge.domain.errors import TooLarge
from tracejudge.domain.jsontext import Json, JsonObject, dumps
from tracejudge.domain.messages import Message, messages_in
from tracejudge.domain.messages.formats import ROLES, convert
from tracejudge.domain.state.paths import Gathered

MAX_INDENTED = 50_000


class Messages(list[Message]):
    """Prints as a transcript."""


class Pair(JsonObject):
    """A user's text and an assistant's, in that order, which print as two lines of dialogue."""


def readable(value: Json) -> str:
    match value:
        case str():
            return value
        case Messages():
            return dialogue(value)
        case Pair():
            lines = zip(("User", "Assistant"), value.values(), strict=True)
            return "\n".join(f"{speaker}: {text}" for speaker, text in lines if text)
        case Gathered() if value:
            return "\n\n".join(map(readable, value))
        case list() if value and all(convert(item) for item in value):
            return dialogue(messages_in(value))
        case _:
            return _json(value)


def _json(value: Json) -> str:
    try:
        text = dumps(value)
        # Indenting multiplies the size of deeply nested values.
        return msgspec.json.format(text, indent=2 if len(text) <= MAX_INDENTED else 0)
    except RecursionError:
        raise TooLarge("A value is nested too deeply to print.") from None


def dialogue(messages: Iterable[Message]) -> str:
    lines = []
    tool_of: dict[str, str] = {}
    for message in messages:
        label = speaker(message["role"])
        calls = message.get("tool_calls", ())
        if message["role"] == "tool":
            name = message.get("name") or tool_of.get(message.get("tool_call_id", ""))
            label = f"Tool {name} returned" if name else "Tool returned"
        if message["content"].strip() or not calls:
            lines.append(f"{label}: {message['content']}")
        for call in calls:
            function = call["function"]
            tool_of[call["id"]] = function["name"]
            lines.append(f"{label} called {function['name']}: {function['arguments']}")
    return "\n".join(lines)


def speaker(role: str) -> str:
    return ROLES.get(role.lower(), role).capitalize()
