"""A run's inputs or outputs, sorted into a chat and the fields beside it."""

from typing import NamedTuple

import msgspec

from tracejudge.domain.jsontext import Json, JsonObject, as_text
from tracejudge.domain.messages import Message, messages_in

_PARTS_OF_A_MESSAGE = ("role", "content", "tool_calls")


class Content(NamedTuple):
    messages: list[Message]
    fields: JsonObject


def content_of(value: JsonObject | None) -> Content:
    fields = value or {}
    if messages := messages_in(fields):
        fields = {
            key: field
            for key, field in fields.items()
            if key not in _PARTS_OF_A_MESSAGE and not messages_in({key: field})
        }
    return Content(messages, fields)


def indented(value: Json) -> str:
    """Indented if it is JSON, or text that holds some, as tools' arguments and results do."""
    text = as_text(value)
    try:
        return msgspec.json.format(text) if text.startswith(("{", "[")) else text
    except (msgspec.DecodeError, RecursionError):
        return text
